"""Named arrays: NPZ, NPY, sparse matrices, and pickled dictionaries such as Carmon et al.'s images."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.arrays.pickles import load_pickle
from selftrain.io.compression import unpacked_size
from selftrain.io.formats import ReadOptions, array_labels, format_of
from selftrain.io.parts import FileRows, Log, Role, quoted, suggestion
from selftrain.io.schema import Schema

INPUTS = ("x", "features", "embeddings", "embedding", "images", "data", "inputs", "vectors", "arr_0")
LABELS = ("y", "labels", "label", "targets", "target", "arr_1")
SPLITS: dict[str, Role] = {
    "": "dataset",
    "train": "dataset",
    "labeled": "dataset",
    "val": "dataset",
    "valid": "dataset",
    "unlabeled": "unlabeled",
    "unlabelled": "unlabeled",
    "test": "test",
}
SPARSE = {"format", "shape", "data"}  # what scipy.sparse.save_npz writes, beside the indices


def read_arrays(
    path: Path, role: Role, reading: ReadOptions, like: Schema | None, log: Log
) -> list[FileRows]:
    """One part for each array of inputs: x, or x_train, x_unlabeled, x_test and the like."""
    limits.BYTES.check(unpacked_size(path), path)
    if format_of(path) == "pickle":
        return _parts(path, load_pickle(path), role, reading, like, log)
    with path.open("rb") as file:
        arrays = _loaded(path, file)
        if set(arrays) >= SPARSE:
            indices = {*SPARSE, "indices", "indptr", "row", "col", "coords", "offsets", "_is_array"}
            arrays = {"x": _dense(path)} | {name: _get(path, arrays, name) for name in set(arrays) - indices}
            log.notes.append(f"{path}: the sparse matrix is held as a dense one.")
        if len(arrays) == 1 and role in ("dataset", "test") and (beside := array_labels(path)):
            log.notes.append(f"{path}: the labels are those of {beside.name}.")
            with beside.open("rb") as labels:
                y = _get(beside, _loaded(beside, labels), "x")
            arrays = {"x": _get(path, arrays, next(iter(arrays))), reading.target: y}
        return _parts(path, arrays, role, reading, like, log)


@contextmanager
def _undamaged(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # NumPy passes on whatever its zip reader and header parser raise.
        if "Object arrays" in str(error):
            raise UserError(
                f"{path}: {what} holds Python objects, which could run code when read. Save text or numbers "
                "with .astype(str) or .astype(float), and a sparse matrix with .toarray() or "
                "scipy.sparse.save_npz."
            ) from None
        raise UserError(f"{path}: {what} is cut short, damaged, or not saved by NumPy.") from None


def _loaded(path: Path, file: IO[bytes]) -> Mapping[str, Any]:
    with _undamaged(path, "the file"):
        content = np.load(file, allow_pickle=False)
    return {"x": content} if isinstance(content, np.ndarray) else content


def _dense(path: Path) -> np.ndarray:
    from scipy.sparse import load_npz

    with _undamaged(path, "the sparse matrix"):
        matrix = load_npz(path)
        limits.CELLS.check(
            math.prod(matrix.shape), f"{path}, a sparse matrix of {matrix.shape} to be held dense,"
        )
        if hasattr(matrix, "check_format"):  # or a wrong index would be followed out of bounds
            matrix.check_format()
        return matrix.astype(np.float32).toarray()


def _parts(
    path: Path, arrays: Mapping[str, Any], role: Role, reading: ReadOptions, like: Schema | None, log: Log
) -> list[FileRows]:
    names = list(arrays)
    inputs = {split: name for split in SPLITS if (name := _find(names, INPUTS, split))}
    if not inputs:
        matrices = [name for name in names if name != reading.target and _get(path, arrays, name).ndim > 1]
        if len(matrices) != 1:
            raise UserError(f"{path}: it is unclear which of {quoted(names)} holds the inputs. Name it 'x'.")
        inputs = {"": matrices[0]}
    if "" in inputs and "train" in inputs:
        raise UserError(f"{path} holds both {inputs['']!r} and {inputs['train']!r}. Keep one of them.")

    targets = (reading.target, *LABELS) if reading.target == "label" else (reading.target,)
    parts = []
    used = set()
    for split, name in inputs.items():
        x = _inputs(_get(path, arrays, name), f"{path}, array {name!r}", like, log)
        part_role, labels, label_name = SPLITS[split], None, None
        id_name = _find(names, (reading.id,) if reading.id else ("ids", "id"), split)
        if role != "new" and "unlabeled" not in (role, part_role):
            # `target: y_train` names the labels of the other splits too.
            stems = tuple(re.sub("^train_|_train$", "", target) for target in targets)
            label_name = _find(names, stems, split)
            if label_name is None and part_role == "dataset":
                label_name = _find(names, targets, "")
            # Inputs that are alone in their file are yet to be labeled.
            if label_name is None and (len(names) > 1 + bool(id_name) or role != "dataset"):
                raise UserError(
                    f"{path}: no array holds the labels of {name!r}; it has {quoted(names)}."
                    f"{suggestion(reading.target, names)} Name that array in `target` (now "
                    f"{reading.target!r}), save the labels of a lone dense or sparse matrix beside it as "
                    f"{path.stem}_labels.npy, or give it as `unlabeled`."
                )
        if label_name:
            labels = _labels(_names(path, arrays, label_name), len(x), f"{path}, array {label_name!r}")
        ids = _names(path, arrays, id_name) if id_name else None
        if ids is not None and ids.shape != (len(x),):
            raise UserError(f"{path}: {id_name!r} has shape {ids.shape}, but {name!r} has {len(x):,} rows.")
        source = str(path) if len(inputs) == 1 else f"{path}[{name}]"
        parts.append(FileRows(source, part_role, x, labels, ids))
        used |= {name, label_name, id_name}
    if reading.id and role == "dataset" and all(part.ids is None for part in parts):
        raise UserError(f"{path}: `id` names {reading.id!r}, but the arrays are {quoted(names)}.")
    unused = [name for name in names if name not in used]
    log.notes.append(
        f"{path}: read {quoted(name for name in names if name in used)}"
        + (f"; did not use {quoted(unused)}." if unused else ".")
    )
    return parts


def _find(names: list[str], stems: tuple[str, ...], split: str) -> str | None:
    for stem in stems:
        spellings = (f"{stem}_{split}", f"{split}_{stem}", stem + split) if split else (stem,)
        matches = [name for name in names if name.lower() in map(str.lower, spellings)]
        if matches:
            return stem if stem in matches else matches[0]
    return None


def _get(path: Path, arrays: Mapping[str, Any], name: str) -> np.ndarray:
    with _undamaged(path, f"the array {name!r}"):
        array = np.asarray(arrays[name])
        if array.dtype.kind == "U":  # raises unless it is valid text
            array.astype(array.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
        return array


def _names(path: Path, arrays: Mapping[str, Any], name: str) -> np.ndarray:
    """An array of labels or IDs."""
    array = _get(path, arrays, name)
    if array.dtype == object and not all(isinstance(v, str | bytes | int | float | None) for v in array.flat):
        raise UserError(f"{path}: {name!r} holds more than numbers and text.")
    with _undamaged(path, f"the array {name!r}"):
        return array if array.dtype.kind in "biufSUO" else array.astype(str)


def _labels(labels: np.ndarray, rows: int, where: str) -> np.ndarray:
    if labels.shape in ((rows,), (rows, 1), (1, rows)):
        return labels.ravel().astype(labels.dtype.newbyteorder("="))
    is_table = labels.ndim == 2 and len(labels) == rows and labels.dtype.kind in "biuf"
    if is_table and np.isin(labels, (0, 1)).all() and labels.sum(axis=1).max() == 1:
        return np.where(labels.any(axis=1), labels.argmax(axis=1), np.nan)
    raise UserError(
        f"{where}: its shape is {labels.shape}, but {rows:,} rows need one label each, or one-hot rows. "
        "Check `target`."
    )


def _inputs(x: np.ndarray, where: str, like: Schema | None, log: Log) -> np.ndarray:
    """uint8 (rows, height, width, channels), or finite float32 (rows, features)."""
    if x.dtype.kind not in "biuf" or x.ndim == 0 or x.size == 0:
        raise UserError(f"{where}: expected rows of numbers, but found {x.dtype} of shape {x.shape}.")
    limits.ROWS.check(len(x), where)
    if like and like.kind == "images" and x.shape[1:] == (math.prod(like.shape),):
        x = x.reshape(len(x), *like.shape)
    elif like and x.shape in (like.shape, like.shape[:2]) and x.shape[1:] not in (like.shape, like.shape[:2]):
        x = x[None]  # a single row
    if not (like and like.kind == "vectors") and (images := _images(x)) is not None:
        return images
    if like and like.kind == "images" and x.ndim > 2:
        raise UserError(f"{where} does not hold 8-bit images, as the training data does. Save them as uint8.")
    if x.ndim > 2:
        log.notes.append(f"{where} does not hold 8-bit images, so each {x.shape[1:]} row is flattened.")
    flat = x.reshape(len(x), -1)
    with np.errstate(over="ignore"):
        vectors = flat.astype(np.float32, copy=False)
    finite = np.isfinite(vectors)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), flat.shape[1])
        raise UserError(
            f"{where}, row {row + 1}, column {column + 1}: {flat[row, column]} is not a finite 32-bit "
            "number. Replace it, or save the data as a table, which may have missing values."
        )
    return vectors


def _images(x: np.ndarray) -> np.ndarray | None:
    if x.ndim == 3:
        x = x[..., None]
    elif x.ndim == 4 and x.shape[3] > 4 and x.shape[1] <= 4:
        x = x.transpose(0, 2, 3, 1)
    if x.ndim != 4 or x.shape[3] > 4:
        return None
    if x.dtype == np.uint8:
        return x
    if min(x.shape[1:3]) < 8 or not 0 <= x.min() <= x.max() <= 255:
        return None
    # Pixels are often saved as floats, from 0 to 1 or to 255.
    scaled = x.astype(np.float32) * (255 if x.max() <= 1 else 1)
    pixels = np.rint(scaled).astype(np.uint8)
    scaled -= pixels
    return pixels if max(scaled.max(), -scaled.min()) < 1e-3 else None
