"""Reads and writes the two CSV files that people edit.

The reader of data tables is not used, since it skips rows that look like units or totals.
"""

import codecs
import csv
import io
import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from selftrain.core.errors import UserError
from selftrain.io.columns.spellings import matched, tidy
from selftrain.io.csv_file import unguarded, write_csv
from selftrain.io.text_file import read_text

COLUMNS = ("id", "label", "drawn", "key")
KEY = re.compile("k[0-9a-f]{16}")
DELIMITERS = ",;\t|"


@dataclass
class Entry:
    """A line of either file."""

    id: str
    label: str
    drawn: str = ""
    key: str = ""
    place: str = ""  # its file and line
    others: dict[str, str] = field(default_factory=dict)  # its other cells, such as the user's notes
    row: int = -1  # of the data, once it is found


def read_entries(path: Path) -> list[Entry]:
    """Those with an ID, a label or a key. A file that does not exist has none."""
    text = read_text(path) if path.exists() else ""
    if not tidy(text):
        return []
    lines = list(io.StringIO(text, newline=""))
    start, delimiter, header = _header(lines, path)
    rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    entries = []
    number = start + 2
    for row in rows:
        place = f"{path}, line {number}"
        number = start + 2 + rows.line_num
        cells = dict(zip(header, map(unguarded, row), strict=False))
        id, label, drawn, key = (unguarded(tidy(cells.pop(name, ""))) for name in COLUMNS)
        _check_cells(row, header, place)
        if (id or label or key) and (id.lower(), label.lower()) != COLUMNS[:2]:
            entries.append(Entry(id, label, drawn, key.lower(), place, cells))
    return entries


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """Its line, its delimiter, and its names, with ours spelled as we do."""
    for start, line in enumerate(lines[:50]):
        for delimiter in DELIMITERS:
            names = [unguarded(tidy(name)) for name in next(csv.reader([line], delimiter=delimiter), [])]
            ours = {given: name for name, given in matched(COLUMNS, names).items()}
            if {"id", "label"} <= set(ours.values()):
                names = [ours.get(name, name) for name in names]
                if twice := [name for name in COLUMNS if names.count(name) > 1]:
                    raise UserError(f"{path}: two columns are named {twice[0]!r}. Keep one.")
                return start, delimiter, names
    raise UserError(
        f"{path}: no line names the columns `id` and `label`. Put its header back, and save it as CSV."
    )


def _check_cells(row: list[str], header: list[str], place: str) -> None:
    if tidy("".join(row[len(header) :])):
        raise UserError(
            f"{place} has more cells than the header. Put quotes around a label that holds the delimiter, "
            "and give a column of notes a name."
        )
    if any(KEY.search(cell) and "\n" in cell.replace("\r", "\n").strip() for cell in row):
        raise UserError(f"{place}: a quote is not closed, so it takes in the rows below. Remove or close it.")


def as_csv(table: pd.DataFrame) -> bytes:
    """Excel needs a byte-order mark to take more than ASCII for UTF-8."""
    buffer = io.BytesIO()
    write_csv(table, buffer)
    return buffer.getvalue() if buffer.getvalue().isascii() else codecs.BOM_UTF8 + buffer.getvalue()


def labels_csv(entries: list[Entry]) -> bytes:
    rows = [{name: getattr(entry, name) for name in COLUMNS} | entry.others for entry in entries]
    table = pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(COLUMNS))
    return as_csv(table.drop(columns="", errors="ignore"))
