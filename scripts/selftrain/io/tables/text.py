"""Opens a file of delimited text, plain or gzipped."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import chardet

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.columns.frames import Table
from selftrain.io.compression import is_gzipped, opened, undamaged
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log
from selftrain.io.tables.delimited import TextTable
from selftrain.io.tables.layout import DELIMITERS
from selftrain.io.tables.sheet import Sheet

UNICODE = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


def open_text(path: Path, reading: ReadOptions, log: Log, like: Table | None) -> Sheet:
    stream = partial(opened, path)
    with undamaged(path):
        sample = _measured(stream, path)
        encoding = reading.encoding
        if encoding == "auto":
            # A few accents cannot tell one code page from another, so any other text is in the usual one.
            guess = chardet.detect(sample, include_encodings=[*UNICODE, Table.encoding])["encoding"]
            encoding = str(guess) if "utf" in str(guess).lower() else (like or Table).encoding
        table = TextTable(stream, str(path), _codec(encoding), reading, like)
        shown = "UTF-8" if table.encoding == "utf-8" else table.encoding
        log.notes.append(f"{path}: {shown} text, separated by {DELIMITERS[table.layout.delimiter]}.")
        if reading.encoding == "auto" and table.encoding == "cp1252":
            log.warnings.append(
                f"{path} is read as Western Windows text. If names look wrong, set `encoding`."
            )
        return table.sheet(log)


def _measured(stream: Callable[[], IO[bytes]], path: Path) -> bytes:
    """Check the file against the limits, and return its text from where it stops being plain ASCII."""
    limits.BYTES.check(path.stat().st_size, path)
    limit = limits.GZIP if is_gzipped(path) else limits.BYTES
    sample = b""
    size = 0
    lines = 0
    with stream() as file:
        while block := file.read(limits.LINE.most + 4):
            size = size + len(block)
            ends = block.count(b"\n") or block.count(b"\r")
            lines += ends
            limit.check(size, path)
            limits.ROWS.check(lines - 1, path)
            limits.LINE.check(0 if ends else len(block), path)
            if sample or not block.isascii() or b"\0" in block:
                start = 0 if sample else len(re.split(b"[\0\x80-\xff]", block, maxsplit=1)[0]) // 4 * 4
                sample += block[start : start + max(0, (1 << 18) - len(sample))]
    return sample


def _codec(name: str) -> str:
    try:
        "a".encode(name)  # Lookup alone accepts codecs that are not for text.
        return codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise UserError(f"encoding = {name!r} is not known. Try utf-8, utf-16 or cp1252.") from None
