"""A paragraph that states how a comparison was run, for the methods section of a paper."""

from collections.abc import Iterator, Sequence

from curricula import Component
from stepladder.artifacts.comparison import COMPUTE_TOLERANCE, RECIPE, Comparison
from stepladder.report.comparisons.references import Reference, references_for
from stepladder.report.escaping import escape_latex, escape_markdown
from stepladder.report.units import flops_text
from stepladder.training.experiment import Experiment

Paragraph = list[str | list[Reference]]
"""Pieces of text, and the citations between them."""


def protocol(comparison: Comparison, experiment: Experiment, versions: dict[str, str]) -> Paragraph:
    """`experiment` is that of the recipe, which must have finished."""
    parts = [_training(comparison, experiment), _rivals(comparison), _testing(comparison, experiment)]
    software = f"We used Stepladder {versions['stepladder']} with PyTorch {versions['torch']}."
    return [piece for part in parts for piece in part if piece] + [software]


def cited_in(paragraph: Paragraph) -> list[Reference]:
    """Each work once, in the order of its first citation."""
    return list({one.key: one for piece in paragraph if isinstance(piece, list) for one in piece}.values())


def paragraph_as_markdown(name: str, paragraph: Paragraph) -> str:
    """With a heading, and a list of its references."""
    text = "".join(
        piece if isinstance(piece, str) else f" ({'; '.join(one.citation for one in piece)})" for piece in paragraph
    )
    listed = "".join(f"- {escape_markdown(str(one))}\n" for one in cited_in(paragraph))
    return f"## {escape_markdown(name)}\n\n{escape_markdown(text)}\n\n{listed}"


def paragraph_as_latex(name: str, paragraph: Paragraph) -> str:
    """Its citations are the keys of `as_bibtex`."""
    text = "".join(
        escape_latex(piece) if isinstance(piece, str) else f"~\\cite{{{','.join(one.key for one in piece)}}}"
        for piece in paragraph
    )
    return f"\\paragraph{{{escape_latex(name)}}}\n{text}\n"


def _named(component: Component, noun: str) -> Paragraph:
    return [f"the {component.type_name} {noun}", references_for(component)]


def _training(comparison: Comparison, experiment: Experiment) -> Iterator[str | list[Reference]]:
    recipe, optimizer = experiment.recipe, experiment.recipe.optimizer
    yield from ["We used ", *_named(recipe.model, "model"), " and ", *_named(recipe.learner, "learner")]
    yield from [" on ", *_named(recipe.data, "data")]
    if not recipe.steps:
        yield ", with no training. "
        return
    unit = "episodes" if experiment.domain.episodic else "examples"
    shape = ", ".join(f"{name} {count}" for name, count in recipe.training_episode.items())
    shape = f" ({shape})" if shape else ""
    warmup = [f"{optimizer.warmup:,} steps of warm-up"] if optimizer.warmup else []
    yield f". Training took {recipe.steps:,} steps of {recipe.tasks_per_step:,} {unit}{shape}, with "
    yield from _named(optimizer, "optimiser")
    rates = [f"a learning rate of {optimizer.lr:g}", f"a {optimizer.schedule} schedule", *warmup]
    yield f" at {_listed(rates)}. "
    for name, axis in recipe.curriculum.items():
        levels = [level.name for level in experiment.scheduler.levels[name]]
        listed = _listed(levels) if len(levels) <= 6 else f"from {levels[0]} to {levels[-1]}"
        yield from [
            "The curriculum used ",
            *_named(axis.difficulty, "difficulty"),
            f", with the levels {listed}, under ",
        ]
        yield from [*_named(axis.pacing, "pacing"), ". "]
    if recipe.weighting:
        yield from ["Episodes were weighted by ", *_named(recipe.weighting, "weighting"), ". "]
    if flops := comparison.arm(RECIPE).cost.flops:
        yield f"A run cost {flops_text(flops)} of counted arithmetic, which includes the difficulty's own. "


def _rivals(comparison: Comparison) -> Iterator[str]:
    cost = comparison.arm(RECIPE).cost
    if baseline := comparison.primary:
        equal = cost.flops and abs(baseline.cost.flops / cost.flops - 1) <= COMPUTE_TOLERANCE
        yield f"The baseline was trained for {baseline.cost.steps:,.0f} steps"
        yield ", which cost the same arithmetic, with its learning-rate schedule over that length. " if equal else ". "
    if others := [arm.name for arm in comparison.arms if arm.name != RECIPE and arm is not baseline]:
        yield f"The other arms were: {'; '.join(others)}. "
    if comparison.trials:
        yield f"The recipe and each baseline chose their settings on validation, in {comparison.trials:,} trials each. "


def _testing(comparison: Comparison, experiment: Experiment) -> Iterator[str]:
    recipe = comparison.arm(RECIPE)
    used, seeds = recipe.protocol, comparison.seeds
    items = f"{used.sizes} episodes" if "ways" in used.episode else "episodes" if used.episode else "examples"
    split = "validation" if used.split == "val" else used.split
    yield f"Each arm was run with {seeds} seed{'s' * (seeds > 1)}"
    yield f" and scored on the same {used.episodes:,} {split} {items}"
    yield ", at the checkpoint that did best on validation. " if experiment.recipe.steps else ". "
    if used.vary_from:
        yield "Each episode drew its size uniformly from that range. "
    if used.episode:
        transductive = used.norm == "transductive" and not recipe.transductive
        yield "Scores are transductive. " if transductive else "No query's prediction depends on another query. "
    if tests := [f"{name.rpartition('/')[0]} ({test.protocol.sizes})" for name, test in recipe.also.items()]:
        yield f"The same checkpoints were also tested on {_listed(tests)}, which chose nothing. "
    if seeds == 1:
        yield "Differences are paired, and their 95% intervals cover the choice of test data alone. "
    else:
        yield "Differences are paired, and their 95% intervals treat the seeds and the test data as crossed random "
        yield "effects. "
        if len(comparison.arms) > 2:
            yield "Intervals for rivals other than the baseline are widened by Bonferroni's rule. "


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
