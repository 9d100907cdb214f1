"""The one inner loop: a few differentiable optimiser steps on each task's own weights."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, Literal

import torch
from torch import Tensor

from learners.functional.layers.factored import Factored, LowRank, Weights

MOST_STEPS, MOST_TEST_STEPS = 10_000, 1_000_000
_BETAS, _EPS = (0.9, 0.999), 1e-8

# Each task's loss, given the weights and the number of the step.
StepLoss = Callable[[Weights, int], Tensor]


@dataclass(frozen=True)
class InnerLoop:
    """Gradient descent that gives each task new weights at every step, and changes none in place."""

    names: Collection[str]
    """The names of the weights that adapt."""
    loss: StepLoss
    rate: Callable[[str, int], Tensor]
    """The learning rate, given the name of a weight and the number of the step."""
    second_order: bool
    """Whether the steps' own gradients can be differentiated."""
    optimizer: Literal["sgd", "adam"] = "sgd"
    proximal: float = 0.0
    """λ in a penalty of λ/2 ‖w − w₀‖²."""

    def descend(self, start: Weights) -> Iterator[Weights]:
        """The weights after each step, without end."""
        weights: dict[str, Any] = start
        averages: dict[str, tuple[Tensor, Tensor]] = {}
        for step in count():
            gradients = self._gradients(weights, step)
            weights = dict(weights)
            for name, gradient in gradients.items():
                with torch.set_grad_enabled(self.second_order):
                    if self.proximal and step:
                        gradient = gradient + self.proximal * (weights[name] - start[name])
                    if self.optimizer == "adam":
                        gradient, averages[name] = _adam(gradient, averages.get(name), step)
                weights[name] = weights[name].addcmul(gradient, -self.rate(name, step))
            yield weights

    def _gradients(self, weights: Weights, step: int) -> dict[str, Any]:
        loss = self.loss(weights, step).sum()
        adapting = {name: weights[name] for name in self.names}
        # A factored weight's gradient follows from the gradient at its layer's output.
        handles = [
            [outputs for _, outputs in weight.uses] if isinstance(weight, Factored) else [weight]
            for weight in adapting.values()
        ]
        flat = [handle for group in handles for handle in group]
        if not flat or not loss.requires_grad:
            return {}
        found = iter(torch.autograd.grad(loss, flat, create_graph=self.second_order, allow_unused=True))
        gradients: dict[str, Tensor | LowRank | None] = {}
        for (name, weight), group in zip(adapting.items(), handles, strict=True):
            parts = list(islice(found, len(group)))
            gradients[name] = (
                weight.gradient(parts, not self.second_order) if isinstance(weight, Factored) else parts[0]
            )
        return {name: gradient for name, gradient in gradients.items() if gradient is not None}


def _adam(gradient: Tensor, averages: tuple[Tensor, Tensor] | None, step: int) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    mean, square = averages or (torch.zeros_like(gradient), torch.zeros_like(gradient))
    mean, square = mean.lerp(gradient, 1 - _BETAS[0]), square.lerp(gradient.square(), 1 - _BETAS[1])
    # ε sits under the root, whose derivative at 0 is infinite.
    size = (square / (1 - _BETAS[1] ** (step + 1)) + _EPS**2).sqrt()
    return mean / (1 - _BETAS[0] ** (step + 1)) / size, (mean, square)
