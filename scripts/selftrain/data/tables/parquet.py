"""Parquet files and folders of their parts, read one column at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from selftrain.core.errors import UserError
from selftrain.core.messages import first_line
from selftrain.data import limits
from selftrain.data.inputs import Reading, parquet_parts
from selftrain.data.parts import Log, counted
from selftrain.data.tables.sheet import Sheet, column_names


def open_parquet(path: Path, reading: Reading, log: Log) -> Sheet:
    """A column of equally long lists of numbers, such as embeddings, becomes one column for each entry."""
    with _undamaged(path):
        data, rows = _dataset(path)
    if rows == 0 or not (schema := data.schema).names:
        raise UserError(f"{path}: the table has no rows.")
    if path.is_dir():
        log.notes.append(f"{path}: read {counted(len(data.files), 'Parquet part')}.")

    @lru_cache(maxsize=1)
    def load(stored: str) -> pa.Array:
        with _undamaged(path):
            column = data.to_table(columns=[stored], use_threads=False)[stored].combine_chunks()
            column.validate(full=True)
            if len(column) != rows:
                raise pa.ArrowInvalid(f"it has {len(column):,} of its {rows:,} rows")
        return column

    origins: dict[str, tuple[str, int | None]] = {}
    for name, field in zip(column_names(schema.names, str(path)), schema, strict=True):
        is_vector = field.type.num_fields == 1 and pa.types.is_floating(field.type.field(0).type)
        if not is_vector or pa.types.is_struct(field.type) or name in reading.ignore:
            origins[name] = field.name, None
            continue
        with _undamaged(path):
            width = len(pc.list_flatten(data.head(1, columns=[field.name], batch_size=1)[0]))
        limits.COLUMNS.check(len(origins) + width, path)
        limits.CELLS.check(rows * (len(origins) + width), path)
        lengths = np.asarray(pc.list_value_length(load(field.name)).fill_null(0))
        if (uneven := lengths != lengths[0]).any():
            raise UserError(
                f"{path}, row {uneven.argmax() + 1}, column {name!r}: the list has {lengths[uneven][0]} "
                f"entries, but the first has {lengths[0]}. Mend it, or add the column to `ignore`."
            )
        origins |= {f"{name}_{entry}": (field.name, entry) for entry in range(lengths[0])}
        log.notes.append(f"{path}: the lists in {name!r} are read as {lengths[0]} columns.")

    def columns(names: list[str]) -> Iterator[pa.Array]:
        for name in names:
            stored, entry = origins[name]
            column = load(stored) if entry is None else pc.list_element(load(stored), entry)
            if pa.types.is_nested(column.type) or "binary" in str(column.type):
                raise UserError(
                    f"{path}: the column {name!r} holds {column.type}, not numbers, text or dates. "
                    "Add it to `ignore`."
                )
            yield column

    decimal = None if reading.decimal == "auto" else reading.decimal
    return Sheet(str(path), list(origins), rows, columns, decimal=decimal)


def _dataset(path: Path) -> tuple[ds.Dataset, int]:
    """With its number of rows. A folder such as label=cat/ gives its parts a column."""

    def in_order(file: Path) -> list[str | int]:  # Dask's part.10 follows part.9
        return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"(\d+)", str(file)))]

    files = (
        [str(file) for file in sorted(parquet_parts(path), key=in_order)] if path.is_dir() else [str(path)]
    )
    schemas, rows, size = [], 0, 0
    for metadata in map(pq.read_metadata, files):
        schemas.append(metadata.schema.to_arrow_schema())
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            rows, size = rows + group.num_rows, size + group.total_byte_size
        for limit, used in (
            (limits.ROWS, rows),
            (limits.CELLS, rows * metadata.num_columns),
            (limits.BYTES, size),
        ):
            limit.check(used, path)
        column_names(schemas[-1].names, str(path))
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    # Text stays coded, as one long value may stand for many rows.
    coded = pa.dictionary(pa.int32(), pa.string())
    texts = [f.name for f in schema if "string" in str(f.type) and not pa.types.is_nested(f.type)]
    keys = [part.partition("=")[0] for part in Path(files[0]).relative_to(path).parts[:-1] if "=" in part]
    folders = pa.schema((key, pa.string()) for key in keys if key not in schema.names)
    fields = [field.with_type(coded) if field.name in texts else field for field in schema]
    options = {"partitioning": ds.partitioning(folders, flavor="hive"), "partition_base_dir": str(path)}
    form = ds.ParquetFileFormat(dictionary_columns=texts, pre_buffer=False)
    return ds.dataset(files, pa.schema([*fields, *folders]), form, **options), rows


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise UserError(
            f"{path}: the file is cut short, damaged or not Parquet ({first_line(error)})."
        ) from None
