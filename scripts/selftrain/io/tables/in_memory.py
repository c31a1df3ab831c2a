"""A DataFrame as an Arrow table, which is then read as a Parquet file is."""

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from selftrain.core.errors import UserError
from selftrain.io.formats import ReadOptions
from selftrain.io.tables.parquet import open_arrow
from selftrain.io.tables.sheet import Sheet


def arrow_table(frame: pd.DataFrame, source: str) -> pa.Table:
    """With the index, unless it only counts the rows. `source` is what messages call the frame."""
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise UserError(f"{source} has two columns named {repeated}. Rename one.")
    columns = {name: _storable(column) for name, column in frame.items()}
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    if not isinstance(frame.index, pd.RangeIndex):
        levels = [pd.Index(_storable(level.to_series()), name=level.name) for level in levels]
    stored = pd.DataFrame({name: column.array for name, column in columns.items()}, copy=False)
    try:
        return pa.Table.from_pandas(stored.set_index(levels), nthreads=1)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise UserError(f"{source} cannot be stored as a table: {error}.") from None


def open_frame(frame: pd.DataFrame, source: str, reading: ReadOptions | None = None) -> Sheet:
    return open_arrow(ds.dataset(arrow_table(frame, source)), len(frame), source, reading or ReadOptions())


def _storable(column: pd.Series) -> pd.Series:
    """Arrow has one type a column. As text, mixed values are read as a CSV's would be."""
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if column.dtype.kind != "O":
        return column
    try:
        kind = pa.array(column, from_pandas=True).type
    except (pa.ArrowException, OverflowError):
        return column.map(_text, na_action="ignore").astype("string")
    is_foreign = isinstance(getattr(kind, "value_type", kind), pa.BaseExtensionType)  # periods, intervals
    return column.astype("string") if is_foreign else column


def _text(cell: object) -> str:
    """An array in full, where `str` would cut it short."""
    return str(cell.tolist() if hasattr(cell, "tolist") else cell)
