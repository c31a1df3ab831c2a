"""Reads the files that a `Reading` names into rows of one kind."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from selftrain.core.errors import UserError
from selftrain.data.inputs import TABLES, Reading, format_of
from selftrain.data.parts import Log, Part, Role

if TYPE_CHECKING:
    import pandas as pd


Kind = Literal["table", "vectors", "images"]


def read_parts(reading: Reading, log: Log) -> tuple[Kind, pd.DataFrame | np.ndarray, list[Part]]:
    """The features of all rows of `dataset`, `unlabeled` and `test`, and each source's labels as stored."""
    named: dict[Role, Path | str | None] = {
        "dataset": reading.dataset,
        "unlabeled": reading.unlabeled,
        "test": reading.test,
    }
    paths = {role: path for role, path in named.items() if isinstance(path, Path)}
    tabular = {role for role, path in paths.items() if checked_format(path, role) in TABLES}
    for role, path in paths.items():
        if (role in tabular) != ("dataset" in tabular):
            raise UserError(
                f"{path}: `{role}` and `dataset` ({reading.dataset}) must both be tables, or neither. "
                "Save them in the same format."
            )

    if tabular:
        from selftrain.data.tables.assembly import read_tables

        return "table", *read_tables(paths, reading, log)
    parts = _array_parts(paths, reading, log)
    x = _stacked(parts)
    return "vectors" if x.ndim == 2 else "images", x, parts


def checked_format(path: Path, role: Role) -> str:
    """The format of a path that exists, is not empty, and is of a kind that can be read."""
    if not path.exists():
        raise UserError(f"{path}: there is no such file or folder. Check `{role}`.")
    if path.is_file() and path.stat().st_size == 0:
        raise UserError(f"{path}: the file is empty. Check `{role}`.")
    kind = format_of(path)
    if kind == "archive":
        raise UserError(f"{path}: this is an archive. Unpack it, and set `{role}` to what it holds.")
    if kind is None:
        raise UserError(
            f"{path}: files ending in {path.suffix!r} cannot be read. Set `{role}` to a .csv, .tsv, "
            ".parquet, .xlsx, .npz, .npy or .pkl file, to IDX or CIFAR-10 files, or to a folder of images."
        )
    return kind


def _array_parts(paths: dict[Role, Path], reading: Reading, log: Log) -> list[Part]:
    if reading.ignore:
        log.cautions.append("`ignore` names columns of a table, so it has no effect on this data.")
    if "dataset" in paths:
        parts = _load(paths["dataset"], "dataset", reading, None, log)
    else:
        from sklearn.datasets import load_digits

        x, labels = load_digits(return_X_y=True)
        parts = [Part("digits", "dataset", x.astype(np.float32), labels)]
    if all(part.role == "test" for part in parts):
        parts = [replace(part, role="dataset") for part in parts]
    shape = parts[0].x.shape[1:]

    if "unlabeled" in paths:
        found = _load(paths["unlabeled"], "unlabeled", reading, shape, log)
        found = [part for part in found if part.role != "test"] or found
        parts += [replace(part, role="unlabeled") for part in found]
    if "test" in paths:
        if any(part.role == "test" for part in parts):
            log.notes.append(f"`test` is set, so the test set inside {reading.dataset} is not used.")
        found = _load(paths["test"], "test", reading, shape, log)
        found = [part for part in found if part.role == "test"] or found
        parts = [part for part in parts if part.role != "test"]
        parts += [replace(part, role="test") for part in found]
    return sorted(parts, key=lambda part: ("dataset", "unlabeled", "test").index(part.role))


def _load(path: Path, role: Role, reading: Reading, shape: tuple[int, ...] | None, log: Log) -> list[Part]:
    kind = format_of(path)
    if kind == "images":
        from selftrain.data.images import read_folder

        return read_folder(path, shape, log)
    if kind == "idx":
        from selftrain.data.idx import read_idx

        return read_idx(path)
    if kind == "cifar":
        from selftrain.data.cifar import read_cifar

        return read_cifar(path, log)
    from selftrain.data.arrays import read_arrays

    return read_arrays(path, role, reading, log)


def _stacked(parts: list[Part]) -> np.ndarray:
    def holds(part: Part) -> str:
        size = " × ".join(map(str, part.x.shape[1:]))
        return f"rows of {size} numbers" if part.x.ndim == 2 else f"images of {size}"

    for part in parts:
        if part.x.shape[1:] != parts[0].x.shape[1:]:
            raise UserError(
                f"{part.source} holds {holds(part)}, but {parts[0].source} holds {holds(parts[0])}. "
                f"The `{part.role}` rows must have the same shape as the others."
            )
    if len(parts) == 1:
        return np.require(parts[0].x, requirements=["C", "W"])
    x = np.empty((sum(len(part.x) for part in parts), *parts[0].x.shape[1:]), parts[0].x.dtype)
    return np.concatenate([part.x for part in parts], out=x)
