"""A row's key: a digest of what it holds, by which its label finds it wherever it has moved.

Label files store keys, so nothing here may change without a new format.
"""

import hashlib
from pathlib import Path

import numpy as np

from selftrain.core.files import file_digest
from selftrain.io.columns.spellings import NO_NUMBER, as_number, matched
from selftrain.io.dataset import Dataset
from selftrain.io.parts import FileRows
from selftrain.io.tables.pieces import Piece
from selftrain.io.tables.sheet import Sheet


def key_columns(data: Dataset, parts: list[FileRows], recorded: list[str]) -> list[str]:
    """The `recorded` ones while the table has them all, whatever is now ignored; else its features."""
    if data.schema.table is None:
        return []
    sheets = [part.sheet for part in parts if part.sheet and part.role != "test"]
    if recorded and all(len(matched(recorded, sheet.names)) == len(recorded) for sheet in sheets):
        return recorded
    return sorted(column.name for column in data.schema.table.columns)


def row_keys(data: Dataset, parts: list[FileRows], columns: list[str]) -> np.ndarray:
    """Of the rows outside the test set, which come first. The letter keeps a spreadsheet from altering it."""
    if columns:
        sheets = [part.sheet for part in parts if part.sheet and part.role != "test"]
        numbers = np.concatenate([_of_table(sheet, columns) for sheet in sheets]).tolist()
    else:
        numbers = [_of_array(data, row) for row in np.flatnonzero(~data.is_test).tolist()]
    return np.array([f"k{number:016x}" for number in numbers], object)


def _of_array(data: Dataset, row: int) -> int:
    """A picture counts by its file, since its pixels are scaled to suit the others."""
    file = None if data.files is None else data.files[row]
    if isinstance(file, Path):
        return int(file_digest(file)[:16], 16)
    return _digest(file or data.x[row].tobytes())


def _of_table(sheet: Sheet, columns: list[str]) -> np.ndarray:
    keys = np.zeros(sheet.rows, np.uint64)
    pairs = matched(columns, sheet.names)
    names = [pairs[name] for name in columns]
    for name, array in zip(names, sheet.columns(names), strict=True):
        cells = Piece(sheet, name, array).cells
        texts = ["" if text.casefold() in NO_NUMBER else text.casefold() for text in cells.tidied]
        numbers = cells.by_row(np.array([as_number(text) for text in texts], float), np.nan)
        numbers = np.where(cells.codes < 0, cells.typed, numbers)
        digests = np.array([_digest(text.encode(errors="replace")) for text in texts], np.uint64)
        keys = _mixed(keys ^ np.where(np.isnan(numbers), cells.by_row(digests, _digest(b"")), _bits(numbers)))
    return keys


def _bits(numbers: np.ndarray) -> np.ndarray:
    """Fractions count to seven digits, since programs round the last of seventeen when they save."""
    with np.errstate(over="ignore"):
        rounded = np.where(numbers == np.round(numbers), numbers, numbers.astype(np.float32))
    return (rounded + 0.0).view(np.uint64)


def _mixed(keys: np.ndarray) -> np.ndarray:
    """A step of SplitMix64."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def _digest(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])
