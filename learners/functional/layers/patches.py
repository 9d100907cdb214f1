"""Cuts feature maps into the patches that a convolution sees, and sums patches back into maps.

Both are sums over bags of pixels, which `embedding_bag` takes at the speed of memory. Slices and their derivatives
would be simpler, but they compile slowly, and into code that is not vectorised.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from curricula.randomness import Indices

FEW_CHANNELS = 8  # below this, a bag costs more than the pixel in it


class Geometry(NamedTuple):
    kernel: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int]
    dilation: tuple[int, int]
    groups: int


def pair(size: int | Sequence[int]) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else (size[0], size[-1])


def cut(maps: Tensor, geometry: Geometry) -> Tensor:
    """[rows, channels, H, W] to [rows, H', W', kernel height × kernel width × channels]."""
    if maps.shape[1] < FEW_CHANNELS:
        # Copying whole lines of an image is several times faster than copying each small patch.
        return _windows(maps, geometry).permute(3, 4, 5, 0, 1, 2).contiguous().flatten(0, 2).movedim(0, -1)
    cutting, _, grid = _tables(maps.shape, geometry, maps.device)
    return cutting.sum(maps.movedim(1, -1).flatten(0, 2)).view(*grid, -1)


def paste(patches: Tensor, shape: torch.Size, geometry: Geometry) -> Tensor:
    """The transpose of `cut`, back to maps of `shape`."""
    rows, channels, height, width = shape
    _, pasting, _ = _tables(shape, geometry, patches.device)
    return pasting.sum(patches.view(-1, channels)).view(rows, height, width, channels).movedim(-1, 1)


def _windows(maps: Tensor, geometry: Geometry) -> Tensor:
    (height, width), (down, across), (top, left), *_ = geometry
    padded = functional.pad(maps.movedim(1, -1), (0, 0, left, left, top, top))
    return padded.unfold(1, height, down).unfold(2, width, across).movedim(3, -1)


class _Bags:
    def __init__(self, owners: Indices, members: Indices, count: int, device: torch.device) -> None:
        self._members = torch.tensor(members[np.argsort(owners, kind="stable")], device=device)
        self._offsets = torch.tensor(np.bincount(owners + 1, minlength=count + 1).cumsum(), device=device)

    def sum(self, pixels: Tensor) -> Tensor:
        pixels = pixels.detach().contiguous()
        return functional.embedding_bag(self._members, pixels, self._offsets, mode="sum", include_last_offset=True)


@lru_cache(maxsize=256)
def _tables(shape: torch.Size, geometry: Geometry, device: torch.device) -> tuple[_Bags, _Bags, torch.Size]:
    rows, _, height, width = shape
    count = rows * height * width
    windows = _windows(torch.arange(1, count + 1).view(rows, 1, height, width), geometry)
    slots = np.flatnonzero(windows.numpy())  # a slot of padding, which holds 0, is an empty bag
    pixels = windows.numpy().ravel()[slots] - 1
    return _Bags(slots, pixels, windows.numel(), device), _Bags(pixels, slots, count, device), windows.shape[:3]
