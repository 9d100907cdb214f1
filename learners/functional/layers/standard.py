"""Standard layers with a weight for each task.

Activations keep their usual shapes, with all tasks' rows stacked on the first axis, so every operation that
treats rows separately works unchanged.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from learners.functional.layers.convolution import convolve
from learners.functional.layers.factored import Factored, Weight
from learners.functional.layers.patches import Geometry


class Moments(NamedTuple):
    """The statistics that one normalisation layer uses for each task."""

    mean: Tensor  # [tasks, 1, channels]
    variance: Tensor


def linear(inputs: Tensor, weight: Weight, bias: Tensor | None, tasks: int) -> Tensor:
    rows = inputs.reshape(tasks, -1, inputs.shape[-1])
    if isinstance(weight, Factored):
        outputs = weight.apply(rows)
    elif len(weight) == 1:
        outputs = functional.linear(rows, weight.squeeze(0))
    else:  # In this order, the weight's gradient lies in memory as the weight does.
        outputs = (weight @ rows.mT).mT.contiguous()
    return _affine(outputs, None, bias).reshape(*inputs.shape[:-1], -1)


def conv2d(images: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry, tasks: int) -> Tensor:
    outputs = convolve(images, weight, geometry)
    return outputs if bias is None else _from_rows(_affine(_channel_rows(outputs, tasks), None, bias), like=outputs)


def moments(inputs: Tensor, tasks: int, row_weights: Tensor | None = None) -> Moments:
    """Each task's batch statistics of inputs [tasks × rows, channels, ...], perhaps with weights [tasks, rows].

    They are found by plain operations, which the compiler can fuse, unlike the native second derivative.
    """
    values = _channel_rows(inputs, tasks)
    if row_weights is None or len(inputs) % row_weights.numel():  # a model may have dropped rows, such as padding
        return Moments(*_Moments.apply(values, 1))
    positions = values.shape[1] // row_weights.shape[1]
    weights = row_weights.repeat_interleave(positions, dim=1)[:, None] / positions
    mean = weights @ values
    return Moments(mean, weights @ (values - mean).square())


def group_moments(inputs: Tensor, groups: int) -> Moments:
    """For each row and channel, the statistics of its group. Going by whole channels first is several times faster."""
    means, variances = (part.view(len(inputs), groups, -1) for part in moments(inputs, len(inputs)))
    mean = means.mean(2, keepdim=True)
    variance = (variances + (means - mean).square()).mean(2, keepdim=True)
    return Moments(*(part.expand_as(means).reshape(len(inputs), 1, -1) for part in (mean, variance)))


def normalise(
    inputs: Tensor, statistics: Moments, weight: Tensor | None, bias: Tensor | None, eps: float, tasks: int
) -> Tensor:
    scale = (statistics.variance + eps).rsqrt()
    if weight is not None:
        scale = scale * weight[:, None]
    shift = -statistics.mean * scale if bias is None else bias[:, None] - statistics.mean * scale
    return _from_rows(shift.addcmul(_channel_rows(inputs, tasks), scale), like=inputs)


def layer_norm(
    inputs: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float, tasks: int
) -> Tensor:
    rows = inputs.reshape(tasks, -1, prod(shape))
    mean, variance = _Moments.apply(rows, 2)
    return _affine((rows - mean) * (variance + eps).rsqrt(), weight, bias).reshape(inputs.shape)


class _Moments(torch.autograd.Function):
    """The derivative that autograd would find passes over the rows seven times. This one does so once."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        mean = rows.mean(axis, keepdim=True, dtype=torch.promote_types(rows.dtype, torch.float32))
        ctx.save_for_backward(rows, mean)
        return mean, (rows - mean).square_().mean(axis, keepdim=True)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (rows, mean), (of_mean, of_variance) = ctx.saved_tensors, gradients
        share = mean.numel() / rows.numel()
        slope = of_variance * (2 * share)
        return (of_mean * share - slope * mean).addcmul(rows, slope), None


def _affine(rows: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    """Scale and shift rows [tasks, count, features]."""
    rows = rows if weight is None else rows * weight.flatten(1)[:, None]
    return rows if bias is None else rows + bias.flatten(1)[:, None]


def _channel_rows(inputs: Tensor, tasks: int) -> Tensor:
    return inputs.movedim(1, -1).reshape(tasks, -1, inputs.shape[1])


def _from_rows(rows: Tensor, like: Tensor) -> Tensor:
    return rows.reshape(like.movedim(1, -1).shape).movedim(-1, 1)
