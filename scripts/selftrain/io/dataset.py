"""A data set, as it was read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from selftrain.io.schema import Schema

UNLABELED = -1


@dataclass(frozen=True)
class Dataset:
    """All rows: those of `dataset`, then of `unlabeled`, then of `test`, each in its file's order.

    `x` depends on `kind`. "table": a DataFrame of float32 and categorical (text) columns, with NaN where a
    value is missing. "vectors": finite float32 (rows, features). "images": uint8 (rows, height, width,
    channels).
    """

    schema: Schema
    x: pd.DataFrame | np.ndarray
    y: np.ndarray  # (rows,) int32: a position in `classes`, or UNLABELED
    classes: list[int] | list[str]  # sorted
    spellings: list[str]  # of each class, as the dataset writes it
    is_test: np.ndarray  # (rows,) bool: from `test` or the format's own test set; all have labels
    ids: np.ndarray  # (rows,): the `id` column as typed, an image's relative path, or the row's number from 1
    notes: tuple[str, ...] = ()  # plain sentences on how the files were read
    warnings: tuple[str, ...] = ()  # what the user should check
    groups: np.ndarray | None = None  # (rows,) codes of the column `groups`; a row without one is alone
    groups_name: str | None = None  # of that column, where it was detected
    split_groups: np.ndarray | None = None  # codes of the rows that no split may part: groups and duplicates
    times: np.ndarray | None = None  # of the column `time`; NaN where it is missing
    picked: np.ndarray | None = None  # (rows,) bool: labeled at an export's request, and so no random sample
    request: str = ""  # the digest of that request
    files: np.ndarray | None = None  # (rows,) the paths of pictures, or None for those from an array
    embedded: dict[str, list[str]] = field(default_factory=dict)  # the columns that each text has become

    @classmethod
    def from_arrays(
        cls, x: pd.DataFrame | np.ndarray, y: np.ndarray, *, schema: Schema, classes: list
    ) -> Dataset:
        """Rows that are features already, with no test set. `y` holds positions in `classes`."""
        import numpy as np

        is_test = np.zeros(len(y), bool)
        ids = np.arange(len(y))
        return cls(schema, x, y, classes, spellings=list(map(str, classes)), is_test=is_test, ids=ids)

    @property
    def kind(self) -> str:
        return self.schema.kind

    @property
    def texts(self) -> list[str]:
        """The columns of free text."""
        columns = self.schema.table.columns if self.schema.table else []
        return [c.name for c in columns if c.kind == "text" and c.name not in self.embedded]
