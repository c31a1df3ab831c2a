"""CIFAR-10, in its Python and binary layouts."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from selftrain.core.errors import UserError
from selftrain.io.arrays.pickles import load_pickle
from selftrain.io.formats import cifar_batches, cifar_names
from selftrain.io.parts import FileRows, Log, quoted

PIXELS = 3 * 32 * 32
BATCHES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")


def read_cifar(path: Path, log: Log) -> list[FileRows]:
    """A batch, or a folder of them. `test_batch` is the test set."""
    files = cifar_batches(path)
    names = _names(files[0])
    absent = [name for name in BATCHES if name not in {file.stem for file in files}]
    if absent and path.is_dir():
        log.warnings.append(f"{path} is not the whole of CIFAR-10: it lacks {quoted(absent)}.")
    parts = []
    for file in files:
        pixels, labels = _binary(file) if file.suffix == ".bin" else _pickled(file)
        wrong = (labels < 0) | (labels >= (10 if names is None else len(names)))
        if wrong.any():
            raise UserError(
                f"{file}, record {wrong.argmax() + 1}: the label {labels[wrong][0]} is not one of CIFAR-10's."
            )
        images = pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        labels = labels if names is None else names[labels]
        ids = np.array([f"{file.stem}:{number + 1}" for number in range(len(labels))], dtype=object)
        parts.append(
            FileRows(str(file), "test" if file.stem == "test_batch" else "dataset", images, labels, ids)
        )
    return parts


def _binary(path: Path) -> tuple[np.ndarray, np.ndarray]:
    data = np.fromfile(path, np.uint8)
    if data.size == 0 or data.size % (PIXELS + 1):
        raise UserError(
            f"{path}: its {data.size:,} bytes are not a whole number of {PIXELS + 1:,}-byte records. "
            "The file is cut short, or is not CIFAR-10."
        )
    records = data.reshape(-1, PIXELS + 1)
    return records[:, 1:], records[:, 0]


def _pickled(path: Path) -> tuple[np.ndarray, np.ndarray]:
    batch = load_pickle(path)
    pixels, labels = np.asarray(batch.get("data")), np.asarray(batch.get("labels"))
    fits = pixels.dtype == np.uint8 and labels.dtype.kind in "iu" and pixels.shape == (*labels.shape, PIXELS)
    if not fits or labels.ndim != 1:
        raise UserError(
            f"{path}: a CIFAR-10 batch holds 'data', uint8 (n, {PIXELS}), and n 'labels'. This one holds "
            f"{quoted(batch)}, with data of shape {pixels.shape} and labels of shape {labels.shape}."
        )
    return pixels, labels


def _names(batch: Path) -> np.ndarray | None:
    meta = cifar_names(batch)
    if meta is None:
        return None
    names = meta.read_bytes().split() if meta.suffix == ".txt" else load_pickle(meta).get("label_names")
    return None if names is None or len(names) == 0 else np.array(names, dtype=object)
