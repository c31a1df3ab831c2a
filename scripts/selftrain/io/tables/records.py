"""Splits lines into rows one by one: the slow way, for text that Arrow cannot take and for line numbers."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io.columns.spellings import tidy
from selftrain.io.tables.layout import DELIMITERS, Layout, reader
from selftrain.io.tables.likeness import is_numeric

NO_VALUE = re.compile(r" |^\W+$")  # in a line's only cell: a sentence, or a rule of dashes
_FAULTS = {
    "quote": "read {} with a quote that is not closed, without it",
    "short": "filled up {} with too few cells, with missing values",
    "comment": "skipped {} with a leading #, as comments",
    "tabs": "took doubled tabs for one, in {} with too many cells",
}


@dataclass
class Records:
    """The rows below a header. `mended` gathers the lines that had each fault, as they are met."""

    layout: Layout
    source: str
    mended: dict[str, dict[int, str]] = field(default_factory=dict)

    def warnings(self) -> list[str]:
        return [
            f"{self.source}: {_FAULTS[fault].format(counted(len(lines), 'line'))}; the first is line "
            f"{min(lines)}."
            for fault, lines in self.mended.items()
        ]

    def of(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row, at the table's width, with the line on which it starts."""
        width = self.layout.likeness.width
        for line, row, ended in self._split(iter(lines)):
            is_full = len(row) == width or (len(row) > width and not tidy("".join(row[width:])))
            if is_full and not (row[0] == "#" and " " in self.layout.delimiter):
                yield line, row[:width]
            elif not tidy("".join(row)):
                continue
            elif row[0].startswith("#"):
                self.mended.setdefault("comment", {})[line] = row[0]
            elif self.layout.delimiter == "\t" and len(filled := [*filter(str.strip, row)]) == width:
                self.mended.setdefault("tabs", {})[line] = ""
                yield line, filled
            elif (len(row) == 1 and NO_VALUE.search(row[0].strip())) or (ended and self._may_be_short(row)):
                self.mended.setdefault("short", {})[line] = ""
                yield line, row + [""] * (width - len(row))
            else:
                raise self._refusal(line, row)

    def _may_be_short(self, row: list[str]) -> bool:
        """People leave off empty cells at the end. But a last number may be that of the last column."""
        likeness = self.layout.likeness
        last = self.layout.likeness.width - 1
        may_be_last = likeness.numeric[last] and is_numeric(row[-1].strip())
        return likeness.is_row(row) and not (
            may_be_last and (likeness.recurs(last, row[-1]) or not likeness.has_few(last))
        )

    def _split(self, lines: Iterator[str]) -> Iterator[tuple[int, list[str], bool]]:
        taken: list[str] = []

        def recorded() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        rows = reader(recorded(), self.layout.delimiter)
        number = self.layout.start + 1
        while True:
            try:
                row = next(rows)
            except StopIteration:
                return
            except csv.Error:  # a cell past the limit
                row = None
            if row is not None and not self._swallows(taken, row):
                yield number, row, taken[-1].endswith(("\n", "\r"))
            else:
                for offset, line in enumerate(taken):
                    cells, is_open = self._alone(line, number + offset)
                    if is_open:
                        self.mended.setdefault("quote", {})[number + offset] = ""
                    yield number + offset, cells, True
            number += len(taken)
            taken.clear()

    def _swallows(self, lines: list[str], row: list[str]) -> bool:
        """Whether a quoted cell that runs over several lines is really rows of the table."""
        if len(lines) == 1:
            return False
        likeness = self.layout.likeness
        alone = [self._alone(line, 0)[0] for line in lines if line.strip()]
        rows = [len(cells) == likeness.width and likeness.is_row(cells) for cells in alone]
        return sum(rows) > max(1, len(rows) / 2) or len(row) < likeness.width

    def _alone(self, line: str, number: int) -> tuple[list[str], bool]:
        """A line's cells, and whether it leaves a quote open."""
        delimiter = self.layout.delimiter
        line = line.rstrip("\r\n")
        try:
            rows = reader([line, ""], delimiter)
            cells = next(rows)
            if rows.line_num == 1:
                return cells, False
            return [
                *cells[:-1],
                *(next(reader([cells[-1]], delimiter, quoting=csv.QUOTE_NONE)) or [""]),
            ], True
        except csv.Error as error:
            raise UserError(f"{self.source}, line {number}: {error}.") from None

    def _refusal(self, line: int, row: list[str]) -> UserError:
        delimiter, width = self.layout.delimiter, self.layout.likeness.width
        if len(row) > width:
            cause = f"Put quotes around cells that contain {DELIMITERS[delimiter]}."
        else:
            cause = "The line is cut short, or is not part of the table. Empty cells need their delimiters."
        if line in self.mended.get("quote", ()):
            cause = "A quote is not closed."
        return UserError(
            f"{self.source}, line {line}: {delimiter[0].join(row)[:60]!r} has {counted(len(row), 'cell')}, "
            f"but the table has {counted(width, 'column')}. {cause}"
        )
