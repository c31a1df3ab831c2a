"""Reads the files that a `ReadOptions` names into rows of one kind."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io.formats import TABLES, ReadOptions, format_of
from selftrain.io.images.folder import read_folder
from selftrain.io.images.listed import picture_column, read_listed
from selftrain.io.parts import FileRows, Log, Role
from selftrain.io.schema import NewRows, Schema
from selftrain.io.tables import text_folder
from selftrain.io.tables.assembly import read_tables
from selftrain.io.tables.opening import open_sheet
from selftrain.io.tables.sheet import Sheet


@contextmanager
def within_memory(source: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise UserError(
            f"{source}: the data does not fit in memory. Give a random sample of its rows, or more memory."
        ) from None


def read_parts(reading: ReadOptions, log: Log) -> tuple[Schema, pd.DataFrame | np.ndarray, list[FileRows]]:
    """The features of all rows of `dataset`, `unlabeled` and `test`, and each source's labels as stored."""
    if not isinstance(reading.dataset, Path | str):
        return _table_parts({"dataset": reading.dataset}, reading, log)
    named: dict[Role, Path | str | None] = {
        "dataset": reading.dataset,
        "unlabeled": reading.unlabeled,
        "test": reading.test,
    }
    paths = {role: path for role, path in named.items() if isinstance(path, Path)}
    formats = {role: checked_format(path, role) for role, path in paths.items()}
    tables: dict[Role, Path | Sheet] = dict(paths)
    if formats.get("dataset") == "texts":
        for role, sheet in text_folder.open_splits(paths["dataset"], reading, log).items():
            if role == "dataset" or role not in paths:
                tables[role] = sheet
        types = ((text_folder.TEXT, "text"), *reading.types)
        reading = replace(reading, id=reading.id or text_folder.ID, types=types)
    elif formats.get("dataset") in TABLES:
        tables["dataset"] = open_sheet(paths["dataset"], reading, log)
    main = tables.get("dataset")
    if not isinstance(main, Sheet):
        parts, schema = _own_arrays(paths.get("dataset"), reading, log)
    elif column := picture_column(main, paths["dataset"], reading):
        parts, schema = read_listed(main, column, paths["dataset"], "dataset", reading, None, log)
    elif others := [role for role, kind in formats.items() if kind not in TABLES]:
        raise _not_alike(paths[others[0]], others[0], reading)
    else:
        return _table_parts(tables, reading, log)
    parts = _with_other_files(parts, schema, paths, reading, log)
    return schema, _stacked(parts, schema, parts[0].source), parts


def _not_alike(path: Path, role: Role, reading: ReadOptions) -> UserError:
    return UserError(
        f"{path}: `{role}` and `dataset` ({reading.dataset}) must both be tables, or neither. "
        "Save them in the same format."
    )


def _table_parts(
    tables: Mapping[Role, Path | Sheet], reading: ReadOptions, log: Log
) -> tuple[Schema, pd.DataFrame, list[FileRows]]:
    x, parts, table = read_tables(tables, reading, log)
    return Schema("table", table=table), x, parts


def read_arrays_like(path: Path, schema: Schema, reading: ReadOptions, log: Log) -> NewRows:
    """All rows of a file or folder of arrays or images, in the shape of `schema`."""
    parts = _load(path, "new", reading, schema, log)[0]
    x = _stacked(parts, schema, "the training data")
    return NewRows(x, row_ids(parts, named=len(parts) > 1), picture_files(parts))


def picture_files(parts: list[FileRows]) -> np.ndarray | None:
    if all(part.files is None for part in parts):
        return None
    return np.concatenate(
        [np.full(len(part.x), None) if part.files is None else part.files for part in parts]
    )


def row_ids(parts: list[FileRows], *, named: bool) -> np.ndarray:
    """Row numbers start again in each source, so where sources mix they must be `named`."""
    ids = []
    for part in parts:
        numbers = np.arange(1, len(part.x) + 1)
        if part.ids is not None:
            ids.append(part.ids)
        elif named:
            name = Path(part.source).name
            ids.append(np.array([f"{name}:{number}" for number in numbers], dtype=object))
        else:
            ids.append(numbers)
    if any(piece.dtype.kind not in "iu" for piece in ids):
        ids = [piece if piece.dtype == object else piece.astype(str).astype(object) for piece in ids]
    return np.concatenate(ids)


def checked_format(path: Path, role: str) -> str:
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
            f"{path}: files ending in {path.suffix!r} cannot be read. Set `{role}` to a .csv, .tsv, .txt, "
            ".data, .parquet, .xlsx, .json, .jsonl, .arff, .dta, .libsvm, .npz, .npy or .pkl file, to IDX or "
            "CIFAR-10 files, or to a folder of images or texts."
        )
    return kind


def _own_arrays(path: Path | None, reading: ReadOptions, log: Log) -> tuple[list[FileRows], Schema]:
    """Those of a `dataset` that is no table. Without a path it is `digits`."""
    if reading.groups or reading.time:
        raise UserError(
            f"{reading.dataset}: `groups` and `time` name columns, and this is no table. Remove them."
        )
    if reading.ignore:
        log.warnings.append("`ignore` names columns of a table, so it has no effect on this data.")
    if path:
        return _load(path, "dataset", reading, None, log)
    from sklearn.datasets import load_digits

    x, labels = load_digits(return_X_y=True)
    return [FileRows("digits", "dataset", x.astype(np.float32), labels)], Schema("vectors", x.shape[1:])


def _with_other_files(
    parts: list[FileRows], schema: Schema, paths: dict[Role, Path], reading: ReadOptions, log: Log
) -> list[FileRows]:
    """The dataset's arrays or images, and after them those of `unlabeled` and `test`."""
    if all(part.role == "test" for part in parts):
        parts = [replace(part, role="dataset") for part in parts]

    if "unlabeled" in paths:
        given = _load(paths["unlabeled"], "unlabeled", reading, schema, log)[0]
        pool = [part for part in given if part.role != "test"] or given
        parts += [replace(part, role="unlabeled") for part in pool]
        _count_unused(given, pool, "the test set inside `unlabeled`", log)
    if "test" in paths:
        given = _load(paths["test"], "test", reading, schema, log)[0]
        tests = [part for part in given if part.role == "test"] or given
        _count_unused(given, tests, "what `test` holds beside its test set", log)
        kept = [part for part in parts if part.role != "test"]
        _count_unused(parts, kept, f"the test set inside {reading.dataset}, as `test` is set", log)
        parts = kept + [replace(part, role="test") for part in tests]
    return sorted(parts, key=lambda part: ("dataset", "unlabeled", "test").index(part.role))


def _count_unused(parts: list[FileRows], used: list[FileRows], what: str, log: Log) -> None:
    if rows := sum(len(part.x) for part in parts) - sum(len(part.x) for part in used):
        log.warnings.append(f"Left out {counted(rows, 'row')}: {what}.")


def _load(
    path: Path, role: Role, reading: ReadOptions, like: Schema | None, log: Log
) -> tuple[list[FileRows], Schema]:
    kind = format_of(path)
    if kind == "images":
        return read_folder(path, role, reading, like, log)
    if kind in TABLES:
        sheet = open_sheet(path, reading, log)
        if column := picture_column(sheet, path, reading):
            return read_listed(sheet, column, path, role, reading, like, log)
        raise like.misfit(path) if like and role == "new" else _not_alike(path, role, reading)
    if kind == "idx":
        from selftrain.io.arrays.idx import read_idx

        parts = read_idx(path)
    elif kind == "cifar":
        from selftrain.io.arrays.cifar import read_cifar

        parts = read_cifar(path, log)
    else:
        from selftrain.io.arrays.named import read_arrays

        parts = read_arrays(path, role, reading, like, log)
    shape = parts[0].x.shape[1:]
    return parts, Schema("vectors" if len(shape) == 1 else "images", shape)


def _stacked(parts: list[FileRows], schema: Schema, model: str) -> np.ndarray:
    """`model` names the data that has the schema."""

    def holds(shape: tuple[int, ...]) -> str:
        size = " × ".join(map(str, shape))
        return f"rows of {size} numbers" if len(shape) == 1 else f"images of {size}"

    for part in parts:
        if part.x.shape[1:] != schema.shape:
            raise UserError(
                f"{part.source} holds {holds(part.x.shape[1:])}, but {model} holds {holds(schema.shape)}. "
                f"The {part.role} rows must have the same shape."
            )
    if len(parts) == 1:
        return np.require(parts[0].x, requirements=["C", "W"])
    x = np.empty((sum(len(part.x) for part in parts), *parts[0].x.shape[1:]), parts[0].x.dtype)
    return np.concatenate([part.x for part in parts], out=x)
