"""Any `nn.Module` as a function of explicit weights, over a batch of tasks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.modules.batchnorm import _BatchNorm

from curricula import StepladderError
from learners.anatomy import Anatomy, examine, set_mode
from learners.factored import Weight, Weights, dense
from learners.interception import Norm, TaskLayers
from learners.layers import Moments

_NO_RECOMPUTING = "Activation checkpointing would recompute a layer with unadapted weights. Turn it off."


class Pass(NamedTuple):
    outputs: Tensor  # [tasks, rows, ...]
    statistics: list[Moments]


class Network:
    """Runs a model on inputs [tasks, rows, ...]. Unless it is `foldable`, on one task at a time."""

    def __init__(self, model: nn.Module, inputs: Sequence[Tensor] | None, norm: Norm = "support") -> None:
        """`inputs` [tasks, rows, ...] are any that the model accepts. Without them, it is not tried for folding."""
        self.model, self.norm = model.eval(), norm
        self.anatomy = examine(model, [tensor[0] for tensor in inputs]) if inputs else Anatomy(foldable=False)
        self.parameters = dict(model.named_parameters())
        self.trainable = [name for name, parameter in self.parameters.items() if parameter.requires_grad]
        # A model may name parameters that belong to one loop alone.
        self.learnable = [name for name in self.trainable if not name.startswith(getattr(model, "inner_only", ()))]
        self.adaptable = [name for name in self.trainable if not name.startswith(getattr(model, "outer_only", ()))]
        self.norms = [module for module in model.modules() if isinstance(module, _BatchNorm)]
        self._recurrent = any(isinstance(module, nn.RNNBase) for module in model.modules())

    def train(self, training: bool) -> None:
        if self.norm == "running":
            self.model.train(training)
        elif self.model.training != training:
            set_mode(self.model, training)

    def __call__(self, weights: Weights, inputs: Sequence[Tensor], statistics: Sequence[Moments] | None = None) -> Pass:
        if self.anatomy.foldable:
            substitutes = {id(self.parameters[name]): weight for name, weight in weights.items()}
            return self.run(self.model, inputs, statistics, substitutes)
        tensors = {name: dense(weight).squeeze(0) for name, weight in weights.items()}
        return self.run(lambda *rows: functional_call(self.model, tensors, rows), inputs, statistics)

    def run(
        self,
        forward: Callable[..., Tensor],
        inputs: Sequence[Tensor],
        statistics: Sequence[Moments] | None = None,
        substitutes: dict[int, Weight] | None = None,
    ) -> Pass:
        """Call the model, or a copy of it, under the normalisation protocol."""
        tasks = len(inputs[0])
        rows = [tensor.flatten(0, 1) for tensor in inputs]
        layers = TaskLayers(tasks, self.norm, substitutes or {}, statistics)
        with self._differentiable_kernels(), layers:
            outputs = forward(*rows)
        return Pass(outputs.unflatten(0, (tasks, -1)), layers.statistics)

    def features(self, weights: Weights, inputs: Sequence[Tensor], statistics: Sequence[Moments] | None = None) -> Pass:
        """The input of the head, as a pass's outputs."""
        seen: list[Tensor] = []
        with self.model.get_submodule(self.head).register_forward_pre_hook(lambda _, args: seen.extend(args)):
            recorded = self(weights, inputs, statistics).statistics
        return Pass(seen[-1].unflatten(0, (len(inputs[0]), -1)), recorded)

    @cached_property
    def head(self) -> str:
        """The name of the last linear layer."""
        names: list[str] = [name for name, module in self.model.named_modules() if isinstance(module, nn.Linear)]
        if not names or not {f"{names[-1]}.weight", f"{names[-1]}.bias"} <= self.parameters.keys():
            raise StepladderError("This learner needs a model that ends in its own nn.Linear with a bias.")
        return names[-1]

    @property
    def needs_support_statistics(self) -> bool:
        return self.norm == "support" and bool(self.norms)

    @contextmanager
    def _differentiable_kernels(self) -> Iterator[None]:
        """Steer clear of kernels that have no second derivative."""
        with ExitStack() as stack:
            if not self.anatomy.foldable:
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
                stack.enter_context(torch.autograd.graph.disable_saved_tensors_hooks(_NO_RECOMPUTING))
            if self._recurrent:
                stack.enter_context(torch.backends.cudnn.flags(enabled=False))
            yield


@dataclass(frozen=True)
class Adapted:
    """A model fitted to the support sets of some tasks. Call it on query inputs [tasks, rows, ...]."""

    network: Network
    weights: Weights
    support: Sequence[Tensor]
    statistics: Sequence[Moments] | None = None
    """The support set's statistics under these weights, if they are known already."""

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        statistics = self._support_statistics() if self.network.needs_support_statistics else None
        return self.network(self.weights, inputs, statistics).outputs

    def module(self, task: int = 0) -> nn.Module:
        """An ordinary copy of the model for one task, in eval mode, with its support set's statistics."""
        model = deepcopy(self.network.model).eval()
        for name, parameter in model.named_parameters():
            weight = dense(self.weights[name]).detach()
            parameter.data = weight[task if len(weight) > 1 else 0].clone()
        if self.network.norms and self.network.norm != "frozen":
            with torch.no_grad(), ExitStack() as hooks:
                store = partial(_store_statistics, iter(self._support_statistics()), task)
                for module in model.modules():
                    if isinstance(module, _BatchNorm):
                        hooks.enter_context(module.register_forward_pre_hook(store))
                model(*(tensor[task] for tensor in self.support))
        return model

    def _support_statistics(self) -> Sequence[Moments]:
        return self.statistics or self.network(self.weights, self.support).statistics


def _store_statistics(recorded: Iterator[Moments], task: int, module: _BatchNorm, _: object) -> None:
    module.running_mean, module.running_var = (moment[task, 0].detach() for moment in next(recorded))
    module.track_running_stats = True
