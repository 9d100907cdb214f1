"""Random distortions of training images."""

from math import radians
from typing import Literal

import torch
from pydantic import Field, ValidationError
from torch import Tensor
from torch.nn import functional

from curricula import Examples, Infeasible, Settings
from domains.domain import Draw


class Augmentation(Settings):
    """Each training image is distorted on its own, by up to these amounts either way."""

    shift: float = Field(0.0, ge=0, le=0.5)
    """The largest shift, as a share of the image's side."""
    stretch: float = Field(0.0, ge=0, le=0.5)
    """The largest change of the width and of the height, as a share of each."""
    turn: float = Field(0.0, ge=0, le=180)
    """The largest rotation, in degrees."""
    mirror: bool | Literal["classes"] = False
    """Whether half of the images are flipped from left to right. With `classes`, all or none of a class's images in an
    episode are flipped, which makes two classes of one."""
    colour: float = Field(0.0, ge=0, le=1)
    """The largest change of brightness, of contrast and of saturation, as a share of each."""

    def check(self, strength: float) -> None:
        """A level may multiply the amounts, but not past their limits."""
        try:
            Augmentation(**{name: strength * amount for name, amount in self if name != "mirror"})
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            raise Infeasible(f"{strength:g} times data.augment.{name} is past that setting's limit.") from None

    def apply(self, examples: Examples[Tensor], draw: Draw, side: str) -> Examples[Tensor]:
        if not (strength := draw.spec.inputs.get("augment", 1.0)):
            return examples
        (images,), rows = examples.inputs, examples.targets.shape[1]
        amounts = torch.from_numpy(2 * draw.uniforms(f"augment/{side}", rows, 6) - 1).to(images)
        if self.mirror == "classes":
            sides = torch.from_numpy(2 * draw.uniforms("augment/classes", draw.spec.settings["ways"]) - 1).to(images)
            amounts[..., 4] = sides.gather(1, examples.targets.to(images.device))
        flat = images.flatten(0, 1)
        if self.colour:
            changes = torch.from_numpy(2 * draw.uniforms(f"augment/{side}/colour", rows, 3) - 1).to(images)
            flat = _recoloured(flat, 1 + strength * self.colour * changes.flatten(0, 1))
        grid = _grid(self._matrices(amounts.flatten(0, 1), strength), *flat.shape[2:])
        distorted = functional.grid_sample(flat, grid, padding_mode="border", align_corners=False)
        # In the layout of the originals, which convolutions are fastest on.
        return examples._replace(inputs=(torch.empty_like(images).copy_(distorted.view_as(images)),))

    def _matrices(self, amounts: Tensor, strength: float = 1.0) -> Tensor:
        """From amounts [images, 6] in [−1, 1), maps [images, 2, 3] of coordinates that span −1 to 1."""
        shifts, scales = 2 * strength * self.shift * amounts[:, :2], 1 + strength * self.stretch * amounts[:, 2:4]
        if self.mirror:
            scales[:, 0] = scales[:, 0].copysign(amounts[:, 4] + max(0.0, 1 - strength))
        angles = radians(strength * self.turn) * amounts[:, 5]
        turns = torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], dim=1).view(-1, 2, 2)
        return torch.cat([turns * scales[:, None], shifts[..., None]], dim=2)


def _recoloured(images: Tensor, factors: Tensor) -> Tensor:
    """Scale the brightness, contrast and saturation of images [images, channels, ...] by factors [images, 3]."""
    brightness, contrast, saturation = factors.T[..., None, None, None]
    grey = images.mean(1, keepdim=True)
    varied = grey.mean((2, 3), keepdim=True).lerp(grey.lerp(images, saturation), contrast)
    return varied.mul(brightness).clamp(0, 1)


def _grid(matrices: Tensor, height: int, width: int) -> Tensor:
    """As `affine_grid`, whose small product for each image would take longer than all the rest."""
    down, across = ((torch.arange(size).to(matrices) * 2 + 1) / size - 1 for size in (height, width))
    points = torch.stack([*torch.meshgrid(across, down, indexing="xy"), matrices.new_ones(height, width)])
    return (matrices.flatten(0, 1) @ points.flatten(1)).view(-1, 2, height, width).movedim(1, -1)
