"""From an image file to a small square of bytes."""

from pathlib import Path
from typing import IO, Literal
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

Pixels = NDArray[np.uint8]

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
UNREADABLE = (OSError, SyntaxError, ValueError, BadZipFile, Image.DecompressionBombError)
_MOST_PIXELS = 80_000_000


def decode(source: Path | IO[bytes], size: int, mode: Literal["L", "RGB"]) -> Pixels:
    """[size, size, channels], upright, with white behind anything transparent."""
    with Image.open(source, formats=FORMATS) as opened:
        if opened.width * opened.height > _MOST_PIXELS:
            raise ValueError(f"it has {opened.width:,} × {opened.height:,} pixels, over the limit of {_MOST_PIXELS:,}")
        # JPEG can skip detail that the resizing would throw away.
        opened.draft(None, (2 * size, 2 * size))
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    resized = image.convert(mode).resize((size, size), Image.Resampling.LANCZOS)
    return np.asarray(resized).reshape(size, size, -1)
