"""Muon (Jordan et al., 2024), scaled so that AdamW's learning rate suits it (Liu et al., 2025).

PyTorch's own takes no kernels, and computes in bfloat16, which most CPUs only emulate.
"""

from collections import defaultdict
from math import sqrt
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAM_RMS = 0.2


class MuonWithAdamW(torch.optim.AdamW):
    """Groups marked `orthogonal` step along their orthogonalised momentum. The others take AdamW's step."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        groups = self.param_groups
        self.param_groups = [group for group in groups if not group.get("orthogonal")]
        try:
            super().step()
        finally:
            self.param_groups = groups
        for group in groups:
            if group.get("orthogonal"):
                self._orthogonal_step(group)

    def _orthogonal_step(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict[torch.Size, list[Tensor]](list)
        for parameter in group["params"]:
            if parameter.grad is not None:
                by_shape[parameter.shape].append(parameter)
        for parameters in by_shape.values():
            directions = orthogonalised(torch.stack([self._momentum(parameter) for parameter in parameters]).flatten(2))
            rate = group["lr"] * _ADAM_RMS * sqrt(max(directions.shape[1:]))
            for parameter, direction in zip(parameters, directions, strict=True):
                parameter.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction.view_as(parameter), alpha=rate)

    def _momentum(self, parameter: Tensor) -> Tensor:
        """Nesterov's momentum, after today's gradient."""
        assert parameter.grad is not None
        if not (state := self.state[parameter]):  # AdamW loads no state that lacks a step.
            state |= {"step": parameter.new_zeros(()), "exp_avg": torch.zeros_like(parameter)}
        return parameter.grad.lerp(state["exp_avg"].lerp_(parameter.grad, 1 - _MOMENTUM), _MOMENTUM)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Matrices [count, rows, columns] with the same singular vectors, and singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices
