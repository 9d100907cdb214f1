"""Decides how a run's steps are computed, from the recipe and the hardware alone."""

from functools import cache
from typing import NamedTuple

import torch

from curricula import EpisodeSpec, StepladderError, phases
from domains.progress import note
from learners import Engine, Learner, Route
from learners.engine.compiler import can_compile
from learners.engine.cost import shape_name
from learners.engine.onednn import onednn_pays
from stepladder.artifacts.records import Execution
from stepladder.training.experiment import Experiment

_INPUT_GIB = 4  # what a step's inputs may take, unless hardware.memory allows more


class Shape(NamedTuple):
    """Steps that do the same computation."""

    spec: EpisodeSpec
    learner: Learner
    progress: float
    """The share of training that is done at one of them."""
    steps: float
    """How many of them are expected."""


def step_shapes(experiment: Experiment, since: int = 0) -> dict[str, Shape]:
    """By name, the shapes of the phases that have not ended at this step, in the order in which they come up."""
    shapes: dict[str, Shape] = {}
    for phase in phases(experiment.scheduler) if experiment.recipe.steps else ():
        for spec, progress, steps in experiment.learners.during(phase) if phase.stop > since else ():
            configured = experiment.learners.of(spec)
            name = shape_name(spec, learner := configured.at(progress), configured)
            shapes[name] = Shape(spec, learner, progress, steps + (shapes[name].steps if name in shapes else 0))
    return shapes


def plan_execution(experiment: Experiment, engine: Engine) -> Execution:
    """For each shape of step, decide how many tasks share a pass and whether it is compiled."""
    recipe, shapes = experiment.recipe, step_shapes(experiment)
    threads, tasks_per_pass, parallel = recipe.hardware.threads or torch.get_num_threads(), {}, {}
    # The weights of joint objectives may change at every step.
    steady = not any(axis.joint for axis in recipe.curriculum.values())
    can_run = cache(lambda: _can_compile(experiment.device))
    choice = recipe.hardware.compile
    for name, (spec, learner, _, steps) in shapes.items():
        _check_memory(experiment, spec)
        cost = engine.cost(learner, experiment.episodes(experiment.training_draw(spec)))
        wanted = cost.pays_to_compile(round(steps)) if choice == "auto" else choice
        if steady and cost.compiles and wanted and can_run():
            parallel[name] = cost.parallel_passes(threads)
        tasks_per_pass[name] = cost.tasks_per_pass(parallel.get(name))
    if choice is True and len(parallel) < len(shapes) and can_run():
        note("hardware.compile: this model, learner or joint curriculum cannot be compiled, so steps run uncompiled.")
    return Execution(
        device=experiment.device,
        threads=threads,
        tasks_per_pass=tasks_per_pass,
        parallel_passes=parallel,
        workers=experiment.workers.size,
        onednn=experiment.device == "cpu" and not engine.in_bfloat16 and onednn_pays(engine.model),
    )


def apply_execution(execution: Execution, engine: Engine) -> None:
    """Make the engine run its steps as was planned."""
    parallel = execution.parallel_passes if execution.parallel_passes and _can_compile(execution.device) else {}
    engine.threads, engine.on_onednn = execution.threads, execution.onednn
    engine.routes = {
        name: Route(tasks, name in parallel, parallel.get(name, 1)) for name, tasks in execution.tasks_per_pass.items()
    }
    if parallel and execution.device == "cpu":
        note("Steps are compiled. The first takes up to a minute, unless it is cached.")


def _check_memory(experiment: Experiment, spec: EpisodeSpec) -> None:
    """A step is split into passes, but its inputs are made all at once."""
    domain, recipe = experiment.domain, experiment.recipe
    episode = experiment.episode_bytes() * domain.examples(spec) / domain.examples(experiment.target)
    needed = episode * len(experiment.workers.share(recipe.tasks_per_step)) / 2**30
    if needed > (most := max(recipe.hardware.memory or 0, _INPUT_GIB)):
        raise StepladderError(
            f"tasks_per_step: the inputs of {recipe.tasks_per_step:,} tasks would take {needed:,.1f} GiB, and "
            f"{most:g} are allowed. Lower it or the episode's sizes, or raise hardware.memory."
        )


def _can_compile(device: str) -> bool:
    if not (found := device == "cuda" or can_compile()):
        note("There is no C++ compiler, or no Python headers, so steps run uncompiled and slower.")
    return found
