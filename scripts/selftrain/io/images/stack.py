"""Images, brought to one shape and to eight bits."""

from __future__ import annotations

import io
import math
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io import limits
from selftrain.io.formats import picture_formats
from selftrain.io.images.pixels import picture
from selftrain.io.parts import Log
from selftrain.io.schema import Schema

LONGEST_SIDE = 64


class Stored(NamedTuple):
    """An image's file, or that file's bytes."""

    content: Path | bytes
    place: str  # what a message calls it


class _Header(NamedTuple):
    size: tuple[int, int]  # upright
    coloured: bool
    brightest: int | None  # of a grey image with more than eight bits
    loss: str  # what Pillow leaves out


def stacked(images: list[Stored], path: Path, like: Schema | None, log: Log) -> tuple[np.ndarray, Schema]:
    """The pixels of the images of `path`, as `like` has them or else at their own commonest size."""
    headers = [_header(image) for image in images]
    sizes = Counter(header.size for header in headers)
    if like and len(like.shape) == 3 and like.shape[2] in (1, 3):
        shape = like.shape
    else:
        common = sizes.most_common(1)[0][0]
        scale = min(1, LONGEST_SIDE / max(common))
        width, height = (max(1, round(side * scale)) for side in common)
        shape = (height, width, 3 if any(header.coloured for header in headers) else 1)
    limits.BYTES.check(len(images) * math.prod(shape), path)
    if changed := len(images) - sizes[shape[1], shape[0]]:
        largest = max(sizes, key=max)
        log.notes.append(
            f"{path}: scaled {counted(changed, 'image')} to {shape[1]} × {shape[0]} pixels; "
            f"the largest was {largest[0]} × {largest[1]}."
        )
    bits = _bits(path, headers, like.bits if like else None, log)
    for loss, count in Counter(header.loss for header in headers if header.loss).items():
        log.warnings.append(f"{path}: of {counted(count, 'image')}, only {loss} is read.")

    x = np.empty((len(images), *shape), np.uint8)
    for row, image in enumerate(images):
        x[row] = _pixels(image, shape, bits or 16)
    return x, Schema("images", shape, bits)


def _bits(path: Path, headers: list[_Header], known: int | None, log: Log) -> int | None:
    """How many bits the deep images use. Microscopes and scanners keep 10 or 12 in a 16-bit file."""
    brightest = [header.brightest for header in headers if header.brightest is not None]
    if not brightest:
        return known
    bits = known or max(8, max(brightest).bit_length())
    if bits > 8:
        log.warnings.append(
            f"{path}: {counted(len(brightest), 'image')} with {bits}-bit values, from 0 to {2**bits - 1:,}, "
            "scaled to 8 bits."
        )
    if clipped := sum(level >= 2**bits for level in brightest):
        log.warnings.append(
            f"{path}: {counted(clipped, 'image')} brighter than the training data's range, and clipped."
        )
    return bits


@contextmanager
def _opened(stored: Stored) -> Iterator[ImageFile.ImageFile]:
    file = io.BytesIO(stored.content) if isinstance(stored.content, bytes) else stored.content
    formats = list(dict.fromkeys(["JPEG", "PNG", *picture_formats().values()]))
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=formats) as image:
            limits.PIXELS.check(image.width * image.height, stored.place)
            yield image
    except Image.DecompressionBombError:  # Pillow's own limit lies a little above ours.
        limits.PIXELS.check(np.inf, stored.place)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise UserError(
            f"{stored.place}: the image cannot be read ({error}). Replace or remove it."
        ) from None


def _header(stored: Stored) -> _Header:
    with _opened(stored) as image:
        is_deep = image.mode.startswith("I")
        brightest = None
        loss = ""
        if not is_deep and ";16" in str(image.tile[:1]) and image.format != "BMP":
            loss = "the high byte of each 16-bit colour"
        elif image.format != "MPO" and getattr(image, "is_animated", False):
            loss = "the first frame"
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        size = (image.height, image.width) if sideways else image.size
        if is_deep:
            pixels = np.asarray(image)
            brightest = int(pixels.max())
            loss = "what is not below 0" if pixels.min() < 0 else loss
        return _Header(size, Image.getmodebase(image.mode) != "L", brightest, loss)


def _pixels(stored: Stored, shape: tuple[int, ...], bits: int) -> np.ndarray:
    with _opened(stored) as opened:
        side = 2 * max(shape)
        opened.draft(None, (side, side))  # a JPEG decodes several times faster at a reduced size
        image = picture(opened, bits, "RGB" if shape[2] == 3 else "L")
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.LANCZOS)).reshape(shape)
