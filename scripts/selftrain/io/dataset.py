"""A data set, as it was read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from selftrain.io.schema import Schema

UNLABELED = -1
RANDOM, CHOSEN = 1, 2  # how a row of the labels file was drawn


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
    drawn: np.ndarray | None = None  # (rows,) int8: RANDOM or CHOSEN where the labels file has the label
    files: np.ndarray | None = None  # (rows,) each picture's path or bytes; None for one from an array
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

    def was_drawn(self, how: int) -> np.ndarray:
        """A mask of the rows that the labels file has as RANDOM, or as CHOSEN."""
        import numpy as np

        return np.zeros(len(self.y), bool) if self.drawn is None else self.drawn == how

    @property
    def is_labeled(self) -> np.ndarray:
        """A mask of the rows outside the test set that have a label."""
        return (self.y != UNLABELED) & ~self.is_test

    @property
    def is_own_label(self) -> np.ndarray:
        """A mask of the labeled rows whose label is in the data's own files."""
        return self.is_labeled & ~self.was_drawn(RANDOM) & ~self.was_drawn(CHOSEN)

    @property
    def scoring_rows(self) -> np.ndarray:
        """The rows that were drawn at random, if they are the test rows of every trial; else none.

        They are, once they are a quarter as many as the data's own labels, which then only train; unless they
        are most of the labels, and cannot be spared.
        """
        rows = self.was_drawn(RANDOM).nonzero()[0]
        are_test_rows = self.is_own_label.sum() / 4 <= len(rows) <= (self.y != UNLABELED).sum() / 2
        return rows if are_test_rows and not self.is_test.any() else rows[:0]

    def take(self, rows: np.ndarray) -> Dataset:
        """Only these rows, in this order."""
        import numpy as np

        by_row = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        if not isinstance(self.x, np.ndarray):
            x = self.x.iloc[rows].reset_index(drop=True)
            by_row["x"] = x.assign(**{name: x[name].cat.remove_unused_categories() for name in self.texts})
        return replace(self, **by_row)
