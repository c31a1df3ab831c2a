"""Reads a DataFrame's columns as a file's are read. `names` are what messages call them."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from selftrain.core.errors import UserError
from selftrain.data.columns.cells import Cells
from selftrain.data.columns.column import Column, Misfit
from selftrain.data.inputs import Reading
from selftrain.data.parts import Log
from selftrain.data.tables.inference import infer
from selftrain.data.tables.pieces import Piece
from selftrain.data.tables.sheet import Sheet
from selftrain.data.tables.suspects import is_free_text, is_prose


def inferred(frame: pd.DataFrame, names: Sequence[str]) -> list[Column]:
    """The columns to learn from. Words that never repeat are left out as IDs, unless nothing else is left."""
    sheet = Sheet("X", list(names), len(frame), lambda _: iter(()))
    columns: list[Column] = []
    ids: list[Column] = []
    for name, (key, series) in zip(names, frame.items(), strict=True):
        kind = "category" if isinstance(series.dtype, pd.CategoricalDtype) else None
        array = pa.array(series.astype("string") if series.dtype.kind == "O" else series, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        pieces = [Piece(sheet, name, array.cast(pa.string()) if series.dtype.kind == "O" else array)]
        column, values = infer(pieces, kind, Reading(), Log())
        if not kind and is_free_text(values):
            (columns if is_prose(values) else ids).append(Column(str(key), "text"))
        else:
            columns.append(replace(column, name=str(key)))
    return columns or ids


def read_as(columns: list[Column], frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    features: dict[str, np.ndarray | pd.Categorical] = {}
    for column in columns:
        series, name = frame[column.name], names[frame.columns.get_loc(column.name)]
        try:
            if column.kind in ("number", "date"):
                features[column.name] = column.narrowed(column.numbers(Cells(series)))
                continue
            features[column.name] = words = column.words(Cells(series))
        except Misfit as error:
            raise UserError(
                f"X, column {name!r}, row {error.row + 1}: {series.iloc[error.row]!r:.60} {error}."
            ) from None
        if unknown := replace(column, name=name).unknown(words):
            warnings.warn(unknown, stacklevel=2)
    return pd.DataFrame(features, copy=False)
