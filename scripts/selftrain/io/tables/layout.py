"""Finds the delimiter, the header and the decimal mark in the first lines of a text table."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.columns.numbers import PATTERNS
from selftrain.io.columns.spellings import as_number, name_key
from selftrain.io.tables.likeness import Likeness, is_numeric

ALIGNED = "  "  # any run of spaces and tabs
# A tie goes to the earlier one: decimal commas can look as regular as the true delimiter.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces", ALIGNED: "spaces"}
SPARSE = 0.2  # a column that is filled in a smaller share of the rows does not need a name

Records = list[tuple[range, list[str]]]  # rows, each with its lines
csv.field_size_limit(max(csv.field_size_limit(), limits.LINE.most))


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str] | None
    start: int  # the number of lines above the first row
    titles: list[list[str]]  # rows that are skipped, above the header
    units: list[str]  # a row that is skipped, below it
    overhang: bool  # the rows end in a delimiter that the header lacks
    sample: list[list[str]]  # the first rows
    likeness: Likeness


def reader(lines: Iterable[str], delimiter: str, **options: Any) -> Any:
    if delimiter == ALIGNED:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter[0], skipinitialspace=delimiter != " ", **options)


def find_layout(
    lines: list[str],
    source: str,
    delimiter: str | None,
    known: Collection[str],
    header: bool | None,
    usual: bool,
) -> Layout:
    """`known` are names that the header should have. `usual` is whether there is one, if nothing shows it."""
    delimiter = delimiter or _delimiter(lines)
    records = _records(lines, delimiter)
    if not records:
        raise UserError(f"{source}: the file holds no table, only empty lines or comments.")
    width = _usual_width(records)
    keys = set(map(name_key, known))
    limits.COLUMNS.check(width, source)
    top = _top_row(records, width, keys)
    first = records[top][1]
    likeness = _below(records, top, width)
    names: list[str] | None = first
    if header is False or not _is_header(first, likeness, keys, usual or bool(header)):
        while top and _may_be_row(records[top - 1][1], likeness):
            top -= 1
        start = records[top][0].start
        names = None if header is False else _commented(lines[:start], delimiter, width)
        if header and not names:
            names, start = records[top][1], records[top][0].stop
    else:
        start = records[top][0].stop
    below = [(span, row) for span, row in records if span.start >= start]
    if not below and any("\n" in cell for cell in first):
        raise UserError(f"{source}: a quote in the header is not closed, so it takes in the rows below.")
    if not below:
        raise UserError(f"{source}: there are no rows below the header on line {start}.")
    units: list[str] = []
    votes = Likeness([row for _, row in below[1:]], width).votes(below[0][1])
    if names and len(below) > 5 and votes.not_numbers and not (votes.numbers or votes.usual_words):
        start = below[0][0].stop
        units = below.pop(0)[1]

    sample = [row for _, row in below]
    overhang = False
    if names and not any(cell.strip() for row in (names, *sample) for cell in row[min(width, len(names)) :]):
        # A delimiter at the end of the header alone, or of every other line, adds no column.
        overhang = len(names) < width
        names = [*names, *[""] * width][:width]
    elif names and len(names) == width - 1 and _are_row_names([row[0] for row in sample]):
        names = ["", *names]  # as R writes it
    width = len(names) if names else width
    sample = [row for row in sample if len(row) == width]
    titles = [row for _, row in records[:top]]
    return Layout(delimiter, names, start, titles, units, overhang, sample, Likeness(sample, width))


def decimal_mark(rows: list[list[str]]) -> str | None:
    """The only mark for which the rows hold proof, such as 0,5 or 1.234,5."""
    point, comma = (re.compile(PATTERNS[mark]).fullmatch for mark in ".,")
    proven = set()
    for column in zip(*(row[:2000] for row in rows[:500]), strict=True):
        fits = {(bool(point(cell)), bool(comma(cell))) for cell in map(str.strip, column)}
        # A column that mixes both is a list or a code, or is refused later.
        if ((True, False) in fits) != ((False, True) in fits):
            proven.add("." if (True, False) in fits else ",")
    return proven.pop() if len(proven) == 1 else None


def _delimiter(lines: list[str]) -> str:
    if re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', "".join(lines[:1])):  # R's header
        return " "
    records_by_mark = {mark: _records(lines, mark) for mark in DELIMITERS}
    widths = {mark: _usual_width(records) for mark, records in records_by_mark.items()}

    def regular(mark: str) -> list[bool]:
        return [len(row) == widths[mark] > 1 for _, row in records_by_mark[mark]]

    def covered(mark: str) -> int:
        return sum(len(span) for span, _ in compress(records_by_mark[mark], regular(mark)))

    best = max(list(DELIMITERS)[:4], key=covered)
    in_columns = best == "\t" and all(
        re.search(r"\d\.? {2,}[-\d]", row[0]) for _, row in records_by_mark[best][1:]
    )
    if records_by_mark[" "] and records_by_mark[ALIGNED] and (in_columns or not any(regular(best)[:1])):
        for mark in (" ", ALIGNED) if widths[" "] == widths[ALIGNED] else (ALIGNED, " "):
            # R's header is one cell short. Any other delimiter must not split the rows more finely.
            is_regular = all(regular(mark)[1:]) and len(records_by_mark[mark][0][1]) >= max(
                2, widths[mark] - 1
            )
            if (
                is_regular
                and (best == "," or widths[mark] > widths[best])
                and _is_bare(records_by_mark[mark], widths[best])
            ):
                return mark
    return best if widths[best] > 1 else ","


def _is_bare(records: Records, other_width: int) -> bool:
    """Whether spaces alone part the cells, and not a comma beside them or within them."""
    cells = [cell for _, row in records[1:] for cell in row if "," in cell]
    return other_width <= 1 or all(as_number(cell) is not None and cell[-1] != "," for cell in cells)


def _top_row(records: Records, width: int, keys: set[str]) -> int:
    """The first row that is about full, unless a later one has the known names."""
    filled = Counter(
        index for _, row in records[-50:] for index, cell in enumerate(row[:width]) if cell.strip()
    )
    used = sum(count > SPARSE * len(records[-50:]) for count in filled.values())
    top = [[cell for cell in row if cell.strip()] for _, row in records[:50]]
    fullest = min(max(map(len, top)), used)
    # A saved index has no name, so its header starts with an empty cell.
    full = (i for i, cells in enumerate(top) if len(cells) + (not records[i][1][0].strip()) >= fullest)
    nearly = (i for i, cells in enumerate(top) if len(cells) > max(2, fullest / 2))
    first = min(next(full, 0), next(nearly, len(top)))
    for index, cells in enumerate(top):
        named = keys & set(map(name_key, cells[:100] + cells[-100:]))
        if len(cells) > max(1, used / 2) and len(named) >= min(len(keys), 2):
            likeness = _below(records, index, width)
            return index if index <= first or _is_header(records[index][1], likeness, keys, True) else first
    return first


def _below(records: Records, index: int, width: int) -> Likeness:
    """Of the rows below one, without those that may be the header again."""
    row = records[index][1]
    may_repeat = not any(map(is_numeric, row))
    return Likeness([other for _, other in records[index + 1 :] if not (may_repeat and other == row)], width)


def _may_be_row(row: list[str], below: Likeness) -> bool:
    """Where there is no header to part them, a title is told from a row by its many empty cells."""
    return len(row) == below.width and (below.is_row(row) or 2 * sum(map(bool, row)) > len(row))


def _is_header(row: list[str], below: Likeness, keys: set[str], usual: bool) -> bool:
    votes = below.votes(row)
    named = [index for index, cell in enumerate(row) if name_key(cell) in keys]
    if named and not (votes.numbers and all(below.recurs(index, row[index]) for index in named)):
        return True
    cells = [cell.strip() for cell in row if cell.strip()]
    counts_columns = len(cells) > 2 and cells == list(map(str, range(len(cells))))  # as pandas names them
    is_unlike = (
        counts_columns or votes.unusual_words > votes.usual_words or not (votes.numbers or votes.usual_words)
    )
    return bool(votes.not_numbers) or (usual and is_unlike)


def _commented(above: list[str], delimiter: str, width: int) -> list[str] | None:
    """The names in a comment just above the rows, as numpy.savetxt writes them."""
    for line in (line[1:].strip() for line in above[-1:] if line.startswith("#")):
        for mark in (delimiter, ",", ALIGNED):
            for _, names in _records([line], mark):
                if len(names) == width:
                    return names
    return None


def _are_row_names(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and not any((as_number(cell) or 0) % 1 for cell in cells)


def _records(lines: list[str], delimiter: str) -> Records:
    rows = reader(lines, delimiter)
    records = []
    done = 0
    with suppress(csv.Error):  # A wrong delimiter can open a quote that never closes.
        for row in rows:
            is_comment = row[:1] and row[0].startswith("#") and (len(row) == 1 or " " in delimiter)
            if any(map(str.strip, row)) and not is_comment:
                records.append((range(done, rows.line_num), row))
            done = rows.line_num
    return records


def _usual_width(records: Records) -> int:
    widths = Counter(len(row) for _, row in records)
    return max(widths, key=lambda width: (widths[width], width), default=0)
