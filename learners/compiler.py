"""Compiles a whole meta-gradient.

`torch.compile` cannot differentiate twice. But the function from parameters and episodes to gradients can be
traced once into a graph of plain operations, which needs no differentiation at all.
"""

import logging
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from curricula import StepladderError
from learners.cuda_graph import Flat, record


def can_compile() -> bool:
    """Whether there is a working C++ compiler, and the Python headers that generated code includes."""
    from torch._inductor.cpp_builder import get_cpp_compiler

    try:
        get_cpp_compiler()
    except (OSError, RuntimeError):
        return False
    return Path(sysconfig.get_path("include"), "Python.h").exists()


def compile_function(function: Flat, arguments: Sequence[Tensor]) -> Flat:
    """Specialise to the arguments' shapes and strides: as C++, which PyTorch caches on disk, or as a CUDA graph."""
    import torch._inductor
    from torch._inductor.exc import InductorError
    from torch.fx.experimental.proxy_tensor import make_fx

    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # it remarks on every missing GPU
    graph = make_fx(function, tracing_mode="fake", _allow_non_fake_inputs=True)(*arguments)
    graph.graph.eliminate_dead_code()
    graph.recompile()
    if arguments[0].is_cuda:
        return record(graph, arguments)
    inputs: list[Any] = [argument.detach() for argument in arguments]
    try:
        compiled: Any = torch._inductor.compile(graph, inputs, {"cpp_wrapper": True})
    except InductorError as error:
        raise StepladderError(
            f"Compiling a step failed: {str(error.inner_exception)[-600:]}\n"
            "Mend that and run the same command, or start a new run with hardware.compile=false."
        ) from error
    return lambda *arguments: compiled(*(argument.detach() for argument in arguments))
