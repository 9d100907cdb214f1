"""Every private or experimental PyTorch name that the project uses.

Each has a plain fall-back, so a release of PyTorch that drops one makes Stepladder slower but not wrong. The one
exception is `TorchDispatchMode`, which PyTorch's manual tells users to import from its private module.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import GraphModule
from torch.utils._python_dispatch import TorchDispatchMode

NAMES = {
    "batch_norm_base": "torch.nn.modules.batchnorm:_BatchNorm",
    "compile": "torch._inductor:compile",
    "compiler_options": "torch._inductor:list_options",
    "copy_all": "torch:_foreach_copy_",
    "cpp_compiler": "torch._inductor.cpp_builder:get_cpp_compiler",
    "decompositions": "torch._decomp:decomposition_table",
    "fake_tensor": "torch._subclasses:FakeTensor",
    "lerp_all": "torch:_foreach_lerp_",
    "onednn_linear": "torch:ops.mkldnn._linear_pointwise",
    "store": "torch._inductor.inductor_prims:force_stride_order",
    "trace": "torch.fx.experimental.proxy_tensor:make_fx",
    "transformed": "torch._C:_are_functorch_transforms_active",
    "version": "torch:Tensor._version",
}
# Only the kernels are optimised. The code that calls them is one long function, on which that would waste minutes.
_OPTIONS = {"cpp_wrapper": True, "cpp_wrapper_build_separate": True, "aot_inductor.compile_wrapper_opt_level": "O0"}


@cache
def find(name: str) -> Any:
    """The object that `NAMES` lists under this name, or None if this PyTorch does not have it."""
    try:
        return resolve_name(NAMES[name])
    except (ImportError, AttributeError):
        return None


def copy_all(targets: list[Tensor], sources: list[Tensor]) -> None:
    """Copy each source into its target."""
    if at_once := find("copy_all"):
        at_once(targets, sources)
    else:
        for target, source in zip(targets, sources, strict=True):
            target.copy_(source)


def lerp_all(starts: list[Tensor], ends: list[Tensor], share: float) -> None:
    """Move each start, in place, this share of the way to its end."""
    if at_once := find("lerp_all"):
        at_once(starts, ends, share)
    else:
        for start, end in zip(starts, ends, strict=True):
            start.lerp_(end, share)


def batch_norms(model: nn.Module) -> list[Any]:
    """The model's batch-norm layers, of any number of dimensions."""
    kinds = find("batch_norm_base") or (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
    return [module for module in model.modules() if isinstance(module, kinds)]


def write_mark(tensor: Tensor) -> object:
    """A value that changes when the tensor's memory is written. If PyTorch cannot tell, it changes at every call."""
    return tensor._version if find("version") else object()


def is_traced(tensor: Tensor) -> bool:
    """Whether the tensor stands for another while `trace` runs. If PyTorch cannot tell, no tensor does."""
    return type(tensor) is not Tensor and isinstance(tensor, find("fake_tensor") or ())


def unfused(kind: str) -> Callable[..., Any]:
    """`torch.lstm` or `torch.gru` in plain operations, which vmap can batch, or else the fused kernel itself."""
    fused: Callable[..., Any] = getattr(torch, kind)
    return (find("decompositions") or {}).get(getattr(torch.ops.aten, kind).input) or fused


def watching_kernels(watch: Callable[[str, tuple[Any, ...], Any], object]) -> AbstractContextManager[Any]:
    """Within this context, `watch` is given the name, the arguments and the result of each kernel that runs."""

    class Watcher(TorchDispatchMode):
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # or it would import the compiler, which takes seconds

        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = func(*args, **(kwargs or {}))
            watch(func.overloadpacket.__name__, args, result)
            return result

    return Watcher()  # type: ignore[no-untyped-call]


def is_transformed() -> bool:
    """Whether a transform such as vmap is running. If PyTorch cannot tell, one always is."""
    return not (active := find("transformed")) or bool(active())


def can_trace() -> bool:
    return find("trace") is not None


def trace(function: Callable[..., Any], arguments: Sequence[Tensor]) -> GraphModule:
    """The operations that the function runs on tensors like these, derivatives included. Ask `can_trace` first."""
    graph: GraphModule = find("trace")(function, tracing_mode="fake", _allow_non_fake_inputs=True)(*arguments)
    return graph


def has_cpp_compiler() -> bool:
    if not (look_up := find("cpp_compiler")):
        return shutil.which(os.environ.get("CXX", "c++")) is not None
    try:
        look_up()
    except (OSError, RuntimeError):
        return False
    return True


def compile_graph(graph: GraphModule, inputs: list[Tensor]) -> Callable[..., Any]:
    """The graph as C++, or else as it is."""
    if not (to_cpp := find("compile")):
        return graph
    known = find("compiler_options")() if find("compiler_options") else ["cpp_wrapper"]
    compiled: Callable[..., Any] = to_cpp(graph, inputs, {key: _OPTIONS[key] for key in _OPTIONS if key in known})
    return compiled


def store_operation() -> Callable[..., Any] | None:
    """An operation on (value, strides) that makes the compiler keep the value in memory, if there is one."""
    operation: Callable[..., Any] | None = find("store")
    return operation
