"""Reads a DataFrame as the training table was read, allowing for what `pandas.read_csv` has done to it."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from selftrain.io.columns.cells import Cells
from selftrain.io.columns.column import Column, Misfit
from selftrain.io.columns.spellings import PANDAS_MISSING, by_position, matched
from selftrain.io.columns.vectors import as_matrix, entry_names

_UNLIKELY = 0.01
_AS_TEXT = "Read the file with dtype=str and keep_default_na=False."


@dataclass(frozen=True)
class Table:
    """The training table's schema."""

    names: list[str]  # of all the file's columns
    target: str
    id: str | None = None
    columns: list[Column] = field(default_factory=list)  # the features
    rows: int = 0  # none if the schema was not kept, and is pieced together from a model
    headed: bool = True
    delimiter: str = ","
    decimal: str | None = None
    encoding: str = "cp1252"  # of text that is not Unicode
    overhang: bool = False  # the rows end in a delimiter that the header lacks
    skipped: list[str] = field(default_factory=list)  # the cells of totals, units and comments
    target_kind: str | None = None  # as the user set it

    @classmethod
    def of(cls, record: dict[str, Any]) -> "Table":
        return replace(cls(**record), columns=[Column(**column) for column in record["columns"]])

    def cleaned(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The features, as float32 or as categories spelled as in training."""
        if not isinstance(frame, pd.DataFrame):
            raise ValueError(f"The model takes a pandas DataFrame, not {type(frame).__name__}.")
        given = self._named(frame)
        features = {}
        for column in self.columns:
            if column.name not in given:
                raise ValueError(f"The column {column.name!r} is missing; the rows have {list(frame)[:30]}.")
            try:
                features[column.name] = self._read(column, Cells(given[column.name]))
            except Misfit as error:
                cell = str(given[column.name].iloc[error.row])[:60]
                raise ValueError(f"Column {column.name!r}, row {error.row + 1}: {cell!r} {error}.") from None
        return pd.DataFrame(features, index=frame.index)

    def _named(self, frame: pd.DataFrame) -> dict[str, pd.Series]:
        names = [str(name) for name in frame]
        columns = [column for _, column in frame.items()]
        if columns and columns[-1].isna().all():
            if names[0] == "#":  # of numpy.savetxt's header
                names = [*names[1:], "#"]
            elif self.overhang and len(frame) >= self.rows:  # pandas has made the first column its index
                columns = [frame.index.to_series(), *columns[:-1]]
        for name, cells in list(zip(names, columns, strict=True)):
            if name not in self.names and f"{name}_0" in self.names and cells.dtype.kind == "O":
                entries = _spread(name, cells)
                names = [*names, *entries]
                columns = [*columns, *entries.values()]
        pairs = matched(self.names, names)
        if not pairs and (not self.headed or list(frame) == list(range(len(names)))):
            pairs = by_position(self.names, names, self.target)
        by_name = dict(zip(names, columns, strict=True))
        return {name: by_name[given] for name, given in pairs.items()}

    def _read(self, column: Column, cells: Cells) -> np.ndarray:
        if column.kind in ("number", "date"):
            _check_thousands(column, cells.typed[~np.isnan(cells.typed)])
            return column.narrowed(column.numbers(cells, [column.name, *self.skipped]))
        words = column.words(cells)
        nans = (cells.codes < 0) & np.isnan(cells.typed)
        if column.hidden and nans.any() and PANDAS_MISSING.isdisjoint(cells.tidied):
            words[nans] = _hidden(column, int(words.isna().sum()))
        if unknown := column.unknown(words):
            warnings.warn(unknown, stacklevel=2)
        return np.asarray(words, object)


@dataclass
class Cleaner:
    """`Table.cleaned`, as a function made of plain data."""

    record: dict[str, Any]

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        return Table.of(self.record).cleaned(frame)

    def __repr__(self) -> str:
        return "Cleaner()"


def _spread(name: str, cells: pd.Series) -> dict[str, pd.Series]:
    """A column of vectors, as one column for each entry."""
    try:
        matrix = as_matrix(cells.tolist())
    except Misfit as error:
        raise ValueError(f"Column {name!r}, row {error.row + 1}: the cell {error}.") from None
    return dict(zip(entry_names(name, matrix.shape[1]), map(pd.Series, matrix.T), strict=True))


def _check_thousands(column: Column, numbers: np.ndarray) -> None:
    """pandas takes 1.234 for little more than one, and 1.000 cannot be told from 1 afterwards."""
    if column.kind == "number" and column.dotted and (np.abs(numbers) < 1000).all():
        unlikely = len(numbers) > 1 and (1 - column.dotted) ** len(numbers) < _UNLIKELY
        if unlikely or (numbers % 1).any():
            raise ValueError(f"In the column {column.name!r}, thousands were read as decimals. {_AS_TEXT}")


def _hidden(column: Column, gaps: int) -> str | None:
    """What NaN stands for, in a frame from which pandas may have taken words such as None."""
    if len(column.hidden) == 1:
        return next(iter(column.hidden))
    missing = column.hidden.get("", 0)
    doubt = (
        f"In the column {column.name!r}, NaN may stand for any of {list(column.hidden)}, which the model "
        f"tells apart. {_AS_TEXT}"
    )
    if gaps > missing or (gaps > 2 and (missing / sum(column.hidden.values())) ** gaps < _UNLIKELY):
        raise ValueError(doubt)
    warnings.warn(doubt, stacklevel=2)
    return None
