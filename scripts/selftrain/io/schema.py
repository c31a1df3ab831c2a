"""How the training data was read, so that any later data is read alike."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from selftrain.core.errors import UserError
from selftrain.io.formats import TABLES, ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from selftrain.io.columns.frames import Table
    from selftrain.io.parts import Log

Kind = Literal["table", "vectors", "images"]
_IN_WORDS = {"table": "a table", "vectors": "an array", "images": "images, in a folder or an array"}


@dataclass(frozen=True)
class Schema:
    kind: Kind
    shape: tuple[int, ...] = ()  # of one vector or image
    bits: int | None = None  # that grey images of more than eight use
    table: Table | None = None

    def apply(
        self, source: Path | pd.DataFrame | np.ndarray, options: ReadOptions, log: Log
    ) -> tuple[pd.DataFrame | np.ndarray, np.ndarray]:
        """The features of new rows, as `Dataset.x` holds those of the training data, and their IDs.

        A DataFrame is read as a file is. An array is taken as it is, with its columns in the training order.
        """
        import pandas as pd

        from selftrain.io.sources import checked_format, read_arrays_like
        from selftrain.io.tables.assembly import read_like
        from selftrain.io.tables.in_memory import open_frame

        if isinstance(source, np.ndarray):
            rows = pd.DataFrame(source, columns=self.table.names, copy=False) if self.table else source
            return rows, np.arange(1, len(source) + 1)
        is_table = not isinstance(source, Path) or checked_format(source, "DATA") in TABLES
        if is_table != (self.table is not None):
            raise UserError(f"{source}: the model was trained on {_IN_WORDS[self.kind]}, and takes the same.")
        if self.table is None:
            return read_arrays_like(Path(source), self, options, log)
        return read_like(
            source if isinstance(source, Path) else open_frame(source, "X"), self.table, options, log
        )
