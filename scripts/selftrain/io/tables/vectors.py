"""Spreads a column of vectors into one column for each entry."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.columns.column import Misfit
from selftrain.io.columns.spellings import matched
from selftrain.io.columns.vectors import as_matrix, entry_names
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log
from selftrain.io.tables.sheet import Sheet

_WAY_OUT = "Mend it, or add the column to `ignore`."


def spread(sheet: Sheet, reading: ReadOptions, log: Log) -> Sheet:
    """A column that a setting names stays as it is."""
    settings = [reading.target, reading.id, reading.groups, *reading.ignore, *dict(reading.types)]
    named = matched([name for name in settings if name], sheet.names).values()
    vectors = [name for name in sheet.vectors if name not in named]
    if not vectors:
        return sheet

    @lru_cache(maxsize=1)
    def matrix_of(name: str) -> np.ndarray:
        return _matrix(sheet, name)

    origins: dict[str, tuple[str, int]] = {}
    names = []
    for name in sheet.names:
        if name not in vectors:
            names.append(name)
            continue
        entries = entry_names(name, matrix_of(name).shape[1])
        if taken := set(entries) & set(sheet.names):
            raise UserError(
                f"{sheet.source}: an entry of {name!r} would be named {min(taken)!r}, as a column is."
            )
        origins |= {entry: (name, place) for place, entry in enumerate(entries)}
        names += entries
        log.notes.append(f"{sheet.source}: the lists in {name!r} are read as {len(entries)} columns.")
    limits.COLUMNS.check(len(names), sheet.source)
    limits.CELLS.check(sheet.rows * len(names), sheet.source)

    def columns(wanted: list[str]) -> Iterator[pa.Array]:
        others = sheet.columns([name for name in wanted if name not in origins])
        for name in wanted:
            if name in origins:
                stored, place = origins[name]
                yield pa.array(matrix_of(stored)[:, place], from_pandas=True)
            else:
                yield next(others)

    return replace(sheet, names=names, columns=columns, vectors=[])


def _matrix(sheet: Sheet, name: str) -> np.ndarray:
    (column,) = sheet.columns([name])
    if not pa.types.is_nested(column.type):
        try:
            return as_matrix(column.to_pylist())
        except Misfit as error:
            raise UserError(f"{sheet.at(error.row, name)}: the cell {error}. {_WAY_OUT}") from None
    lengths = np.asarray(pc.list_value_length(column).fill_null(0))
    width = lengths[(lengths > 0).argmax()]
    uneven = (lengths != width) & (lengths > 0)
    if uneven.any():
        raise UserError(
            f"{sheet.at(int(uneven.argmax()), name)}: the list has {lengths[uneven][0]} entries, but the "
            f"first has {width}. {_WAY_OUT}"
        )
    limits.CELLS.check(sheet.rows * width, sheet.source)
    values = pc.list_flatten(column).to_numpy(zero_copy_only=False)
    matrix = np.full((len(lengths), width), np.nan, np.result_type(values, np.float32))
    matrix[lengths > 0] = values.reshape(np.count_nonzero(lengths), width)
    return matrix
