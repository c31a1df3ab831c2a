"""CSV and its relatives. Every cell is read as text, a few columns at a time to bound the memory."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from selftrain.core.errors import UserError
from selftrain.data.inputs import Reading
from selftrain.data.parts import Log, counted
from selftrain.data.spellings import tidy
from selftrain.data.tables.layout import DELIMITERS, Layout, find_layout
from selftrain.data.tables.numbers import decimal_mark
from selftrain.data.tables.sheet import Sheet, column_names

TEXT_AT_ONCE = 300e6  # bytes
BLOCK = 1 << 22
# Single-byte code pages cannot be told apart from a few accents, so only the commonest is tried.
NARROW = ["utf_8", "cp1252"]
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)


def open_text(path: Path, reading: Reading, log: Log) -> Sheet:
    with path.open("rb") as file:
        opener: Any = gzip.open if file.read(2) == b"\x1f\x8b" else open
    stream = partial(opener, path, "rb")
    try:
        encoding = _encoding(stream, path, reading.encoding)
        table = TextTable(stream, str(path), encoding, reading)
        log.notes.append(
            f"{path}: {'UTF-8' if encoding == 'utf-8' else encoding} text, separated by "
            f"{DELIMITERS[table.layout.delimiter]}."
        )
        if reading.encoding == "auto" and not encoding.startswith("utf"):
            log.cautions.append(
                f"{path} is read as Western Windows text. If names look wrong, set `encoding`."
            )
        return table.sheet(log)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path}: the file is cut short or damaged ({error}).") from None


def _encoding(stream: Callable[[], IO[bytes]], path: Path, setting: str) -> str:
    if setting == "auto":
        with stream() as file:
            # Plain ASCII says nothing, so the first block with anything else is the sample.
            while (block := file.read(BLOCK)) and block.isascii() and b"\0" not in block:
                pass
            wide = block.count(0) > len(block) / 10
            block += b"" if wide else file.readline()
        matches = charset_normalizer.from_bytes(block, cp_isolation=WIDE if wide else NARROW, threshold=100)
        # Text is hardly ever valid UTF-8 by accident, however odd its words look.
        match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        if match is None:
            raise UserError(f"{path} is not text in a known encoding. Set `encoding`, or save it as UTF-8.")
        setting = match.encoding
    try:
        "a".encode(setting)  # Lookup alone accepts codecs that are not for text.
        return codecs.lookup(setting).name.removesuffix("-sig")
    except LookupError:
        raise UserError(f"encoding = {setting!r} is not known. Try utf-8, utf-16 or cp1252.") from None


class TextTable:
    """Delimited text that can be opened again and again."""

    def __init__(
        self,
        stream: Callable[[], IO[bytes]],
        source: str,
        encoding: str,
        reading: Reading,
        delimiter: str | None = None,
    ) -> None:
        self.stream, self.source, self.encoding, self.reading = stream, source, encoding, reading
        with self._text() as file:
            lines = list(islice(file, 60))
            lines += file.readlines(200_000)
        if any("\0" in line for line in lines):
            raise UserError(
                f"{source} holds NUL bytes, unlike {encoding} text. Remove them, or set `encoding`."
            )
        lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
        self.layout: Layout = find_layout(lines, reading.target, source, delimiter)
        self.names = column_names(self.layout.header, f"{source}, line {self.layout.header_line}")

    def sheet(self, log: Log) -> Sheet:
        layout = self.layout
        if layout.titled:
            log.notes.append(
                f"{self.source}: the header is line {layout.header_line}; lines above are skipped."
            )
        keep, size = self._survey(log)
        if not keep.any():
            raise UserError(f"{self.source}: there are no rows below the header.")
        decimal = self.reading.decimal if self.reading.decimal != "auto" else decimal_mark(layout.sample)
        if decimal == ",":
            log.notes.append(f"{self.source}: numbers have decimal commas.")
        at_once = max(1, int(len(self.names) * TEXT_AT_ONCE / size))

        def columns(names: list[str]) -> Iterator[pa.Array]:
            for start in range(0, len(names), at_once):
                group = names[start : start + at_once]
                table = pa.Table.from_batches(self._batches(group))
                for name in group:
                    yield (table[name] if keep.all() else table[name].filter(keep)).combine_chunks()
                del table

        def place(row: int) -> str:
            return f"line {self._line(int(np.flatnonzero(keep)[row]))}"

        return Sheet(
            self.source, self.names, int(keep.sum()), columns, place, decimal, layout.delimiter != ";"
        )

    def _survey(self, log: Log) -> tuple[np.ndarray, int]:
        """Which records are data, and their size in bytes."""
        keeps, size, seen = [np.zeros(0, bool)], 0, 0
        tail: list[tuple[int, pa.RecordBatch]] = []
        swallowed = r"[\r\n]" + f"[^\\r\\n]*[{self.layout.delimiter}]" * min(len(self.names) - 1, 20)
        for batch in self._batches(self.names):
            if (row := pc.index(pc.match_substring_regex(batch.columns[-1], swallowed), True).as_py()) >= 0:
                raise UserError(
                    f"{self.source}, line {self._line(seen + row)}: a quote is not closed, so the lines "
                    "below it would be read as one cell."
                )
            first = pc.utf8_trim(batch.column(0), " \t\xa0\ufeff\x1a")
            empty = pc.equal(first, "")
            repeated = pc.equal(first, self.layout.header[0].strip())
            for column, name in zip(batch.columns[1:], self.layout.header[1:], strict=True):
                if not pc.any(pc.or_(empty, repeated)).as_py():
                    break
                cells = pc.utf8_trim_whitespace(column)
                empty = pc.and_(empty, pc.equal(cells, ""))
                repeated = pc.and_(repeated, pc.equal(cells, name.strip()))
            keeps.append(~np.asarray(pc.or_(empty, repeated)))
            last = [(seen + int(row), batch.slice(row, 1)) for row in np.flatnonzero(keeps[-1])[-5:]]
            tail, size, seen = [*tail[-5:], *last], size + batch.nbytes, seen + len(batch)
        keep = np.concatenate(keeps)
        if not keep.all():
            log.notes.append(
                f"{self.source}: skipped {counted((~keep).sum(), 'empty or repeated header row')}."
            )
        for record, row in reversed(tail):
            cells = [tidy(column[0].as_py()) for column in row.columns]
            if not self._is_footer(cells):
                break
            keep[record] = False
            log.cautions.append(f"{self.source}: skipped {cells[0]!r} at the end, as a total or a footnote.")
        return keep, size

    def _is_footer(self, cells: list[str]) -> bool:
        if TOTAL.fullmatch(cells[0]):
            return sum(tidy(row[0]) == cells[0] for row in self.layout.sample) <= 1
        return len(cells) > 2 and not any(cells[1:]) and " " in cells[0]

    def _batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        def judge(row: Any) -> str:
            is_blank = not tidy(row.text.replace(self.layout.delimiter, ""))
            return "skip" if is_blank or row.text.startswith("#") else "error"

        try:
            with self.stream() as file:
                yield from pyarrow.csv.open_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        use_threads=False,
                        block_size=BLOCK,
                        skip_rows=self.layout.header_line,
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
        except (pa.ArrowInvalid, UnicodeError) as error:
            raise self._diagnosis(error) from None

    def _diagnosis(self, error: Exception) -> UserError:
        """Arrow does not know line numbers, so the fault is looked for again, slowly."""
        width, delimiter = len(self.names), self.layout.delimiter
        for line, row in self._records():
            if len(row) != width and tidy("".join(row)) and not row[0].startswith("#"):
                cause = (
                    f"Put quotes around cells that contain {DELIMITERS[delimiter]}."
                    if len(row) > width
                    else "The line is cut short, has an unclosed quote, or is not part of the table."
                )
                return UserError(
                    f"{self.source}, line {line}: {delimiter.join(row)[:60]!r} has "
                    f"{counted(len(row), 'cell')}, but the header on line {self.layout.header_line} has "
                    f"{width}. {cause}"
                )
        return UserError(f"{self.source} cannot be read as a table ({error}).")

    def _line(self, record: int) -> int:
        lines = (line for line, row in self._records() if len(row) == len(self.names))
        return next(islice(lines, record, None), self.layout.header_line + record + 1)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The records below the header, each with the line on which it starts."""
        line = start = self.layout.header_line
        with self._text() as file:
            reader = csv.reader(islice(file, start, None), delimiter=self.layout.delimiter)
            try:
                for row in reader:
                    yield line + 1, row
                    line = start + reader.line_num
            except csv.Error:
                raise UserError(f"{self.source}, line {line + 1}: a quote is not closed.") from None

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
