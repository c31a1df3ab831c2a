"""One picture as eight-bit pixels, for the pipeline and for an export, which carries this file's source."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

LEAST_SIDE = 512  # down to which a JPEG may be reduced as it is decoded, which is several times faster


def picture(
    source: Image.Image | np.ndarray | Path | str | bytes, bits: int, mode: str = "RGB"
) -> Image.Image:
    """Upright, and on white where it is transparent. `bits` is the range that a deep grey image uses."""
    if isinstance(source, Path | str | bytes):
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as stored:
            stored.draft(None, (LEAST_SIDE, LEAST_SIDE))
            return picture(stored, bits, mode)
    if isinstance(source, np.ndarray):
        source = Image.fromarray(source[..., 0] if source.shape[2:] == (1,) else source)
    image = ImageOps.exif_transpose(source)
    if image.mode == "F":
        raise ValueError("its pixels are floating-point numbers, whose range is unknown")
    if image.mode.startswith("I"):  # Pillow would clip them at 255.
        image = Image.fromarray((np.asarray(image) >> (bits - 8)).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)
