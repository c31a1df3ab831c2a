"""Opens a file of delimited text, plain or gzipped."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from selftrain.io.columns.frames import Table
from selftrain.io.compression import opened, undamaged
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log
from selftrain.io.tables.delimited import TextTable
from selftrain.io.tables.layout import DELIMITERS
from selftrain.io.tables.sheet import Sheet
from selftrain.io.text_file import WESTERN, encoding_of


def open_text(path: Path, reading: ReadOptions, log: Log, like: Table | None) -> Sheet:
    encoding = encoding_of(path, reading.encoding, (like or Table).encoding)
    with undamaged(path):
        table = TextTable(partial(opened, path), str(path), encoding, reading, like)
        shown = "UTF-8" if table.encoding == "utf-8" else table.encoding
        log.notes.append(f"{path}: {shown} text, separated by {DELIMITERS[table.layout.delimiter]}.")
        if reading.encoding == "auto" and table.encoding == WESTERN:
            log.warnings.append(
                f"{path} is read as Western Windows text. If names look wrong, set `encoding`."
            )
        return table.sheet(log)
