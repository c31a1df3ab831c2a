"""Joins the dataset, unlabeled and test tables into one frame of features."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from selftrain.core.errors import UserError
from selftrain.data.inputs import Reading, format_of
from selftrain.data.parts import Log, Part, Role, listed, suggestion
from selftrain.data.spellings import tidy
from selftrain.data.tables.columns import as_text, convert
from selftrain.data.tables.sheet import Sheet
from selftrain.data.tables.suspects import SURE_ID, is_ascending, is_free_text, is_identifier


def open_sheet(path: Path, reading: Reading, log: Log) -> Sheet:
    kind = format_of(path)
    if kind == "parquet":
        from selftrain.data.tables.parquet import open_parquet

        return open_parquet(path, reading, log)
    if kind == "xlsx":
        from selftrain.data.tables.workbook import open_workbook

        return open_workbook(path, reading, log)
    from selftrain.data.tables.delimited import open_text

    return open_text(path, reading, log)


def read_tables(paths: dict[Role, Path], reading: Reading, log: Log) -> tuple[pd.DataFrame, list[Part]]:
    """The features of all rows, and each file's labels and IDs. Columns are matched by name."""
    sheets = {role: open_sheet(path, reading, log) for role, path in paths.items()}
    main = sheets["dataset"]
    target = _named(main, reading.target, "target")
    id_name = _named(main, reading.id, "id") if reading.id is not None else None
    everywhere = list(dict.fromkeys(name for sheet in sheets.values() for name in sheet.names))
    ignored = {_named(main, name, "ignore", everywhere) for name in reading.ignore}
    if target == id_name or target in ignored:
        raise UserError(
            f"{main.source}: the column {target!r} is the `target`, so `id` and `ignore` cannot name it."
        )
    if "test" in sheets:
        _named(sheets["test"], target, "target", exact=True)
    if id_name is not None and "unlabeled" in sheets:
        _named(sheets["unlabeled"], id_name, "id", exact=True)

    wanted = [name for name in main.names if name not in ignored]
    streams = {role: sheet.columns([n for n in wanted if n in sheet.names]) for role, sheet in sheets.items()}
    features: dict[str, np.ndarray | pd.Categorical] = {}
    labels: dict[Role, np.ndarray] = {}
    ids: dict[Role, np.ndarray] = {}
    for name in wanted:
        cells = {role: next(streams[role]) for role, sheet in sheets.items() if name in sheet.names}
        if name == target:
            labels = {role: _strings(piece) for role, piece in cells.items()}
        elif name == id_name:
            ids = _ids(cells)
        elif (column := _feature(name, sheets, cells, reading, log)) is not None:
            features[name] = column.astype(np.float32) if isinstance(column, np.ndarray) else column
        elif id_name is None and not ids and _names_rows(cells["dataset"]):
            ids = _ids(cells)
            log.notes.append(f"Predictions are named by the column {name!r}; `id` chooses another.")

    for role, sheet in sheets.items():
        extra = [n for n in sheet.names if n not in {*main.names, *ignored} and not _is_incidental(n)]
        if extra:
            raise UserError(
                f"{sheet.source} (`{role}`) has columns that {main.source} lacks: {listed(extra)}."
                f"{suggestion(extra[0], main.names)} Rename them, or add them to `ignore`."
            )
    if not features:
        raise UserError(
            f"{main.source}: none of the columns {listed(main.names)} is left to learn from. "
            + " ".join(note for note in log.notes + log.cautions if "left out" in note)
        )
    parts = [
        Part(sheet.source, role, np.empty((sheet.rows, 0)), labels.get(role), ids.get(role), sheet.place)
        for role, sheet in sheets.items()
    ]
    pa.default_memory_pool().release_unused()
    return pd.DataFrame(features, copy=False), parts


def _feature(
    name: str, sheets: dict[Role, Sheet], cells: dict[Role, pa.Array], reading: Reading, log: Log
) -> np.ndarray | pd.Categorical | None:
    """The column over all files, or None if it is left out."""
    identifier = f"The column {name!r} looks like an ID, so it is left out of the features."
    # An ID may mix numbers and text, which would be refused in a feature.
    if SURE_ID.fullmatch(name) and _names_rows(cells["dataset"]):
        log.notes.append(identifier)
        return None
    column = convert(name, [(sheets[role], piece) for role, piece in cells.items()], reading.decimal, log)
    own = column[: sheets["dataset"].rows]
    if pd.isna(own).all():
        if not name.startswith("Unnamed: "):
            log.notes.append(f"The column {name!r} is empty, so it is left out.")
        return None
    if is_identifier(name, own):
        log.notes.append(identifier)
        return None
    if is_free_text(column):
        log.notes.append(
            f"The column {name!r} is text that hardly repeats, so it is left out as an ID or free text."
        )
        return None
    if is_ascending(own):
        log.cautions.append(
            f"The column {name!r} rises in every row. If it is an ID, name it in `id` or `ignore`."
        )
    for role, sheet in sheets.items():
        if role not in cells:
            unmatched = [other for other in sheet.names if other not in sheets["dataset"].names]
            raise UserError(
                f"{sheet.source} (`{role}`) lacks the column {name!r} of {sheets['dataset'].source}; it has "
                f"{listed(sheet.names)}.{suggestion(name, unmatched)} Add the column there, or to `ignore`."
            )
    return column


def _named(sheet: Sheet, name: str, setting: str, names: Sequence[str] = (), exact: bool = False) -> str:
    """The column that a setting names, in any letter case unless `exact`."""
    names = names or sheet.names
    if tidy(name) in names:
        return tidy(name)
    alike = [other for other in names if other.casefold() == tidy(name).casefold()]
    if len(alike) == 1 and not exact:
        return alike[0]
    numeric = sum(other.lstrip("-")[:1].isdigit() for other in names) > len(names) / 2
    raise UserError(
        f"{sheet.source}: `{setting}` is {name!r}, but there is no such column.{suggestion(name, names)} "
        f"The columns are {listed(names, 30)}."
        + (" These look like values: does the table lack a header row?" if numeric else "")
    )


def _is_incidental(name: str) -> bool:
    return name.startswith("Unnamed: ") or bool(SURE_ID.fullmatch(name))


def _names_rows(cells: pa.Array) -> bool:
    """Whether the values are distinct, and short enough to be IDs."""
    first = as_text(cells[:100]).drop_null().to_pylist()
    return all(len(text.split()) == 1 for text in first) and len(cells.unique()) == len(cells)


def _strings(cells: pa.Array) -> np.ndarray:
    return as_text(cells).fill_null("").to_numpy(zero_copy_only=False)


def _ids(cells: dict[Role, pa.Array]) -> dict[Role, np.ndarray]:
    return {
        role: np.array([text.strip() for text in _strings(piece)], object) for role, piece in cells.items()
    }
