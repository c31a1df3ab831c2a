"""Parquet files, read one column at a time."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from selftrain.core.errors import UserError
from selftrain.data.inputs import Reading
from selftrain.data.parts import Log
from selftrain.data.tables.sheet import Sheet, column_names


def open_parquet(path: Path, reading: Reading, log: Log) -> Sheet:
    """A column of equally long lists of numbers, such as embeddings, becomes one column for each entry."""

    def damaged(error: Exception) -> UserError:
        return UserError(f"{path}: the file is cut short, damaged or not Parquet ({error}).")

    try:
        schema, rows = pq.read_schema(path), pq.read_metadata(path).num_rows
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    if rows == 0 or not schema.names:
        raise UserError(f"{path}: the table has no rows.")

    @lru_cache(maxsize=1)
    def load(stored: str) -> pa.Array:
        try:
            with pq.ParquetFile(path) as file:
                column = file.read([stored], use_threads=False)[stored]
        except (pa.ArrowException, OSError) as error:
            raise damaged(error) from None
        is_coded = pa.types.is_dictionary(column.type)
        return (column.cast(column.type.value_type) if is_coded else column).combine_chunks()

    origins: dict[str, tuple[str, int | None]] = {}
    for name, field in zip(column_names(schema.names, str(path)), schema, strict=True):
        is_vector = field.type.num_fields == 1 and pa.types.is_floating(field.type.field(0).type)
        if not is_vector or pa.types.is_struct(field.type) or name in reading.ignore:
            origins[name] = field.name, None
            continue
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
