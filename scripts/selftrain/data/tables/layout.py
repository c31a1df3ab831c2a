"""Finds the delimiter and the header in the first lines of a text table."""

from __future__ import annotations

import csv
from collections import Counter
from dataclasses import dataclass

from selftrain.core.errors import UserError
from selftrain.data.spellings import tidy

# A tie goes to the earlier one: decimal commas can look as regular as the true delimiter.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    header_line: int  # the last line of the header, counted from 1
    titled: bool  # text above the header was skipped
    sample: list[list[str]]  # the first rows below the header


def find_layout(lines: list[str], target: str, source: str, delimiter: str | None = None) -> Layout:
    """The header is the first row that names the target, or else the first that is about full."""
    if delimiter is None:
        scores = {mark: _regularity(lines, mark) for mark in DELIMITERS if mark != " "}
        delimiter = max(scores, key=lambda mark: scores[mark])
        if not scores[delimiter] and _regularity(lines, " ") == len(_records(lines, " ")):
            delimiter = " "
    records = _records(lines, delimiter)
    if not records:
        raise UserError(f"{source}: the file holds no table, only empty lines.")
    width = _usual_width(records)
    used = len({index for _, row in records[-50:] for index, cell in enumerate(row[:width]) if cell.strip()})
    top = [[tidy(cell).casefold() for cell in row if cell.strip()] for _, row in records[:50]]
    fullest = min(max(map(len, top)), used)
    named = (i for i, cells in enumerate(top) if target.casefold() in cells and len(cells) > max(1, used / 2))
    # A saved index has no name, so its header starts with an empty cell.
    full = (i for i, cells in enumerate(top) if len(cells) + (not records[i][1][0].strip()) >= fullest)
    nearly = (i for i, cells in enumerate(top) if len(cells) > max(2, fullest / 2))
    start = next(named, min(next(full, 0), next(nearly, len(top))))

    line, header = records[start]
    sample = [row for _, row in records[start + 1 :]]
    if not sample:
        raise UserError(f"{source}: there are no rows below the header on line {line}.")
    # A delimiter at the end of the header alone, or of every other line, adds no column.
    if not any(cell.strip() for row in (header, *sample) for cell in row[min(width, len(header)) :]):
        header = [*header, *[""] * width][:width]
    return Layout(delimiter, header, line, start > 0, [row for row in sample if len(row) == len(header)])


def _records(lines: list[str], delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter)
    records = []
    try:
        for row in reader:
            if any(map(str.strip, row)) and not (len(row) == 1 and row[0].startswith("#")):
                records.append((reader.line_num, row))
    except csv.Error:  # A wrong delimiter can open a quote that never closes.
        pass
    return records


def _usual_width(records: list[tuple[int, list[str]]]) -> int:
    widths = Counter(len(row) for _, row in records)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _regularity(lines: list[str], delimiter: str) -> int:
    """How many rows the delimiter splits into the usual number of cells."""
    records = _records(lines, delimiter)
    width = _usual_width(records)
    return sum(len(row) == width for _, row in records) if width > 1 else 0
