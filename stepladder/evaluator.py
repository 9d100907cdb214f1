"""The one evaluator: fixed episodes at the test-time settings, whatever the curriculum is doing."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import stdtrit

from domains import Split
from domains.domain import Measure
from learners import Engine
from stepladder.experiment import Experiment
from stepladder.records import Protocol, Score
from stepladder.terminal import progress_bar

_BLOCK_BYTES = {"cpu": 2**24, "cuda": 2**27}


def score_episodes(experiment: Experiment, engine: Engine, split: Split, count: int) -> dict[str, Measure]:
    """Each metric on each of a split's first `count` episodes."""
    domain, scores = experiment.domain, defaultdict[str, list[NDArray[np.float64]]](list)
    block = domain.block or _block(experiment)
    share, found = experiment.team.share(count), []
    with progress_bar(f"Scoring {split}", len(share)) as advance, torch.no_grad():
        for start in share[::block]:
            draw = experiment.evaluation_draw(split, range(start, min(start + block, share.stop)))
            own = [domain.score(*fitted) for fitted in engine.adapt(experiment.episodes(draw), domain.judge)]
            for part in (*own, domain.references(draw)):
                found += [(name, values.cpu().double().numpy()) for name, values in part.items()]
            advance(len(draw.slots))
    for name, values in chain.from_iterable(experiment.team.gather(found)):
        scores[name].append(values)
    return domain.measures({name: np.concatenate(parts) for name, parts in scores.items()})


def _block(experiment: Experiment) -> int:
    size = sum(tensor.nbytes for side in experiment.sample[:2] for tensor in side.inputs)
    return 1 << max(0, (_BLOCK_BYTES[experiment.device] // size).bit_length() - 1)


def summarise(measures: Mapping[str, Measure]) -> dict[str, Score]:
    scores = {}
    for name, (values, ci95) in measures.items():
        if ci95 is None:
            ci95 = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
        scores[name] = Score(mean=values.mean(), ci95=ci95, n=len(values))
    return scores


def protocol(experiment: Experiment, engine: Engine) -> Protocol:
    evaluation = experiment.recipe.evaluation
    return Protocol(
        split=evaluation.split,
        episodes=experiment.episode_count(evaluation.split),
        seed=evaluation.seed,
        episode=dict(experiment.target.settings),
        norm=engine.network.norm if engine.network.norms else "none",
        checkpoint="best on validation" if experiment.recipe.steps else "untrained",
    )
