"""The networks of few-shot vision, in standard layers. A layer before batch norm has no bias, which would cancel."""

from collections import OrderedDict
from itertools import pairwise
from math import prod
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from curricula import StepladderError
from domains.model import Model

_Units = Annotated[int, Field(ge=1, le=16_384)]
_Channels = Annotated[int, Field(ge=1, le=2048)]


def classifier(body: nn.Module, features: int, outputs: int) -> nn.Sequential:
    """Put a linear head on a body. The two are named `body` and `head`, by which learners' patterns choose them."""
    # An episode's labels are arbitrary, so the head starts near zero and prefers none of them.
    head = _near_zero(nn.Linear(features, outputs))
    nn.init.zeros_(head.bias)
    return nn.Sequential(OrderedDict(body=body, head=head))


def _near_zero(linear: nn.Linear) -> nn.Linear:
    nn.init.trunc_normal_(linear.weight, std=0.01, a=-0.02, b=0.02)
    return linear


class MeanOverPositions(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean((2, 3))


class FlattenAt(nn.Module):
    """Flattens maps of a given size. Those of smaller images are first stretched to it, so that one head serves all."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.size = height, width

    def forward(self, maps: Tensor) -> Tensor:
        if (found := maps.shape[2:]) != self.size:
            # As a product, since the derivative of `interpolate` on a GPU adds in an order that varies.
            positions = torch.eye(prod(found), device=maps.device).view(1, -1, *found)
            stretching = functional.interpolate(positions, self.size, mode="bilinear")[0].flatten(1)
            maps = maps.flatten(2) @ stretching.to(maps)
        return maps.flatten(1)


class FeedForward(Model, name="ffn"):
    """Linear layers, each with batch norm and ReLU."""

    widths: tuple[_Units, ...] = Field((256, 128, 64, 64), min_length=1, max_length=64)
    """The units of each layer."""

    def build(self, shape: tuple[int, ...], outputs: int) -> nn.Module:
        body = nn.Sequential(nn.Flatten())
        for before, after in pairwise([prod(shape), *self.widths]):
            linear = _near_zero(nn.Linear(before, after, bias=False))
            body.extend([linear, nn.BatchNorm1d(after, eps=1e-3), nn.ReLU()])
        return classifier(body, self.widths[-1], outputs)


class Conv4(Model, name="conv4"):
    """Four 3×3 convolutions, each with batch norm and ReLU, that halve the image each time."""

    width: _Channels | tuple[_Channels, _Channels, _Channels, _Channels] = 64
    """The channels of each convolution, as one number or as four."""
    downsample: Literal["pool", "stride", "local"] = "pool"
    """`pool`: max pooling, then all positions as features. `stride`: stride 2, then their mean. `local`: as `pool`,
    but the last map is not halved, which leaves `local_matching` more positions. The features are their mean."""
    last_relu: bool = True
    """Whether the last convolution has a ReLU too. Without it, features can be negative, which suits cosines."""
    standardise: bool = False
    """Whether a last batch norm, with no weights, gives each feature the mean 0 and the variance 1."""

    def build(self, shape: tuple[int, ...], outputs: int) -> nn.Module:
        pools = {"pool": 4, "local": 3, "stride": 0}[self.downsample]
        channels, height, width = image_shape(shape, smallest=16 if pools else 1)
        body = nn.Sequential()
        widths = 4 * (self.width,) if isinstance(self.width, int) else self.width
        for layer, (before, after) in enumerate(pairwise([channels, *widths])):
            conv = nn.Conv2d(before, after, 3, stride=1 if pools else 2, padding=1, bias=False)
            nn.init.xavier_uniform_(conv.weight)
            # ReLU commutes with max pooling, and after it has a quarter of the work.
            body.extend([conv, nn.BatchNorm2d(after), *([nn.MaxPool2d(2)] if layer < pools else []), nn.ReLU()])
        if not self.last_relu:
            del body[-1]
        grid = (height // 16, width // 16) if self.downsample == "pool" else ()
        body.append(FlattenAt(*grid) if grid else MeanOverPositions())
        features = widths[-1] * prod(grid)
        if self.standardise:
            body.append(nn.BatchNorm1d(features, affine=False))
        return classifier(body, features, outputs)


class ResNet12(Model, name="resnet12"):
    """Four residual blocks of three convolutions, with max pooling after each (Oreshkin et al., 2018)."""

    widths: tuple[_Channels, _Channels, _Channels, _Channels] = (64, 128, 256, 512)
    """The channels of each block."""

    def build(self, shape: tuple[int, ...], outputs: int) -> nn.Module:
        blocks = [_Residual(*pair) for pair in pairwise([image_shape(shape, smallest=16)[0], *self.widths])]
        return classifier(nn.Sequential(*blocks, MeanOverPositions()), self.widths[-1], outputs)


class _Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.main = nn.Sequential()
        for channels in (before, after, after):
            conv = nn.Conv2d(channels, after, 3, padding=1, bias=False)
            self.main.extend([conv, nn.BatchNorm2d(after), nn.LeakyReLU(0.1)])
        del self.main[-1]
        self.shortcut = nn.Sequential(nn.Conv2d(before, after, 1, bias=False), nn.BatchNorm2d(after))

    def forward(self, maps: Tensor) -> Tensor:
        return functional.leaky_relu(functional.max_pool2d(self.main(maps) + self.shortcut(maps), 2), 0.1)


def image_shape(shape: tuple[int, ...], smallest: int) -> tuple[int, int, int]:
    if len(shape) != 3 or min(shape[1:]) < smallest:
        raise StepladderError(f"This model needs images of {smallest} pixels a side or more, not {list(shape)}.")
    return shape[0], shape[1], shape[2]
