"""Adapted linear weights that are never built.

One SGD step changes a linear layer by −α GᵀX, where X is its input and G the gradient at its output. The
adapted layer maps Q to Q Wᵀ − α (Q Xᵀ) G. With few rows, that is one large product with W for all tasks
and two small ones for each, instead of a weight matrix for each task. It is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class LowRank:
    """For each task, the matrix errorsᵀ · inputs."""

    inputs: Tensor  # [tasks, rank, in]
    errors: Tensor  # [tasks, rank, out]


@dataclass(frozen=True)
class Factored:
    """A weight that all tasks share, plus each task's low-rank updates."""

    shared: Tensor  # [out, in]
    updates: tuple[LowRank, ...] = ()
    uses: list[tuple[Tensor, Tensor]] = field(default_factory=list)
    """The input and output of each use, from which the inner loop gets this weight's gradient."""

    def addcmul(self, update: LowRank, factor: Tensor) -> "Factored":
        """This weight plus a multiple of the update, as a tensor's method of that name gives."""
        return Factored(self.shared, (*self.updates, LowRank(update.inputs, update.errors * factor)))

    def apply(self, inputs: Tensor) -> Tensor:
        """[tasks, rows, in] to [tasks, rows, out]."""
        outputs = functional.linear(inputs, self.shared)
        for update in self.updates:
            outputs = outputs + inputs @ update.inputs.mT @ update.errors
        self.uses.append((inputs, outputs))
        return outputs.clone()  # or an activation in place would change which gradient the loop gets

    def gradient(self, errors: Sequence[Tensor | None], detach: bool) -> LowRank | None:
        """The weight's gradient, given the gradient at the output of each use."""
        pairs = [(use[0], error) for use, error in zip(self.uses, errors, strict=True) if error is not None]
        if not pairs:
            return None
        inputs, joined = pairs[0] if len(pairs) == 1 else (torch.cat(side, 1) for side in zip(*pairs, strict=True))
        return LowRank(inputs.detach() if detach else inputs, joined)


def pays_to_factor(weight: Tensor, rank: int) -> bool:
    outputs, inputs = weight.shape[-2:]
    return rank * (inputs + outputs) < inputs * outputs


# A weight has a leading task axis, of size 1 while all tasks still share it.
Weight = Tensor | Factored
Weights = dict[str, Weight]


def dense(weight: Weight) -> Tensor:
    if isinstance(weight, Tensor):
        return weight
    return weight.shared[None] + sum(update.errors.mT @ update.inputs for update in weight.updates)
