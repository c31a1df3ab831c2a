"""Joins the dataset, unlabeled and test tables into one frame of features, and reads later tables alike."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io.columns.column import Column
from selftrain.io.columns.frames import Table
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import FileRows, Log, Role, quoted, suggestion
from selftrain.io.tables.inference import in_file, infer
from selftrain.io.tables.layout import SPARSE
from selftrain.io.tables.opening import open_sheet
from selftrain.io.tables.pieces import Piece
from selftrain.io.tables.roles import as_names, cells_of, column_named, pieces_of, target_of, times_in
from selftrain.io.tables.sheet import Sheet
from selftrain.io.tables.suspects import (
    GROUP_NAME,
    LIKELY_ID,
    RESET_INDEX,
    SURE_ID,
    is_ascending,
    is_free_text,
    is_identifier,
    is_prose,
)

Values: TypeAlias = np.ndarray | pd.Categorical
NUMBER_OR_DATE = "number or date"  # the kind of a column whose schema was not kept
LABEL_STUDIO = {"annotation_id", "annotator", "created_at", "updated_at", "lead_time"}


def read_tables(
    paths: Mapping[Role, Path | Sheet], reading: ReadOptions, log: Log
) -> tuple[pd.DataFrame, list[FileRows], Table]:
    """The features of all rows, each file's labels and IDs, and the schema under which all were read."""
    main = open_sheet(paths["dataset"], reading, log)
    target = target_of(main, reading.target, log)
    table = Table(main.names, target, None, [], main.rows, main.headed, main.delimiter, main.decimal)
    table = replace(table, overhang=main.overhang, skipped=main.skipped)
    if not main.encoding.startswith("utf"):
        table = replace(table, encoding=main.encoding)
    sheets = {
        role: main if role == "dataset" else open_sheet(p, reading, log, table) for role, p in paths.items()
    }
    id_name = column_named(main, reading.id, "id") if reading.id is not None else None
    everywhere = list(dict.fromkeys(name for sheet in sheets.values() for name in sheet.names))
    ignored = {column_named(main, name, "ignore", everywhere) for name in reading.ignore}
    kinds = {column_named(main, name, "types"): kind for name, kind in reading.types}
    if target == id_name or target in ignored:
        raise UserError(
            f"{main.source}: the column {target!r} is the `target`, so `id` and `ignore` cannot name it."
        )
    groups_name, time_name = (
        name and column_named(main, name, setting)
        for setting, name in (("groups", reading.groups), ("time", reading.time))
    )
    if target in (groups_name, time_name):
        raise UserError(
            f"{main.source}: the column {target!r} is the `target`, so `groups` and `time` cannot name it."
        )
    groups = {
        role: cells_of(sheet, groups_name) for role, sheet in sheets.items() if groups_name in sheet.names
    }
    times = times_in(sheets, time_name, kinds, reading, log)
    ignored |= {
        name
        for name in (groups_name, time_name)
        if name and name not in (id_name, *kinds.keys() - {groups_name})
    }
    if {"annotation_id", "lead_time"} <= set(main.names):
        ignored |= LABEL_STUDIO - {target, id_name, *kinds}
        log.notes.append("Label Studio's columns on who labeled a row, and when, are left out.")
    if "test" in sheets:
        column_named(sheets["test"], target, "target")
    if id_name is not None and "unlabeled" in sheets:
        column_named(sheets["unlabeled"], id_name, "id")

    features: dict[str, Values] = {}
    labels: dict[Role, np.ndarray] = {}
    ids: dict[Role, np.ndarray] = {}
    left_out: dict[str, np.ndarray] = {}
    spilled = np.zeros(main.rows, bool)
    names = dict.fromkeys([*main.names, target])  # only the test rows may have labels so far
    for name, pieces in pieces_of(sheets, [name for name in names if name not in ignored]):
        may_name_rows = id_name is None and name not in kinds
        if name == target:
            labels = {role: piece.as_stored() for role, piece in pieces.items()}
        elif name not in (*kinds, id_name) and (rows := _spilled(pieces["dataset"])) is not None:
            spilled |= rows
        elif name != id_name and (
            read := _feature([*pieces.values()], kinds.get(name), may_name_rows, reading, log)
        ):
            _check_present(name, sheets, pieces)
            table.columns.append(read[0])
            features[name] = read[1]
        else:
            left_out |= _repeating(pieces["dataset"])
            if name == id_name or (may_name_rows and _names_rows(pieces["dataset"])):
                id_name = name
                ids = {role: as_names(piece) for role, piece in pieces.items()}
                if may_name_rows:
                    log.notes.append(f"Predictions are named by the column {name!r}; `id` chooses another.")
    # Leaving out a patient's number does not make the patient's rows unlike each other.
    for name in sorted(ignored & set(main.names) - {groups_name, time_name}):
        if GROUP_NAME.fullmatch(name):
            with suppress(UserError):
                left_out |= _repeating(Piece(main, name, next(main.columns([name]))))

    if spilled.any():
        log.warnings.append(
            f"{main.source}: {counted(spilled.sum(), 'row')}, from {main.place(int(spilled.argmax()))} on, "
            "spilled into columns without a name, perhaps at a delimiter outside quotes. Those cells are "
            "left out."
        )
    for role, sheet in sheets.items():
        known = {*main.names, target, *ignored, *sheet.index}
        if extra := [n for n in sheet.names if n not in known and not _is_incidental(n)]:
            raise UserError(
                f"{sheet.source} (`{role}`) has columns that {main.source} lacks: {quoted(extra)}."
                f"{suggestion(extra[0], main.names)} Rename them, or add them to `ignore`."
            )
    if not features:
        raise UserError(
            f"{main.source}: none of the columns {quoted(main.names)} is left to learn from. "
            + " ".join(note for note in log.notes + log.warnings if "left out" in note)
        )
    parts = [
        FileRows(
            sheet.source,
            role,
            np.empty((sheet.rows, 0)),
            labels.get(role),
            ids.get(role),
            sheet.place,
            groups=groups.get(role),
            times=times.get(role),
            left_out=left_out if role == "dataset" else {},
            sheet=sheet,
        )
        for role, sheet in sheets.items()
    ]
    pa.default_memory_pool().release_unused()
    return (
        pd.DataFrame(features, copy=False),
        parts,
        replace(table, id=id_name, target_kind=kinds.get(target)),
    )


def read_like(
    path: Path | Sheet, table: Table, reading: ReadOptions, log: Log
) -> tuple[pd.DataFrame, np.ndarray]:
    """The features of a table under an earlier one's schema, and the IDs of its rows."""
    sheet = open_sheet(path, reading, log, table)
    columns = {column.name: column for column in table.columns}
    if lacking := sorted(columns.keys() - set(sheet.names)):
        raise UserError(
            f"{path} lacks the column {quoted(lacking)}, which the model needs; it has {quoted(sheet.names)}."
            f"{suggestion(lacking[0], [name for name in sheet.names if name not in columns])}"
        )
    features = {}
    ids = np.arange(1, sheet.rows + 1)
    for name, array in zip(columns, sheet.columns(list(columns)), strict=True):
        column = in_file(columns[name], sheet, table.delimiter, table.decimal)
        piece = Piece(sheet, name, array)
        if column.kind == NUMBER_OR_DATE:
            column = replace(column, kind="date" if piece.is_dated() else "number")
        features[name] = values = _narrowed(column, piece.values(column, reading, log))
        if not isinstance(values, np.ndarray) and (unknown := column.unknown(values)):
            log.warnings.append(unknown)
        if column.complete and (gaps := int(np.isnan(values).sum())):
            log.warnings.append(
                f"The column {name!r} has {counted(gaps, 'missing value')}, and had none in training. Each "
                "is taken as the mean."
            )
    frame = pd.DataFrame(features, copy=False)
    if named := reading.id or (table.id if table.id in sheet.names else None):
        named = column_named(sheet, named, "id")
        return frame, cells_of(sheet, named)
    # Without a schema, the ID is the first other column that looks like one.
    others = [] if table.rows else [name for name in sheet.names if name not in columns]
    for _, pieces in pieces_of({"dataset": sheet}, others):
        with suppress(UserError):
            piece = pieces["dataset"]
            if _names_rows(piece) and not _feature([piece], None, True, reading, Log()):
                return frame, as_names(piece)
    if table.id:
        log.warnings.append(f"{path} lacks the column {table.id!r}, so rows are named by their numbers.")
    return frame, ids


def _feature(
    pieces: list[Piece], kind: str | None, may_name_rows: bool, reading: ReadOptions, log: Log
) -> tuple[Column, Values] | None:
    """The column over all files, or None if it is left out. One whose `kind` is given never is."""
    name, sheet = pieces[0].name, pieces[0].sheet
    identifier = f"The column {name!r} looks like an ID, so it is left out; `types` makes it a feature."
    if not kind and (name in sheet.index or (RESET_INDEX.fullmatch(name) and pieces[0].is_dated())):
        log.notes.append(f"The column {name!r} is an index, so it is left out; `types` makes it a feature.")
        return None
    # An ID may mix numbers and text, which would be refused in a feature.
    if not kind and SURE_ID.fullmatch(name) and _names_rows(pieces[0]):
        log.notes.append(identifier)
        return None
    trial_log = Log()
    is_coded = name in sheet.categorical and "string" not in str(pieces[0].array.type)
    column, values = infer(pieces, kind or ("category" if is_coded else None), reading, trial_log)
    own = values[: sheet.rows]
    if kind:
        pass
    elif pd.isna(own).all():
        log.notes.append(f"The column {name!r} is empty, so it is left out.")
        log.warnings += trial_log.warnings
        return None
    elif is_identifier(name, own):
        (log.notes if SURE_ID.fullmatch(name) or LIKELY_ID.fullmatch(name) else log.warnings).append(
            identifier
        )
        return None
    elif is_prose(name, values):
        log.notes.append(f"The column {name!r} is read as free text; `ignore` leaves it out.")
        return _feature(pieces, "text", may_name_rows, reading, log)
    elif is_free_text(values):
        (log.notes if may_name_rows and _names_rows(pieces[0]) else log.warnings).append(
            f"The column {name!r} is text that hardly repeats, so its {sheet.rows:,} cells are left out, as "
            "IDs or free text. The kind `text` in `types` makes it a feature; `ignore` leaves it out."
        )
        return None
    elif is_ascending(own):
        log.warnings.append(
            f"The column {name!r} rises in every row. If it is an ID, name it in `id` or `ignore`."
        )
    log.notes += trial_log.notes
    log.warnings += trial_log.warnings
    return column, _narrowed(column, values)


def _check_present(name: str, sheets: dict[Role, Sheet], pieces: dict[Role, Piece]) -> None:
    main = sheets["dataset"]
    for role, sheet in sheets.items():
        if role not in pieces:
            unmatched = [other for other in sheet.names if other not in main.names]
            raise UserError(
                f"{sheet.source} (`{role}`) lacks the column {name!r} of {main.source}; it has "
                f"{quoted(sheet.names)}.{suggestion(name, unmatched)} Add the column there, or to `ignore`."
            )


def _narrowed(column: Column, values: Values) -> Values:
    return column.narrowed(values) if isinstance(values, np.ndarray) else values


def _spilled(piece: Piece) -> np.ndarray | None:
    """Which rows have a cell in the column, if it has no name and few do."""
    if not piece.name.startswith("Unnamed: "):
        return None
    filled = piece.text.by_row(~piece.text.among({""}), False)
    return filled if filled.mean() <= SPARSE else None


def _is_incidental(name: str) -> bool:
    return name.startswith("Unnamed: ") or bool(SURE_ID.fullmatch(name))


def _names_rows(piece: Piece) -> bool:
    """Whether the values are distinct, and short enough to be IDs."""
    first = piece.strings[:100].drop_null().to_pylist()
    return all(len(text.split()) == 1 for text in first) and len(piece.array.unique()) == len(piece.array)


def _repeating(piece: Piece) -> dict[str, np.ndarray]:
    """The column by its name, if its cells repeat, or if its name says that they may, in other spellings."""
    may_repeat = GROUP_NAME.fullmatch(piece.name) or len(piece.array.unique()) < len(piece.array)
    return {piece.name: as_names(piece)} if may_repeat else {}
