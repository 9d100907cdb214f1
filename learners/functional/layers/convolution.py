"""Convolution whose derivatives of every order run on three fast kernels.

PyTorch's own second derivative falls back to slow convolutions of unusual shape. But ⟨conv(x, w), g⟩ is linear in
each of x, w and g, so every derivative of one kernel (output, input gradient, weight gradient) is another of them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from learners.functional.layers.patches import FEW_CHANNELS, Geometry, cut, paste

_INPUT, _WEIGHT, _OUTPUT = range(3)
_LARGE_MAP = 20 * 20 * 32  # numbers, from which a native kernel for each task does best
_MANY_POSITIONS = 128  # from which a GPU does best with a product for each image

# Computes the wanted one of (input, weight, output) from the other two. That operand only lends its shape.
_Kernels = Callable[[int, Tensor, Tensor, Tensor], Tensor]


def convolve(images: Tensor, weight: Tensor, geometry: Geometry) -> Tensor:
    """Images [tasks × rows, in, H, W] with a weight [tasks or 1, out, in, height, width]."""
    if torch.is_autocast_enabled(device := images.device.type):  # which does not reach into the derivatives
        images, weight = (operand.to(torch.get_autocast_dtype(device)) for operand in (images, weight))
    images = images.contiguous(memory_format=torch.channels_last)
    if len(weight) == 1 and not (_grey(images, geometry) or _slow_gradients(images, geometry)):
        kernels, weight = partial(_native, geometry), weight.squeeze(0)
    else:
        kernels = partial(_for_each_task, geometry)
    outputs: Tensor = _Trilinear.apply(kernels, _OUTPUT, images, weight, None)
    return outputs


def _grey(images: Tensor, geometry: Geometry) -> bool:
    """With one channel the native kernels are slow, and cannot tell that the channels come last."""
    return images.shape[1] == 1 and geometry.dilation == (1, 1)


def _slow_gradients(images: Tensor, geometry: Geometry) -> bool:
    """Without AVX-512, the native gradients of a strided convolution lose to products of patches."""
    plain = geometry.groups == 1 and geometry.dilation == (1, 1) and images.shape[1] >= FEW_CHANNELS
    return plain and geometry.stride != (1, 1) and images.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX2"


def _native(geometry: Geometry, wanted: int, images: Tensor, weight: Tensor, errors: Tensor) -> Tensor:
    _, stride, padding, dilation, groups = geometry
    if wanted == _OUTPUT:
        return torch.conv2d(images, weight, None, stride, padding, dilation, groups)
    mask = [wanted == _INPUT, wanted == _WEIGHT, False]
    gradients: list[Tensor] = torch.ops.aten.convolution_backward(
        errors, images, weight, None, stride, padding, dilation, False, [0, 0], groups, mask
    )
    return gradients[wanted]


def _for_each_task(geometry: Geometry, wanted: int, images: Tensor, weight: Tensor, errors: Tensor) -> Tensor:
    """As products of patches, which are faster than the grouped convolution that this would otherwise be."""
    same_weights = len(weight) == 1 or weight.stride(0) == 0
    suits_native = wanted == _OUTPUT or (wanted == _INPUT and not _slow_gradients(images, geometry))
    if same_weights and suits_native and not _grey(images, geometry):
        return _native(geometry, wanted, images, weight[0], errors)
    if images.shape[1] >= FEW_CHANNELS and images[0].numel() >= _LARGE_MAP:
        return _task_by_task(geometry, wanted, images, weight, errors)
    filters = weight.movedim(2, -1)
    tasks, outputs, size = *weight.shape[:2], weight[0, 0].numel()
    if wanted == _OUTPUT:
        patches = cut(images, geometry)
        products = patches.reshape(tasks, -1, size) @ filters.flatten(2).mT
        return products.view(*patches.shape[:3], outputs).movedim(-1, 1)
    errors = errors.movedim(1, -1).reshape(tasks, -1, outputs)
    if wanted == _INPUT:
        return paste(errors @ filters.flatten(2), images.shape, geometry)
    patches = cut(images, geometry).reshape(tasks, -1, size)
    if images.is_cuda and errors.shape[:2].numel() >= _MANY_POSITIONS * len(images):
        # One long sum for each task would keep only a few of a GPU's cores busy.
        errors, patches = (torch.unflatten(side, 1, (len(images) // tasks, -1)) for side in (errors, patches))
        gradient = (errors.mT @ patches).sum(1, dtype=errors.dtype)  # or autocast would widen it
    else:  # The product is several times faster with its longer side last.
        gradient = errors.mT @ patches if size >= outputs else (patches.mT @ errors).mT
    return gradient.reshape(filters.shape).movedim(-1, 2)


def _task_by_task(geometry: Geometry, wanted: int, images: Tensor, weight: Tensor, errors: Tensor) -> Tensor:
    tasks = len(weight)
    operands = images.chunk(tasks), weight, (images if wanted == _OUTPUT else errors).chunk(tasks)
    parts = [_native(geometry, wanted, *own) for own in zip(*operands, strict=True)]
    return torch.stack(parts) if wanted == _WEIGHT else torch.cat(parts)


class _Trilinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: _Kernels, wanted: int, *operands: Tensor) -> Tensor:
        ctx.kernels, ctx.wanted = kernels, wanted
        ctx.save_for_backward(*operands)
        # Detached, the result is no view, which later layers would be forbidden to change in place.
        return kernels(wanted, *operands).detach()

    @staticmethod
    def backward(ctx: Any, *cotangent: Tensor) -> tuple[Tensor | None, ...]:
        operands = list(ctx.saved_tensors)
        operands[ctx.wanted] = cotangent[0]
        gradients = [
            _Trilinear.apply(ctx.kernels, slot, *operands) if needed and slot != ctx.wanted else None
            for slot, needed in enumerate(ctx.needs_input_grad[2:])
        ]
        return None, None, *gradients
