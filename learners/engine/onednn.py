"""Linear layers on oneDNN's float32 product, which on AMD's Zen 5 is twice as fast as PyTorch's default one."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from learners.torch_internals import find, is_transformed

_MANY_WEIGHTS, _MANY_PRODUCTS = 2**15, 2**21  # below these, the calls cost more than they save


def onednn_pays(model: nn.Module) -> bool:
    """Whether the model has a large linear layer, and the processor has AVX-512 that the default product ignores."""
    large = any(isinstance(layer, nn.Linear) and layer.weight.numel() >= _MANY_WEIGHTS for layer in model.modules())
    features: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return large and bool(features.get("avx512_f") and features.get("sse4a"))  # Only AMD has the second.


def onednn_linear(wanted: bool) -> AbstractContextManager[Any]:
    """Within this context, large linear layers use oneDNN, and so do their derivatives of every order."""
    return _Swap() if wanted and find("onednn_linear") else nullcontext()


class _Swap(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_linear if func is functional.linear else func)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    plain = input.is_cpu and input.dtype == torch.float32 and weight.ndim == 2 and not is_transformed()
    if not plain or input.numel() * len(weight) < _MANY_PRODUCTS or torch.is_autocast_enabled("cpu"):
        return functional.linear(input, weight, bias)
    outputs: Tensor = _Linear.apply(input.reshape(-1, input.shape[-1]), weight, bias)
    return outputs.view(*input.shape[:-1], -1)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        outputs: Tensor = torch.ops.stepladder.onednn_linear(rows, weight, bias)
        return outputs

    @staticmethod
    def backward(ctx: Any, *cotangent: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), (errors,), (for_rows, for_weight, for_bias) = ctx.saved_tensors, cotangent, ctx.needs_input_grad
        return (
            _linear(errors, weight.T) if for_rows else None,
            _linear(errors.T, rows.T) if for_weight else None,
            errors.sum(0) if for_bias else None,
        )


def _kernel(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    # oneDNN reads a transposed weight as it is, but no other layout.
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    bias = None if bias is None else bias.expand(len(weight)).contiguous()
    return find("onednn_linear")(rows.contiguous(), weight, bias, "none", [], "")


# The compiler refuses oneDNN's own operation unless the weight is a constant, so we give it another name.
_NAME = "stepladder::onednn_linear"
torch.library.define(_NAME, "(Tensor rows, Tensor weight, Tensor? bias) -> Tensor")
torch.library.impl(_NAME, "CPU", _kernel)
torch.library.impl(_NAME, "Meta", lambda rows, weight, _: rows.new_empty(len(rows), len(weight)))
