"""What the reader of one format hands back, before labels are encoded and files are joined."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from selftrain.core import errors

if TYPE_CHECKING:
    from selftrain.io.tables.sheet import Sheet

Role = Literal["dataset", "unlabeled", "test", "new"]  # new rows are those that a model is applied to


def row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class FileRows:
    """Consecutive rows from one source."""

    source: str
    role: Role
    x: np.ndarray  # (rows, 0) for a table, whose columns are typed over all of its files together
    labels: np.ndarray | None = None  # (rows,) as stored; None where there are none
    ids: np.ndarray | None = None
    place: Callable[[int], str] = row_number
    files: np.ndarray | None = None  # (rows,) each picture's path or bytes
    groups: np.ndarray | None = None  # (rows,) as stored
    times: np.ndarray | None = None  # (rows,) numbers, or days since 1970
    left_out: dict[str, np.ndarray] = field(default_factory=dict)  # columns that may be groups, as stored
    sheet: Sheet | None = None  # the table that they come from


@dataclass
class Log:
    """The sentences that end up in `Dataset.notes` and `Dataset.warnings`."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def quoted(values: Iterable[object], most: int = 12) -> str:
    """'a', 'b', 'c' and 4 more."""
    shown = [repr(value) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def suggestion(name: str, names: Sequence[str]) -> str:
    """A question that offers the nearest of `names`, after a space, or nothing."""
    return errors.suggestion(name, {other: repr(other) for other in names})
