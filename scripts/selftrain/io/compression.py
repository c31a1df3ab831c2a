"""Compressed files."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError


def is_gzipped(path: Path) -> bool:
    """Browsers unpack downloads without renaming them, so the name does not tell."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def opened(path: Path) -> Any:
    return gzip.open(path) if is_gzipped(path) else path.open("rb")


@contextmanager
def undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path}: the file is cut short or damaged ({error}).") from None


def unpacked_size(path: Path) -> int:
    """Of a zip, whose members `zipfile` never reads past their stated sizes; or else of the file itself."""
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
    return path.stat().st_size
