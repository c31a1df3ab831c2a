"""How the training data was read, so that any later data is read alike."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from selftrain.core.errors import UserError
from selftrain.io.formats import TABLES, ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from selftrain.io.columns.frames import Table
    from selftrain.io.parts import Log

Kind = Literal["table", "vectors", "images"]
_IN_WORDS = {"table": "a table", "vectors": "an array", "images": "images, in a folder, a table or an array"}


class NewRows(NamedTuple):
    """As a `Dataset` has them."""

    x: pd.DataFrame | np.ndarray
    ids: np.ndarray
    files: np.ndarray | None = None


@dataclass(frozen=True)
class Schema:
    kind: Kind
    shape: tuple[int, ...] = ()  # of one vector or image
    bits: int | None = None  # that grey images of more than eight use
    table: Table | None = None

    def apply(self, source: Path | pd.DataFrame | np.ndarray, options: ReadOptions, log: Log) -> NewRows:
        """New rows, read as the training data was.

        A DataFrame is read as a file is. An array is taken as it is, with its columns in the training order.
        """
        import pandas as pd

        from selftrain.io.sources import checked_format, read_arrays_like
        from selftrain.io.tables.assembly import read_like
        from selftrain.io.tables.in_memory import open_frame

        if isinstance(source, np.ndarray):
            rows = pd.DataFrame(source, columns=self.table.names, copy=False) if self.table else source
            return NewRows(rows, np.arange(1, len(source) + 1))
        is_table = not isinstance(source, Path) or checked_format(source, "DATA") in TABLES
        if self.table is None and isinstance(source, Path):
            return read_arrays_like(source, self, options, log)
        if self.table is None or not is_table:
            raise self.misfit(source)
        sheet = source if isinstance(source, Path) else open_frame(source, "X")
        return NewRows(*read_like(sheet, self.table, options, log))

    def misfit(self, source: object) -> UserError:
        return UserError(f"{source}: the model was trained on {_IN_WORDS[self.kind]}, and takes the same.")
