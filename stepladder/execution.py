"""Decides how a run's steps are computed, from the recipe and the hardware alone."""

from collections import Counter

import numpy as np
import torch

from curricula import phases
from learners import Engine
from learners.compiler import can_compile
from learners.cost import chunk_size, pays_to_compile, shape_name
from stepladder.experiment import Experiment
from stepladder.records import Execution
from stepladder.terminal import note

_SAMPLES = 50  # points of a phase at which to ask the learner for its settings


def plan_execution(experiment: Experiment, engine: Engine) -> Execution:
    recipe, network = experiment.recipe, engine.network
    repeats, shapes = Counter[str](), {}
    for phase in phases(experiment.scheduler) if recipe.steps else ():
        for step in np.linspace(phase.start, phase.stop, _SAMPLES, endpoint=False, dtype=int):
            learner = recipe.learner.at(step / recipe.steps)
            for spec, steps in phase.specs:
                name = shape_name(spec, learner, recipe.learner)
                repeats[name] += round(steps)
                shapes[name] = spec, learner

    tasks_per_pass, compiled = {}, []
    compilable = network.anatomy.foldable and recipe.learner.batches_tasks and experiment.device == "cpu"
    # The weights of joint objectives may change at every step.
    compilable &= not any(axis.joint for axis in recipe.curriculum.values())
    for name, (spec, learner) in shapes.items():
        episodes = experiment.episodes(experiment.training_draw(spec))
        tasks_per_pass[name] = chunk_size(network, learner, episodes, training=True)
        pays = pays_to_compile(network, learner, episodes, repeats[name] // _SAMPLES)
        if compilable and (pays if recipe.hardware.compile == "auto" else recipe.hardware.compile):
            compiled.append(name)
    return Execution(
        device=experiment.device,
        threads=recipe.hardware.threads or torch.get_num_threads(),
        tasks_per_pass=tasks_per_pass,
        compiled=compiled if compiled and _compiler_found() else [],
    )


def apply_execution(execution: Execution, engine: Engine) -> None:
    engine.tasks_per_pass = execution.tasks_per_pass
    engine.compiled_shapes = execution.compiled if execution.compiled and _compiler_found() else []
    if engine.compiled_shapes:
        note("Each new shape of step is compiled when it first comes up. That takes about a minute, unless cached.")


def _compiler_found() -> bool:
    if not (found := can_compile()):
        note("There is no C++ compiler, or no Python headers, so steps run uncompiled and slower.")
    return found
