"""Cells that each hold a vector, such as an embedding: as a list or an array, or written out as text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from selftrain.io.columns.column import Misfit
from selftrain.io.columns.spellings import NO_NUMBER

_WRAPPING = re.compile(r"np\.\w+\(|array\(|tensor\(|dtype=[\w.]+|[\[\](){},;|]")
_ENTRY = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|nan|\.\.\.")
_ENCLOSED = re.compile(r"\[.*\]|(array|tensor)?\(.*\)|\{.*\}", re.DOTALL)


def entry_names(name: str, width: int) -> list[str]:
    return [f"{name}_{entry}" for entry in range(width)]


def are_vectors(texts: Iterable[str]) -> bool:
    """Whether most texts are numbers in brackets, or else a row of four or more, mostly with decimals."""
    filled = [text.strip() for text in texts if text.strip().lower() not in NO_NUMBER]
    return sum(map(_is_vector, filled)) > 0.8 * len(filled)


def _is_vector(text: str) -> bool:
    entries = _WRAPPING.sub(" ", text).split()
    if len(entries) < 2 or not all(map(_ENTRY.fullmatch, entries[:50])):
        return False
    has_decimals = len(entries) >= 4 and 2 * sum("." in entry for entry in entries) > len(entries)
    return has_decimals or _ENCLOSED.fullmatch(text) is not None


def as_matrix(cells: Sequence[Any]) -> np.ndarray:
    """(rows, entries), with NaN in the rows of empty cells."""
    matrix = np.empty((len(cells), 0))
    for row, cell in enumerate(cells):
        try:
            vector = _entries(cell)
        except (TypeError, ValueError):
            is_cut = "..." in str(cell)
            raise Misfit(row, "was cut short when it was saved" if is_cut else "is not a vector") from None
        if len(vector) and not matrix.shape[1]:
            matrix = np.full((len(cells), len(vector)), np.nan)
        if len(vector) not in (0, matrix.shape[1]):
            raise Misfit(row, f"has {len(vector)} entries, but the first vector has {matrix.shape[1]}")
        matrix[row, : len(vector)] = vector
    return matrix


def _entries(cell: Any) -> np.ndarray:
    if isinstance(cell, str):
        return np.array([] if cell.strip().lower() in NO_NUMBER else _WRAPPING.sub(" ", cell).split(), float)
    return np.asarray(cell, float).ravel() if hasattr(cell, "__len__") else np.empty(0)
