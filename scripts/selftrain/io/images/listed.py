"""A table with a picture in each row: as the path of its file, or as that file's bytes."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from selftrain.core.errors import UserError
from selftrain.io.columns.spellings import matched
from selftrain.io.formats import ReadOptions, picture_formats
from selftrain.io.images.remembered import stacked_once
from selftrain.io.images.stack import Stored
from selftrain.io.parts import FileRows, Log, Role, quoted
from selftrain.io.schema import Schema
from selftrain.io.tables import roles
from selftrain.io.tables.sheet import Sheet
from selftrain.io.tables.suspects import GROUP_NAME, SURE_ID

MOST_OTHER_COLUMNS = 12  # beyond which the table holds features, and a file's name is only an ID
SAMPLE = 20  # rows that show what a column holds


def picture_column(sheet: Sheet, path: Path, reading: ReadOptions) -> str | None:
    """The column with the pictures, unless a setting gives it another use."""
    used = matched([reading.target, *reading.ignore, *dict(reading.types)], sheet.names).values()
    names = [name for name in sheet.names if name not in used]
    if embedded := [name for name in names if name in sheet.pictures]:
        return embedded[0]
    for name in names if len(names) <= MOST_OTHER_COLUMNS else ():
        cells = _first_cells(sheet, name)
        if not cells or not all(Path(cell).suffix.lower() in picture_formats() for cell in cells):
            continue
        is_alone = all(other == name or SURE_ID.fullmatch(other) for other in names)
        if is_alone or _base(path, cells):
            return name
    return None


def _first_cells(sheet: Sheet, name: str) -> list[str]:
    try:
        cells = next(sheet.columns([name]))[:SAMPLE].to_pylist()
    except UserError:  # reading the table will say so, unless the column is not needed
        return []
    return [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]


def _base(path: Path, names: list[str]) -> Path | None:
    """The folder in which the table's paths start."""
    for folder in (
        path.parent,
        path.with_name(path.name.split(".")[0] or "images"),
        path.with_name("images"),
    ):
        if any(os.path.isfile(_below(folder, name)) for name in names):
            return folder
    return None


def _below(folder: Path, name: str) -> Path:
    return folder / name.strip().replace("\\", "/")


def read_listed(
    sheet: Sheet, column: str, path: Path, role: Role, reading: ReadOptions, like: Schema | None, log: Log
) -> tuple[list[FileRows], Schema]:
    cells = next(sheet.columns([column]))
    if pa.types.is_struct(cells.type):  # as Hugging Face writes it
        contents, names = (cells.field(name).to_pylist() for name in ("bytes", "path"))
    elif column in sheet.pictures:
        contents, names = cells.to_pylist(), [None] * sheet.rows
    else:
        contents, names = [None] * sheet.rows, cells.to_pylist()
    base = _base(path, [name for name in names[:SAMPLE] if name]) or path.parent
    images = []
    for row, (content, name) in enumerate(zip(contents, names, strict=True)):
        if content:
            images.append(Stored(content, f"{sheet.source}, row {row + 1}"))
        elif name and os.path.isfile(file := _below(base, name)):
            images.append(Stored(file, str(file)))
        else:
            raise UserError(
                f"{sheet.at(row, column)}: there is no picture {name or ''!r}. Paths start from {base}. "
                "Correct the cell, or remove the row."
            )
    x, schema = stacked_once(images, path, like, reading.pixels_folder, log)

    files = np.array([image.content for image in images], object)
    part = FileRows(sheet.source, role, x, place=sheet.place, files=files, sheet=sheet)
    if all(names) and len(set(names)) == len(names):
        part = replace(part, ids=np.array([name.strip() for name in names], object))
    return [_described(part, sheet, column, reading, log)], schema


def _described(part: FileRows, sheet: Sheet, column: str, reading: ReadOptions, log: Log) -> FileRows:
    """With what the table's other columns say of its rows."""
    ids = [name for name in sheet.names if SURE_ID.fullmatch(name) and name != column]
    id_name = roles.column_named(sheet, reading.id, "id") if reading.id else next(iter(ids), None)
    if id_name:
        part = replace(part, ids=roles.cells_of(sheet, id_name))
    if part.role == "new":
        return part

    target = roles.target_of(sheet, reading.target, log)
    if target in sheet.names:
        names = sheet.class_names.get(target, {})
        labels = [names.get(label, label) for label in roles.cells_of(sheet, target)]
        part = replace(part, labels=np.array(labels, object))
    groups = reading.groups and roles.column_named(sheet, reading.groups, "groups")
    time = reading.time and roles.column_named(sheet, reading.time, "time")
    used = {column, target, id_name, groups, time, *matched(reading.ignore, sheet.names).values()}
    if unused := [name for name in sheet.names if name not in used]:
        log.warnings.append(
            f"{sheet.source}: the pictures in {column!r} are learnt from, and not {quoted(unused)}. To learn "
            f"from those instead, add {column!r} to `ignore`."
        )
    owners = [name for name in sheet.names if GROUP_NAME.fullmatch(name) and name not in (column, target)]
    return replace(
        part,
        groups=roles.cells_of(sheet, groups) if groups else None,
        times=roles.times_in({part.role: sheet}, time, dict(reading.types), reading, log).get(part.role),
        left_out={name: roles.cells_of(sheet, name) for name in owners},
    )
