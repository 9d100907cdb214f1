"""The outer optimisers, with their learning-rate schedules and gradient clipping."""

from abc import abstractmethod
from collections.abc import Sequence
from math import cos, pi
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import nn

from curricula import Component
from learners.muon import MuonWithAdamW

_Decay = Annotated[float, Field(ge=0, lt=1)]


class Optimizer(Component):
    """How the outer loop turns the meta-gradient into a change of the weights."""

    kind = "optimizer"

    lr: float = Field(0.001, gt=0)
    """The learning rate of the outer loop. `auto` is the rate that the model suggests."""
    schedule: Literal["constant", "cosine", "linear"] = "constant"
    """How the learning rate falls to 0 over the run."""
    clock: Literal["steps", "compute"] = "steps"
    """What the schedule falls with. With `compute`, cheap steps use up less of it than costly ones."""
    warmup: int = Field(0, ge=0, le=10**9)
    """For how many steps the learning rate first rises from 0."""
    clip: float | None = Field(None, gt=0)
    """The largest norm that the meta-gradient may have."""
    weight_decay: float = Field(0.0, ge=0)
    """The weight decay of the model's matrices and kernels. Biases, batch norm and a learner's own have none."""
    average: _Decay = 0.0
    """The decay of an EMA of the weights, which is then validated and tested in their place. 0 means no EMA."""

    @model_validator(mode="after")
    def _check_clock(self) -> Self:
        if self.clock == "compute" and self.schedule == "constant":
            raise ValueError("clock has no effect on a constant schedule")
        return self

    @abstractmethod
    def create(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer: ...

    def build(self, model: nn.Module, parameters: Sequence[torch.Tensor]) -> torch.optim.Optimizer:
        return self.create(self.groups(model, parameters))

    def groups(self, model: nn.Module, parameters: Sequence[torch.Tensor]) -> list[dict[str, Any]]:
        """The parameters in groups, each with the settings that its members share."""
        matrices = {id(parameter) for parameter in model.parameters() if parameter.ndim > 1}
        groups: dict[float, list[torch.Tensor]] = {}
        for parameter in parameters:
            groups.setdefault(self.weight_decay if id(parameter) in matrices else 0.0, []).append(parameter)
        return [{"params": members, "weight_decay": decay} for decay, members in groups.items()]

    def rate(self, step: int, done: float) -> float:
        """The learning rate at a step by which this share of the run is done."""
        left = {"constant": 1, "linear": 1 - done, "cosine": (1 + cos(pi * done)) / 2}[self.schedule]
        return self.lr * left * min(1, (step + 1) / max(self.warmup, 1))

    def step(self, optimizer: torch.optim.Optimizer, rate: float) -> None:
        """Change the weights, at this learning rate."""
        for group in optimizer.param_groups:
            group["lr"] = rate
        if self.clip:
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            nn.utils.clip_grad_norm_(parameters, self.clip, foreach=True)
        optimizer.step()


class Sgd(Optimizer, name="sgd"):
    """Stochastic gradient descent."""

    momentum: _Decay = 0.0
    """The share of the last step that the next one repeats."""

    def create(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        optimizer = torch.optim.SGD(groups, self.lr, self.momentum, fused=True)
        # The fused kernel cannot start one parameter's momentum later than another's.
        for parameter in (parameter for group in groups for parameter in group["params"] if self.momentum):
            optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        return optimizer


class Adam(Optimizer, name="adam"):
    """Adam. Its weight decay is added to the gradient."""

    betas: tuple[_Decay, _Decay] = (0.9, 0.999)
    """The decays of the moving averages of the gradient and of its square."""

    def create(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        return torch.optim.Adam(groups, self.lr, self.betas, fused=True)


class AdamW(Adam, name="adamw"):
    """Adam with a weight decay that bypasses the gradient."""

    weight_decay: float = Field(0.01, ge=0)
    """The weight decay of the model's matrices and kernels."""

    def create(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        return torch.optim.AdamW(groups, self.lr, self.betas, fused=True)


class Muon(AdamW, name="muon"):
    """Muon for the hidden linear and convolutional layers, and AdamW for the rest. It suits training from scratch."""

    def groups(self, model: nn.Module, parameters: Sequence[torch.Tensor]) -> list[dict[str, Any]]:
        layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d)]
        hidden = {id(layer.weight) for layer in layers[:-1]}
        orthogonal = [parameter for parameter in parameters if id(parameter) in hidden]
        others = super().groups(model, [parameter for parameter in parameters if id(parameter) not in hidden])
        return [*others, {"params": orthogonal, "weight_decay": self.weight_decay, "orthogonal": True}]

    def create(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        return MuonWithAdamW(groups, self.lr, self.betas, fused=True)
