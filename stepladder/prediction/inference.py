"""Runs a predictor's network as fast as the machine allows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from domains.few_shot.backbone import logits_of
from domains.few_shot.codec import FewShotCodec
from learners.engine.onednn import onednn_linear, onednn_pays
from stepladder.prediction.heads.head import Vectors

# The network itself stays on the CPU, where it is saved, exported and adapted again.
_GPU_COPIES = WeakKeyDictionary[nn.Module, nn.Module]()


def vectors_of(network: nn.Module, codec: FewShotCodec, prepared: Sequence[Any]) -> Vectors:
    """What a few-shot classifier's network makes of prepared inputs: [rows, width]."""
    device, order, parts = _device(), [], []
    with running(network) as placed:
        for rows, batch in codec.batches(prepared, on_gpu=device == "cuda"):
            order.append(rows)
            parts.append(logits_of(placed, codec.tensor(torch.from_numpy(batch).to(device))))
    return np.asarray(torch.cat(parts).cpu().numpy()[np.concatenate(order).argsort()])


@contextmanager
def running(network: nn.Module) -> Iterator[nn.Module]:
    """The network, without gradients and on the GPU if there is one. It takes its inputs from any device."""
    if _device() == "cpu":
        with torch.no_grad(), onednn_linear(onednn_pays(network)):
            yield network
        return
    if network not in _GPU_COPIES:
        _GPU_COPIES[network] = deepcopy(network).to(_device())
        _GPU_COPIES[network].register_forward_pre_hook(_to_device)
    # By default a GPU rounds convolutions to three digits.
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield _GPU_COPIES[network]


def _device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def _to_device(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(each.to(_device()) if isinstance(each, Tensor) else each for each in inputs)
