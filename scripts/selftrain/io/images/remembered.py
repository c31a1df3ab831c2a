"""Decoded images, kept from one round of labeling to the next."""

import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from selftrain.core.files import fingerprint, replacing
from selftrain.io.images.stack import Stored, stacked
from selftrain.io.parts import Log
from selftrain.io.schema import Schema


def stacked_once(
    images: list[Stored], path: Path, like: Schema | None, folder: Path | None, log: Log
) -> tuple[np.ndarray, Schema]:
    """As `stacked`, but any `folder` keeps the latest pixels of each `path`. `log` hears only of new ones."""
    if folder is None:
        return stacked(images, path, like, log)
    files = [image.content for image in images if isinstance(image.content, Path)]
    if len(files) < len(images):
        files += sorted(path.rglob("*")) if path.is_dir() else [path]
    states = [[str(file), file.stat().st_size, file.stat().st_ctime_ns] for file in files if file.exists()]
    key = fingerprint([states, repr(like)])
    kept = folder / f"{fingerprint(str(path))}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(kept) as stored:
        if stored["key"] == key:
            x = stored["x"]
            return x, Schema("images", x.shape[1:], int(stored["bits"]) or None)

    x, schema = stacked(images, path, like, log)
    with suppress(OSError), replacing(kept) as temporary, temporary.open("wb") as file:
        np.savez(file, key=key, bits=schema.bits or 0, x=x)
    return x, schema
