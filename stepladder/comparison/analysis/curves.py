"""Validation curves, and how soon they reach a score."""

from collections.abc import Sequence
from statistics import fmean

from stepladder.artifacts.comparison import CurvePoint, Speedup, TrainingCost
from stepladder.artifacts.records import LogEntry
from stepladder.comparison.statistics import mean_ratio

Curve = Sequence[CurvePoint]

_COSTS = tuple(TrainingCost.model_fields)


def curve_of(log: Sequence[LogEntry], metric: str, otherwise: str) -> list[CurvePoint]:
    """The log's scores on `metric`, or on `otherwise` where it has none."""
    return [
        CurvePoint(
            steps=entry.step,
            score=entry.val.get(metric, entry.val[otherwise]).mean,
            **entry.model_dump(include=set(_COSTS)),
        )
        for entry in log
    ]


def mean_cost(costs: Sequence[TrainingCost]) -> TrainingCost:
    return TrainingCost(**{name: fmean(getattr(cost, name) for cost in costs) for name in _COSTS})


def cost_to_reach(curve: Curve, goal: float, higher_is_better: bool) -> TrainingCost | None:
    """The cost at which a curve first gets as good as `goal`, on a straight line between two validations.

    Nothing is known of the curve before the first validation of a trained model, so that is the earliest answer.
    """
    trained, sign = [point for point in curve if point.steps], 1 if higher_is_better else -1
    if (first := next((n for n, point in enumerate(trained) if sign * (point.score - goal) >= 0), None)) is None:
        return None
    before, after = trained[max(0, first - 1)], trained[first]
    left = (after.score - goal) / (after.score - before.score) if first else 0.0
    return TrainingCost(**{name: left * getattr(before, name) + (1 - left) * getattr(after, name) for name in _COSTS})


def speedup(ours: Sequence[Curve], theirs: Sequence[Curve], higher_is_better: bool) -> Speedup:
    """How many times sooner our curves reach the last score of theirs, seed by seed.

    Their cost is also that of their first arrival, or a baseline that ran on after it stopped improving would make
    anything look fast. Seeds that never arrive cannot be left out of a mean, so with any of them there is none.
    Nor is there if a baseline had arrived by its first validation, since it may have been there long before.
    """
    pairs = []
    for our, their in zip(ours, theirs, strict=True):
        our_cost, their_cost = (cost_to_reach(curve, their[-1].score, higher_is_better) for curve in (our, their))
        if our_cost and their_cost:
            pairs.append((their_cost, our_cost))
    if len(pairs) < len(ours) or any(_there_at_once(curve, higher_is_better) for curve in theirs):
        return Speedup(reached=len(pairs))
    return Speedup(
        reached=len(pairs),
        flops=mean_ratio([(their.flops, our.flops) for their, our in pairs]),
        seconds=mean_ratio([(their.seconds, our.seconds) for their, our in pairs]),
    )


def _there_at_once(curve: Curve, higher_is_better: bool) -> bool:
    first = [point for point in curve if point.steps][:1]
    return cost_to_reach(first, curve[-1].score, higher_is_better) is not None
