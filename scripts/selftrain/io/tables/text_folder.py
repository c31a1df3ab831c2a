"""A folder of text files, with a subfolder for each class, as a table."""

from pathlib import Path

import pandas as pd

from selftrain.io import limits
from selftrain.io.columns.frames import Table
from selftrain.io.folders import class_of, files_in, sorted_into_roles
from selftrain.io.formats import TEXT_ENDING, ReadOptions
from selftrain.io.parts import Log, Role
from selftrain.io.tables.in_memory import open_frame
from selftrain.io.tables.sheet import Sheet
from selftrain.io.text_file import read_text

ID, TEXT = "id", "text"  # its columns, beside the target


def open_splits(folder: Path, reading: ReadOptions, log: Log) -> dict[Role, Sheet]:
    """Those of a `dataset`: its own rows, and any test set."""
    roles = sorted_into_roles(folder, _files(folder, log), "dataset", "text", log)
    if not roles["dataset"]:
        return {"dataset": _sheet(folder, roles["test"], TEXT, reading)}
    return {role: _sheet(folder, labels, TEXT, reading) for role, labels in roles.items() if labels}


def open_texts(folder: Path, reading: ReadOptions, log: Log, like: Table | None) -> Sheet:
    """All of them, in the column that `like` has its only text in."""
    names = [column.name for column in like.columns if column.kind == "text"] if like else []
    labels = {file: class_of(file.parts[:-1]) for file in _files(folder, log)}
    return _sheet(folder, labels, names[0] if len(names) == 1 else TEXT, reading)


def _files(folder: Path, log: Log) -> list[Path]:
    files = files_in(folder, [TEXT_ENDING], "text", log)
    limits.BYTES.check(sum((folder / file).stat().st_size for file in files), folder)
    return files


def _sheet(folder: Path, labels: dict[Path, str | None], column: str, reading: ReadOptions) -> Sheet:
    columns = {
        ID: [file.as_posix().encode(errors="replace").decode() for file in labels],
        column: [read_text(folder / file, reading.encoding).strip() for file in labels],
        reading.target: [label or "" for label in labels.values()],
    }
    return open_frame(pd.DataFrame(columns), str(folder))
