"""CSV and its relatives. Every cell is read as text, a few columns at a time to bound the memory."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice, takewhile, zip_longest
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io import limits
from selftrain.io.columns.frames import Table
from selftrain.io.columns.spellings import as_number, tidy
from selftrain.io.columns.vectors import are_vectors
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log, quoted
from selftrain.io.tables.layout import ALIGNED, decimal_mark, find_layout
from selftrain.io.tables.records import NO_VALUE, Records
from selftrain.io.tables.sheet import Sheet, column_names

TEXT_AT_ONCE = 300e6  # bytes
BLOCK = limits.LINE.most
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)


class _Irregular(Exception):
    """The text needs the slow way."""


class TextTable:
    """Delimited text that can be opened again and again. `like` is the table that it should resemble."""

    def __init__(
        self,
        stream: Callable[[], IO[bytes]],
        source: str,
        encoding: str,
        reading: ReadOptions,
        like: Table | None,
        delimiter: str | None = None,
    ) -> None:
        self.stream, self.source, self.encoding, self.reading = stream, source, encoding, reading
        with self._text() as file:
            lines: list[str] = []
            filled = size = 0
            for line in file:
                lines.append(line if lines else line.removeprefix("\ufeff"))
                filled, size = filled + bool(line.strip()), size + len(line.strip())
                if (
                    (filled >= 60 and size > 200_000)
                    or size > 2 * BLOCK + len(lines[0])
                    or len(lines) > 1 << 21
                ):
                    break
        if any("\0" in line for line in lines):
            raise UserError(
                f"{source} holds NUL bytes, unlike {encoding} text. Remove them, or set `encoding`."
            )
        known = like.names if like else [reading.target]
        header = reading.header
        self.layout = layout = find_layout(
            lines, source, delimiter, known, None if header == "auto" else header, not like or like.headed
        )
        numbered = [f"column_{number + 1}" for number in range(layout.likeness.width)]
        self.names = column_names(layout.header or numbered, f"{source}, line {layout.start}")
        self.records = Records(layout, source)
        self.is_regular = layout.delimiter != ALIGNED

    def sheet(self, log: Log) -> Sheet:
        try:
            keep, size, held, footers = self._survey()
        except _Irregular:
            self.is_regular = False
            keep, size, held, footers = self._survey()
        if not keep.any():
            raise UserError(f"{self.source}: there are no rows below the header.")
        layout = self.layout
        decimal = self.reading.decimal if self.reading.decimal != "auto" else decimal_mark(layout.sample)
        self._tell(log, int((~keep).sum()) - len(footers), footers, decimal)
        at_once = max(1, int(len(self.names) * TEXT_AT_ONCE / size))

        def columns(names: list[str]) -> Iterator[pa.Array]:
            ready = set(held[0].schema.names if held else ())
            first = [*takewhile(ready.__contains__, names)]
            rest = [names[start : start + at_once] for start in range(len(first), len(names), at_once)]
            for group in filter(None, [first, *rest]):
                table = pa.Table.from_batches(held if group is first else self._batches(group))
                if len(ready) < len(self.names):
                    held.clear()
                for name in group:
                    yield (table[name] if keep.all() else table[name].filter(keep)).combine_chunks()
                del table

        def place(row: int) -> str:
            with self._text() as file:
                lines = (line for line, _ in self.records.of(islice(file, layout.start, None)))
                return f"line {next(islice(lines, int(np.flatnonzero(keep)[row]), None), row + 1)}"

        comments = list(self.records.mended.get("comment", {}).values())[:100]
        skipped = {tidy(cell) for row in (layout.units, comments, *footers) for cell in row}
        sample = zip_longest(*layout.sample[:100], fillvalue="")
        return Sheet(
            self.source,
            self.names,
            int(keep.sum()),
            columns,
            place,
            decimal,
            layout.delimiter[0],
            None if layout.header else [*map(tidy, layout.sample[0] if layout.sample else ())],
            self.encoding,
            layout.overhang,
            sorted(text for text in skipped if text and as_number(text) is None),
            vectors=[name for name, cells in zip(self.names, sample, strict=False) if are_vectors(cells)],
            index=[*takewhile(lambda name: name.startswith("Unnamed: "), self.names[:-2])],
        )

    def _tell(self, log: Log, empty: int, footers: list[list[str]], decimal: str | None) -> None:
        layout = self.layout
        notes = []
        warnings = []
        if layout.header is None:
            notes.append(
                f"there is no header row, so the columns are column_1 to {self.names[-1]}; `header` decides"
            )
        elif self.reading.header == "auto" and any((as_number(name) or 0) % 1 for name in self.names):
            warnings.append(
                f"{quoted(self.names, 4)} are taken as names. If they are values, set `header: false`"
            )
        if layout.titles:
            may_be_data = any(sum(map(bool, row)) > 1 for row in layout.titles)
            skipped = f"skipped {counted(len(layout.titles), 'line')} above the table, as a title"
            (warnings if may_be_data else notes).append(skipped)
        if layout.units:
            warnings.append("skipped 1 row below the header, as units")
        if empty:
            notes.append(f"skipped {counted(empty, 'empty or repeated header row')}")
        if footers:
            warnings.append(f"skipped {counted(len(footers), 'row')} at the end, as a total or a footnote")
        if decimal == ",":
            notes.append("numbers have decimal commas")
        log.notes += [f"{self.source}: {note}." for note in notes]
        log.warnings += [f"{self.source}: {warning}." for warning in warnings] + self.records.warnings()

    def _survey(self) -> tuple[np.ndarray, int, list[pa.RecordBatch], list[list[str]]]:
        """Which records are data, their bytes, as many of the first columns as may be held, and footers."""
        keeps = [np.zeros(0, bool)]
        size = 0
        seen = 0
        held: list[pa.RecordBatch] = []
        tail: list[tuple[int, pa.RecordBatch]] = []
        header = [name.strip() for name in self.layout.header or [""] * len(self.names)]
        for batch in self._batches(self.names):
            limits.CELLS.check((seen + len(batch)) * len(self.names), self.source)
            has_comment = self.layout.delimiter == " " and pc.any(pc.equal(batch.column(0), "#")).as_py()
            if self.is_regular and (has_comment or any(map(self._may_hold_rows, batch.columns))):
                raise _Irregular
            first = pc.utf8_trim(batch.column(0), " \t\xa0\ufeff\x1a")
            empty = pc.equal(first, "")
            repeated = pc.equal(first, header[0])
            for index in range(1, len(header)):
                if not pc.any(pc.or_(empty, repeated)).as_py():
                    break
                cells = pc.utf8_trim_whitespace(batch.column(index))
                empty = pc.and_(empty, pc.equal(cells, ""))
                repeated = pc.and_(repeated, pc.equal(cells, header[index]))
            keeps.append(~np.asarray(pc.or_(empty, repeated)))
            last = [(seen + int(row), batch.slice(row, 1)) for row in np.flatnonzero(keeps[-1])[-5:]]
            tail = [*tail[-5:], *last]
            size = size + batch.nbytes
            seen = seen + len(batch)
            held.append(batch)
            affordable = int(len(self.names) * TEXT_AT_ONCE / max(size, 1))
            if affordable < batch.num_columns:
                kept = range(affordable)
                held = [each.select(kept) if each.num_columns > affordable else each for each in held]
        keep = np.concatenate(keeps)
        footers = []
        for record, row in reversed(tail):
            cells = [tidy(column[0].as_py()) for column in row.columns]
            if not self._is_footer(cells):
                break
            keep[record] = False
            footers.append(cells)
        return keep, size, held, footers

    def _may_hold_rows(self, cells: pa.Array) -> bool:
        """Whether a quoted cell runs over lines, and has as many delimiters as a row."""
        text = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
        if not len(text) or text.min() > ord("\r"):
            return False
        broken = cells.filter(pc.match_substring_regex(cells, "[\r\n]"))
        return (pc.max(pc.count_substring(broken, self.layout.delimiter)).as_py() or 0) >= len(self.names) - 1

    def _is_footer(self, cells: list[str]) -> bool:
        if sum(tidy(row[0]) == cells[0] for row in self.layout.sample) > 1:
            return False
        is_alone = len(cells) > 1 and not any(cells[1:]) and bool(NO_VALUE.search(cells[0]))
        is_odd = len(cells) > 2 or self.layout.likeness.numeric[0]
        return bool(TOTAL.fullmatch(cells[0])) or (is_alone and is_odd)

    def _batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        return self._split_by_arrow(names) if self.is_regular else self._split_by_line(names)

    def _split_by_arrow(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        def judge(row: Any) -> str:
            return "error" if tidy(row.text.replace(self.layout.delimiter, "")) else "skip"

        try:
            with self.stream() as file:
                yield from pyarrow.csv.open_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        use_threads=False,
                        block_size=BLOCK,
                        skip_rows=self.layout.start,
                        column_names=self.names,
                        encoding=self.encoding,
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.layout.delimiter, newlines_in_values=True, invalid_row_handler=judge
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.string()), include_columns=names
                    ),
                )
        except (pa.ArrowInvalid, UnicodeError):
            raise _Irregular from None

    def _split_by_line(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        places = {name: index for index, name in enumerate(self.names)}
        with self._text() as file:
            rows = (row for _, row in self.records.of(islice(file, self.layout.start, None)))
            while columns := list(zip(*islice(rows, 1 + BLOCK // 16 // len(places)), strict=True)):
                yield pa.record_batch([pa.array(columns[places[name]], pa.string()) for name in names], names)

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        try:
            with io.TextIOWrapper(self.stream(), self.encoding, newline="") as file:
                yield file
        except UnicodeError as error:
            raise UserError(
                f"{self.source} is not {self.encoding} text throughout ({error}). Set `encoding`, or save it "
                "as UTF-8."
            ) from None
