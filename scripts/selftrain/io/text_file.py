"""From a file's bytes, plain or gzipped, to text."""

import codecs
import re
from pathlib import Path

import chardet

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.compression import is_gzipped, opened, undamaged

UNICODE = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
WESTERN = "cp1252"


def read_text(path: Path, setting: str = "auto", *, has_rows: bool = True) -> str:
    """All of it. `setting` is the value of `encoding`."""
    encoding = encoding_of(path, setting, has_rows=has_rows)
    try:
        with opened(path) as file:
            return file.read().decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise UserError(f"{path} is not {encoding} text throughout ({error}). Save it as UTF-8.") from None


def encoding_of(path: Path, setting: str, usual: str = WESTERN, *, has_rows: bool = True) -> str:
    """Of a file within the limits. If it `has_rows`, each is a line."""
    with undamaged(path):
        sample = _measured(path, has_rows)
    if setting != "auto":
        return _codec(setting)
    # A few accents cannot tell one code page from another, so any other text is in the usual one.
    guess = str(chardet.detect(sample, include_encodings=[*UNICODE, WESTERN])["encoding"])
    return _codec(guess if "utf" in guess.lower() else usual)


def _measured(path: Path, has_rows: bool) -> bytes:
    """Check the file against the limits, and return its text from where it stops being plain ASCII."""
    limits.BYTES.check(path.stat().st_size, path)
    limit = limits.GZIP if is_gzipped(path) else limits.BYTES
    sample = b""
    size = 0
    lines = 0
    with opened(path) as file:
        while block := file.read(limits.LINE.most + 4):
            size = size + len(block)
            ends = block.count(b"\n") or block.count(b"\r")
            lines += ends
            limit.check(size, path)
            limits.ROWS.check(lines - 1, path)
            limits.LINE.check(0 if ends or not has_rows else len(block), path)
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
