"""Swaps the fast layers in for PyTorch's own while an unmodified model runs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from curricula import StepladderError
from learners.functional.dropout import SeededDropout
from learners.functional.layers import standard
from learners.functional.layers.factored import Weight, dense
from learners.functional.layers.patches import Geometry, pair
from learners.functional.layers.pooling import Positionwise, pick
from learners.functional.layers.standard import Moments
from learners.torch_internals import unfused

# Where batch norm gets the statistics for a query: from the support set, from the queries, as stored, as measured
# on the training items, or, with no episodes, from PyTorch's running averages.
Norm = Literal["support", "transductive", "frozen", "population", "running"]


class TaskLayers(TorchFunctionMode):
    """One forward pass over `tasks` tasks. No buffer is ever updated.

    `substitutes` maps the id of a model's parameter to the weight to use instead. `statistics` are those
    that an earlier pass recorded, in the order in which its batch norms ran. Without them, batch norm finds its own,
    in which the rows count by their `row_weights` [tasks, rows]. With `plain_layout`, every layer lays out its
    output in memory as PyTorch's own would, which is slower.
    """

    _latest: Positionwise | None

    def __init__(
        self,
        tasks: int,
        norm: Norm,
        substitutes: dict[int, Weight],
        statistics: Sequence[Moments] | None,
        row_weights: Tensor | None,
        dropout: SeededDropout | None,
        plain_layout: bool,
    ) -> None:
        super().__init__()
        self.tasks, self.norm, self.substitutes, self.given = tasks, norm, substitutes, statistics
        self.statistics: list[Moments] = []
        self._row_weights, self._seeded_dropout, self._latest = row_weights, dropout, None
        self._forms = _PLAIN_LAYOUT_FORMS if plain_layout else _FORMS

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if form := self._forms.get(func):
            return form(self, *args, **(kwargs or {}))
        return func(*args, **(kwargs or {}))

    def _weight(self, parameter: Tensor) -> Weight:
        return self.substitutes[id(parameter)] if self.substitutes else parameter[None]

    def _optional(self, parameter: Tensor | None) -> Tensor | None:
        return None if parameter is None else dense(self._weight(parameter))

    def _linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if not self.substitutes:
            return functional.linear(input, weight, bias)
        return standard.linear(input, self._weight(weight), self._optional(bias), self.tasks)

    def _conv2d(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Tensor:
        if isinstance(padding, str) or input.ndim != 4:
            return functional.conv2d(input, weight, bias, stride, padding, dilation, groups)
        geometry = Geometry(pair(weight.shape[2:]), pair(stride), pair(padding), pair(dilation), groups)
        return standard.conv2d(input, dense(self._weight(weight)), self._optional(bias), geometry, self.tasks)

    def _batch_norm(
        self,
        input: Tensor,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> Tensor:
        if self.given is not None:
            statistics = self.given[len(self.statistics)]
        elif self.norm != "frozen":
            statistics = standard.moments(input, self.tasks, self._row_weights)
        elif running_mean is not None and running_var is not None:
            statistics = Moments(running_mean[None, None], running_var[None, None])
        else:
            raise StepladderError("model.norm is frozen, but the model's batch norm stores no statistics.")
        self.statistics.append(statistics)
        return self._normalised(input, statistics, self._optional(weight), self._optional(bias), eps, self.tasks)

    def _normalised(
        self, input: Tensor, statistics: Moments, weight: Tensor | None, bias: Tensor | None, eps: float, tasks: int
    ) -> Tensor:
        normalise = partial(standard.normalise, statistics=statistics, weight=weight, bias=bias, eps=eps, tasks=tasks)
        outputs = normalise(input)
        self._latest = Positionwise(input, normalise, outputs) if outputs.requires_grad else None
        return outputs

    def _layer_norm(
        self, input: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
    ) -> Tensor:
        if not self.substitutes:
            return functional.layer_norm(input, shape, weight, bias, eps)
        return standard.layer_norm(input, shape, self._optional(weight), self._optional(bias), eps, self.tasks)

    def _group_norm(self, input: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
        if not self.substitutes:
            return functional.group_norm(input, groups, weight, bias, eps)
        rows = len(input)  # Each has statistics of its own, as if it were a task.
        scale, shift = (
            None if part is None else part[:, None].expand(-1, rows // len(part), -1).flatten(0, 1)
            for part in (self._optional(weight), self._optional(bias))
        )
        return self._normalised(input, standard.group_moments(input, groups), scale, shift, eps, rows)

    def _attention(self, query: Tensor, key: Tensor, value: Tensor, *arguments: Any, **options: Any) -> Any:
        """Under vmap, projecting a transposed batch would copy the weights for each position."""
        packed = {id(tensor): tensor.contiguous() for tensor in (query, key, value)}
        query, key, value = (packed[id(tensor)] for tensor in (query, key, value))
        return functional.multi_head_attention_forward(query, key, value, *arguments, **options)

    def _dropout(self, input: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
        if not (self._seeded_dropout and training and p):
            return functional.dropout(input, p, training, inplace)
        outputs = self._seeded_dropout(input, p)
        return input.copy_(outputs) if inplace else outputs

    def _relu(self, input: Tensor, inplace: bool = False) -> Tensor:
        origin, outputs = self._origin(input), functional.relu(input, inplace)
        if origin:
            self._latest = Positionwise(origin.inputs, lambda maps: origin.apply(maps).relu(), outputs)
        return outputs

    def _max_pool2d(self, input: Tensor, kernel_size: Any, **options: Any) -> Tensor:
        if not input.requires_grad or input.ndim != 4:
            pooled: Tensor = functional.max_pool2d(input, kernel_size, **options)
            return pooled
        origin = self._origin(input)
        picked = pick(origin.inputs if origin else input, input, kernel_size, **options)
        return origin.apply(picked) if origin else picked

    def _origin(self, maps: Tensor) -> Positionwise | None:
        return self._latest if self._latest and self._latest.gave(maps) else None

    def _hardsigmoid(self, input: Tensor, inplace: bool = False) -> Tensor:
        """PyTorch's own has no second derivative."""
        outputs = functional.relu6(input + 3) / 6
        return input.copy_(outputs) if inplace else outputs

    def _recurrent(self, *arguments: Any, kind: str) -> Any:
        """vmap cannot batch the fused kernels, but it can their plain steps. Packed sequences are left alone."""
        if self.tasks == 1 or not isinstance(arguments[3], bool):
            return getattr(torch, kind)(*arguments)
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
            return unfused(kind)(*arguments)

    def _view(self, input: Tensor, *shape: Any, **named: Any) -> Tensor:
        """The fast layers leave channels last in memory, where a model's `view` may be impossible without a copy."""
        return input.view(*shape, **named) if named or isinstance(shape[0], torch.dtype) else input.reshape(*shape)


def _contiguous(form: Callable[..., Tensor], *arguments: Any, **options: Any) -> Tensor:
    return form(*arguments, **options).contiguous()


_Forms = dict[Any, Callable[..., Tensor]]
_CHANNELS_LAST: _Forms = {
    functional.batch_norm: TaskLayers._batch_norm,
    functional.conv2d: TaskLayers._conv2d,
    functional.group_norm: TaskLayers._group_norm,
}
_ANY_LAYOUT: _Forms = {
    functional.dropout: TaskLayers._dropout,
    functional.hardsigmoid: TaskLayers._hardsigmoid,
    functional.layer_norm: TaskLayers._layer_norm,
    functional.linear: TaskLayers._linear,
    functional.multi_head_attention_forward: TaskLayers._attention,
    **{getattr(torch, kind): partial(TaskLayers._recurrent, kind=kind) for kind in ("gru", "lstm")},
}
_SHORTCUTS: _Forms = {
    functional.max_pool2d: TaskLayers._max_pool2d,
    functional.relu: TaskLayers._relu,
    Tensor.view: TaskLayers._view,
}
_FORMS = _ANY_LAYOUT | _CHANNELS_LAST | _SHORTCUTS
_PLAIN_LAYOUT_FORMS = _ANY_LAYOUT | {func: partial(_contiguous, form) for func, form in _CHANNELS_LAST.items()}
