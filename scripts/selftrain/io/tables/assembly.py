"""Joins the dataset, unlabeled and test tables into one frame of features, and reads later tables alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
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
from selftrain.io.columns.spellings import by_position, matched, tidy
from selftrain.io.formats import ReadOptions, format_of
from selftrain.io.parts import FileRows, Log, Role, quoted, suggestion
from selftrain.io.tables.inference import in_file, infer
from selftrain.io.tables.layout import SPARSE
from selftrain.io.tables.pieces import Piece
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
from selftrain.io.tables.vectors import spread

Values: TypeAlias = np.ndarray | pd.Categorical
NUMBER_OR_DATE = "number or date"  # the kind of a column whose schema was not kept


def open_sheet(path: Path | Sheet, reading: ReadOptions, log: Log, like: Table | None = None) -> Sheet:
    """With the column names of `like`, as far as they can be matched."""
    if isinstance(path, Sheet):
        sheet = path
    elif format_of(path) == "parquet":
        from selftrain.io.tables.parquet import open_parquet

        sheet = open_parquet(path, reading, log)
    elif format_of(path) == "xlsx":
        from selftrain.io.tables.workbook import open_workbook

        sheet = open_workbook(path, reading, log, like)
    else:
        from selftrain.io.tables.text import open_text

        sheet = open_text(path, reading, log, like)
    if like is not None:  # a column that was left out, or read in another way, need not hold sound vectors
        wanted = [name for name in sheet.vectors if matched([f"{name}_0"], like.names)]
        sheet = replace(sheet, vectors=wanted)
    sheet = spread(sheet, reading, log)
    if like is None:
        return sheet
    pairs = matched(like.names, sheet.names) if sheet.headed else {}
    if not (pairs or (sheet.headed and like.headed)):
        pairs = by_position(like.names, sheet.names, like.target) if like.rows else {}
        if not pairs:
            raise UserError(
                f"{path} has {counted(len(sheet.names), 'column')}, which cannot be matched with those of "
                f"the training data, {quoted(like.names)}. Give it a header row with these names; `header` "
                "says whether it has one."
            )
        if sheet.headed or like.headed:
            log.warnings.append(
                f"{path}: only one of the tables has a header, so columns are matched by position."
            )
    return sheet.renamed(pairs)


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
    id_name = _named(main, reading.id, "id") if reading.id is not None else None
    everywhere = list(dict.fromkeys(name for sheet in sheets.values() for name in sheet.names))
    ignored = {_named(main, name, "ignore", everywhere) for name in reading.ignore}
    kinds = {_named(main, name, "types"): kind for name, kind in reading.types}
    if target == id_name or target in ignored:
        raise UserError(
            f"{main.source}: the column {target!r} is the `target`, so `id` and `ignore` cannot name it."
        )
    groups_name, time_name = (
        name and _named(main, name, setting)
        for setting, name in (("groups", reading.groups), ("time", reading.time))
    )
    if target in (groups_name, time_name):
        raise UserError(
            f"{main.source}: the column {target!r} is the `target`, so `groups` and `time` cannot name it."
        )
    groups = _groups(sheets, groups_name)
    times = _times(sheets, time_name, kinds, reading, log)
    ignored |= {
        name
        for name in (groups_name, time_name)
        if name and name not in (id_name, *kinds.keys() - {groups_name})
    }
    if "test" in sheets:
        _named(sheets["test"], target, "target")
    if id_name is not None and "unlabeled" in sheets:
        _named(sheets["unlabeled"], id_name, "id")

    features: dict[str, Values] = {}
    labels: dict[Role, np.ndarray] = {}
    ids: dict[Role, np.ndarray] = {}
    left_out: dict[str, np.ndarray] = {}
    spilled = np.zeros(main.rows, bool)
    for name, pieces in _columns(sheets, [name for name in main.names if name not in ignored]):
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
                ids = {role: _ids(piece) for role, piece in pieces.items()}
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
        known = {*main.names, *ignored, *sheet.index}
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
        named = _named(sheet, named, "id")
        return frame, _ids(Piece(sheet, named, next(sheet.columns([named]))))
    # Without a schema, the ID is the first other column that looks like one.
    others = [] if table.rows else [name for name in sheet.names if name not in columns]
    for _, pieces in _columns({"dataset": sheet}, others):
        with suppress(UserError):
            piece = pieces["dataset"]
            if _names_rows(piece) and not _feature([piece], None, True, reading, Log()):
                return frame, _ids(piece)
    if table.id:
        log.warnings.append(f"{path} lacks the column {table.id!r}, so rows are named by their numbers.")
    return frame, ids


def target_of(sheet: Sheet, name: str, log: Log) -> str:
    if sheet.headed or name != ReadOptions.target:
        return _named(sheet, name, "target")
    log.warnings.append(f"{sheet.source}: the last column is taken as the label; `target` chooses another.")
    return sheet.names[-1]


def _columns(sheets: dict[Role, Sheet], names: list[str]) -> Iterator[tuple[str, dict[Role, Piece]]]:
    present = {role: set(sheet.names) for role, sheet in sheets.items()}
    streams = {
        role: sheet.columns([n for n in names if n in present[role]]) for role, sheet in sheets.items()
    }
    for name in names:
        yield (
            name,
            {r: Piece(sheet, name, next(streams[r])) for r, sheet in sheets.items() if name in present[r]},
        )


def _groups(sheets: dict[Role, Sheet], name: str | None) -> dict[Role, np.ndarray]:
    return {
        role: _ids(piece)
        for _, pieces in _columns(sheets, [name] if name else [])
        for role, piece in pieces.items()
    }


def _times(
    sheets: dict[Role, Sheet], name: str | None, kinds: dict[str, str], reading: ReadOptions, log: Log
) -> dict[Role, np.ndarray]:
    if not name:
        return {}
    ((_, pieces),) = _columns(sheets, [name])
    values = infer([*pieces.values()], kinds.get(name), reading, log)[1]
    if not isinstance(values, np.ndarray):
        raise UserError(
            f"{sheets['dataset'].source}: `time` is {name!r}, which holds {quoted(values.categories, 3)}. "
            "It should hold dates, or numbers that rise with time."
        )
    ends = np.cumsum([piece.sheet.rows for piece in pieces.values()])
    return dict(zip(pieces, np.split(values, ends[:-1]), strict=True))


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


def _named(sheet: Sheet, name: str, setting: str, names: Sequence[str] = ()) -> str:
    """The column that a setting names. Without a header, its number from 1 or its first cell will do too."""
    names = names or sheet.names
    name = tidy(name)
    for spelling in (name, *([] if sheet.headed else [f"column_{name}"])):
        if pair := matched([spelling], names):
            return pair[spelling]
    if sheet.first_row and sheet.first_row.count(name) == 1:
        return sheet.names[sheet.first_row.index(name)]
    numeric = sum(other.lstrip("-")[:1].isdigit() for other in names) > len(names) / 2
    raise UserError(
        f"{sheet.source}: `{setting}` is {name!r}, but there is no such column.{suggestion(name, names)} "
        f"The columns are {quoted(names, 30)}."
        + (" These look like values: if the table has no header row, set `header: false`." if numeric else "")
        + ("" if sheet.headed else " No header row was found; if there is one, set `header: true`.")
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
    return {piece.name: _ids(piece)} if may_repeat else {}


def _ids(piece: Piece) -> np.ndarray:
    return np.array([text.strip() for text in piece.as_stored()], object)
