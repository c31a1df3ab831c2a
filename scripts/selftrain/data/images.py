"""Folders of images, with one subfolder for each class."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from selftrain.core.errors import UserError
from selftrain.data.parts import Log, Part, Role, counted, listed

LONGEST_SIDE = 64
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
ENDINGS = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm"}
TRAINING = {"train", "training"}
VALIDATION = {"val", "valid", "validation"}
TESTING = {"test", "testing"}
UNLABELED_FOLDERS = {"unlabeled", "unlabelled"}


def read_folder(folder: Path, shape: tuple[int, ...] | None, log: Log) -> list[Part]:
    """The images, brought to `shape` (height, width, channels) or else to their own commonest size."""
    files = _files(folder, log)
    headers = [_header(folder / file) for file in files]
    sizes = Counter(size for size, _ in headers)
    if shape is None or len(shape) != 3 or shape[2] not in (1, 3):
        common = sizes.most_common(1)[0][0]
        scale = min(1, LONGEST_SIDE / max(common))
        width, height = (max(1, round(side * scale)) for side in common)
        shape = (height, width, 3 if any(coloured for _, coloured in headers) else 1)
    if changed := len(files) - sizes[shape[1], shape[0]]:
        largest = max(sizes, key=max)
        log.notes.append(
            f"{folder}: scaled {counted(changed, 'image')} to {shape[1]} × {shape[0]} pixels; "
            f"the largest was {largest[0]} × {largest[1]}."
        )

    parts = []
    for role, labeled in _sorted_into_roles(folder, files, log).items():
        if labeled:
            x = np.empty((len(labeled), *shape), np.uint8)
            for row, file in enumerate(labeled):
                x[row] = _pixels(folder / file, shape)
            ids = np.array([file.as_posix() for file in labeled], dtype=object)
            labels = np.array(list(labeled.values()), dtype=object)
            parts.append(Part(str(folder), role, x, labels, ids, ids.item))
    return parts


def _files(folder: Path, log: Log) -> list[Path]:
    """Relative paths, in an order that is the same on every file system."""
    visible = sorted(_walk(folder), key=lambda file: file.parts)
    images = [file.relative_to(folder) for file in visible if file.suffix.lower() in ENDINGS]
    others = [
        file.relative_to(folder).as_posix()
        for file in visible
        if file.suffix.lower() not in ENDINGS and file.name.lower() not in ("thumbs.db", "desktop.ini")
    ]
    if not images:
        raise UserError(
            f"{folder}: the folder holds no images ({', '.join(FORMATS)}), IDX files or CIFAR-10 batches."
            + (f" It holds {listed(others, 5)}; to read a table or arrays, name the file." if others else "")
        )
    if others:
        log.cautions.append(f"{folder}: skipped what is not a known kind of image: {listed(others, 5)}.")
    return images


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in above:  # A link may lead back up.
            yield from _walk(entry, (*above, folder.resolve()))


def _sorted_into_roles(folder: Path, files: list[Path], log: Log) -> dict[Role, dict[Path, str | None]]:
    tops = {file.parts[0].lower() for file in files if len(file.parts) > 1}
    splits = TRAINING | VALIDATION | TESTING
    # "train" is also a vehicle: it is a split only if it holds classes.
    is_split = any(len(file.parts) > 2 and file.parts[0].lower() in TRAINING for file in files)
    if is_split and (strays := tops - splits - UNLABELED_FOLDERS):
        raise UserError(
            f"{folder}: beside a training folder, {listed(sorted(strays))} is neither 'test', 'val' nor "
            "'unlabeled'. Move it, or set `dataset` to the training folder."
        )
    if is_split and tops & VALIDATION:
        log.notes.append(f"{folder}: the validation images are added to the training images.")
    roles: dict[Role, dict[Path, str | None]] = {"dataset": {}, "test": {}}
    for file in files:
        folders = list(file.parts[:-1])
        split = folders.pop(0).lower() if is_split and folders and folders[0].lower() in splits else ""
        label = folders[0] if folders and folders[0].lower() not in UNLABELED_FOLDERS else None
        roles["test" if split in TESTING and label else "dataset"][file] = label
    if is_split and tops & TESTING and not roles["test"]:
        log.notes.append(f"{folder}: the test folder has no class subfolders, so its images are unlabeled.")
    return roles


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"{path}: the image cannot be read ({error}). Replace or remove it.") from None


def _header(path: Path) -> tuple[tuple[int, int], bool]:
    """The upright (width, height), and whether the image has colour."""
    with _opened(path) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        size = (image.height, image.width) if sideways else image.size
        return size, Image.getmodebase(image.mode) != "L"


def _pixels(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    with _opened(path) as stored:
        # A JPEG decodes several times faster at a reduced size.
        stored.draft(None, (2 * max(shape), 2 * max(shape)))
        image = ImageOps.exif_transpose(stored)
        if image.mode == "F":
            raise ValueError("its pixels are floating-point numbers, whose range is unknown")
        if image.mode.startswith("I"):  # Pillow would clip 16-bit values at 255.
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image.convert("RGB" if shape[2] == 3 else "L")
        return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.LANCZOS)).reshape(shape)
