"""How far a run has come at each step, and the outer learning rate there."""

from collections.abc import Callable

import numpy as np

from curricula import phases
from stepladder.training.experiment import Experiment


def share_done(experiment: Experiment) -> Callable[[int], float]:
    """By the optimiser's clock. It follows the planned compute and not the counted, so resuming changes nothing."""
    recipe = experiment.recipe
    if recipe.optimizer.clock == "steps" or not recipe.curriculum or not experiment.planned_flops():
        return lambda step: step / recipe.steps
    ends = [0, *(phase.stop for phase in phases(experiment.scheduler))]
    spent = np.cumsum([0, *experiment.phase_flops]) / experiment.planned_flops()
    return lambda step: float(np.interp(step, ends, spent))


def learning_rates(experiment: Experiment) -> Callable[[int], float]:
    """Gives a step's rate."""
    done = share_done(experiment)
    return lambda step: experiment.recipe.optimizer.rate(step, done(step))
