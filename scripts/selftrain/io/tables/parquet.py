"""Parquet files and folders of their parts, read one column at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from selftrain.core.errors import UserError, first_line
from selftrain.core.text import counted
from selftrain.io import limits
from selftrain.io.columns.frames import Table
from selftrain.io.columns.spellings import matched
from selftrain.io.columns.vectors import are_vectors
from selftrain.io.formats import ReadOptions, parquet_parts
from selftrain.io.label_words import only_label
from selftrain.io.parts import Log
from selftrain.io.tables.sheet import Sheet, column_names

SAMPLE = 100  # rows, which show whether a column of text holds vectors


def open_parquet(path: Path, reading: ReadOptions, log: Log, like: Table | None) -> Sheet:
    with _undamaged(path):
        data, rows = _dataset(path)
    if path.is_dir():
        log.notes.append(f"{path}: read {counted(len(data.files), 'Parquet part')}.")
    return replace(open_arrow(data, rows, str(path), reading), class_names=_class_names(data.schema))


def _class_names(schema: pa.Schema) -> dict[str, dict[str, str]]:
    """Hugging Face stores a class as its position in a list of names, and no label as −1."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: {str(code): name for code, name in enumerate(["", *feature["names"]], -1)}
            for column, feature in features.items()
            if "names" in feature
        }
    return {}


def open_arrow(data: ds.Dataset, rows: int, source: str, reading: ReadOptions) -> Sheet:
    """Of files, or of a table in memory."""
    if rows == 0 or not data.schema.names:
        raise UserError(f"{source}: the table has no rows.")
    fields = dict(zip(column_names(data.schema.names, source), data.schema, strict=True))
    pictures = [name for name, field in fields.items() if _holds_files(field.type)]
    targets = matched([reading.target], list(fields)).values()
    lists_labels = [name for name in targets if _holds_plain_lists(fields[name].type)]

    def columns(names: list[str]) -> Iterator[pa.Array]:
        for name in names:
            field = fields[name]
            if name in nested:
                raise UserError(
                    f"{source}: the column {name!r} holds {field.type}, not numbers, text or dates. "
                    "Add it to `ignore`."
                )
            with _undamaged(source):
                column = data.to_table(columns=[field.name], use_threads=False)[field.name].combine_chunks()
                column.validate(full=True)
                if len(column) != rows:
                    raise pa.ArrowInvalid(f"it has {len(column):,} of its {rows:,} rows")
            if name in lists_labels:
                cells = enumerate(column.to_pylist(), 1)
                column = pa.array([only_label(cell or [], f"{source}, row {row}") for row, cell in cells])
            yield column

    with _undamaged(source):
        vectors = [name for name, field in fields.items() if _holds_vectors(data, field)]
        from_pandas = data.schema.pandas_metadata or {}
    readable = {*vectors, *pictures, *lists_labels}
    nested = [
        name for name, field in fields.items() if pa.types.is_nested(field.type) and name not in readable
    ]
    coded = {c["field_name"] for c in from_pandas.get("columns", ()) if c["pandas_type"] == "categorical"}
    return Sheet(
        source,
        list(fields),
        rows,
        columns,
        decimal=None if reading.decimal == "auto" else reading.decimal,
        pictures=pictures,
        nested=nested,
        vectors=vectors,
        index=[name for name, field in fields.items() if field.name in from_pandas.get("index_columns", ())],
        categorical=[name for name, field in fields.items() if field.name in coded],
    )


def _holds_plain_lists(kind: pa.DataType) -> bool:
    return (pa.types.is_list(kind) or pa.types.is_large_list(kind)) and not pa.types.is_nested(
        kind.value_type
    )


def _holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return {field.name for field in kind} == {"bytes", "path"}
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _holds_vectors(data: ds.Dataset, field: pa.Field) -> bool:
    if pa.types.is_nested(field.type):
        entry = getattr(field.type, "value_type", pa.null())
        return pa.types.is_floating(entry) or pa.types.is_integer(entry)
    if "string" not in str(field.type):
        return False
    first = data.head(SAMPLE, columns=[field.name], batch_size=SAMPLE, use_threads=False)[0]
    return are_vectors(filter(None, first.to_pylist()))


def _dataset(path: Path) -> tuple[ds.Dataset, int]:
    """With its number of rows. A folder such as label=cat/ gives its parts a column."""

    def in_order(file: Path) -> list[str | int]:  # Dask's part.10 follows part.9
        return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"(\d+)", str(file)))]

    if path.is_dir():
        files = [str(file) for file in sorted(parquet_parts(path), key=in_order)]
    else:
        files = [str(path)]
    schemas = []
    rows = 0
    size = 0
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
    return ds.dataset(files, pa.schema([*fields, *folders], schema.metadata), form, **options), rows


@contextmanager
def _undamaged(path: Path | str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise UserError(
            f"{path}: the file is cut short, damaged or not Parquet ({first_line(error)})."
        ) from None
