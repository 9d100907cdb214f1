"""Reptile (Nichol et al., 2018)."""

from collections import deque
from operator import itemgetter
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from learners.base import Lesson, Outcome
from learners.functional.layers.factored import Factored, Weight, Weights, dense
from learners.inner_loop import MOST_STEPS
from learners.methods.maml import Maml


class Reptile(Maml, name="reptile"):
    """Moves the initialisation towards each task's adapted weights (Nichol et al., 2018).

    What it learns comes from the agreement of successive batches. So training steps take turns between the support
    and the query set, and with enough shots each step gets a part of its own. The last step gives the logged loss.
    """

    inner_lr: float = Field(0.1, gt=0)
    """The learning rate of the inner loop."""
    inner_steps: int = Field(4, ge=1, le=MOST_STEPS)
    """How many gradient steps the inner loop takes."""
    first_order: Literal[True] = True
    """This learner is always first order."""

    def unused(self) -> dict[str, str]:
        return super().unused() | {"zero_head": "Reptile moves the head's own starting point."}

    def train(self, lesson: Lesson) -> Outcome:
        settings = lesson.episodes.spec.settings
        parts = min((self.inner_steps + 1) // 2, settings["shots"], settings["queries"])
        batches = [
            side.map(itemgetter((slice(None), slice(part, None, parts))))
            for part in range(parts)
            for side in (lesson.episodes.support, lesson.episodes.query)
        ]
        losses: list[Tensor] = []

        def loss(weights: Weights, step: int) -> Tensor:
            losses.append(lesson.loss_at(weights, batches[step % len(batches)]))
            return losses[-1]

        (adapted,) = deque(self.trajectory(lesson, lesson.weights, training=True, loss=loss), maxlen=1)
        pulls = sum(_pull(dense(lesson.weights[name]), adapted[name]) for name in self.adapting(lesson.network))
        return Outcome(torch.zeros_like(losses[-1]) + pulls, losses[-1])


def _pull(start: Tensor, adapted: Weight) -> Tensor | int:
    """For each task, a number whose gradient at the start θ is θ − θ'. A factored θ' is never built."""
    if isinstance(adapted, Factored):
        products = (functional.linear(step.inputs, start[0]) * step.errors.detach() for step in adapted.updates)
        return -sum(product.sum((1, 2)) for product in products)
    move = start - adapted.detach()
    return move.square().reshape(len(move), -1).sum(1) / 2
