"""The sizes past which data is refused. Each is checked before that much is held in memory."""

from typing import NamedTuple

from selftrain.core.errors import UserError


class Limit(NamedTuple):
    most: int
    of: str
    remedy: str

    def check(self, size: float, source: object) -> None:
        if size > self.most:
            raise UserError(f"{source} is past the limit of {self.most:,} {self.of}. {self.remedy}")


_SAMPLE = "Give a random sample of its rows."
ROWS = Limit(20_000_000, "rows or lines", _SAMPLE)
COLUMNS = Limit(100_000, "columns in a table", "Save the numbers with numpy.savez, or keep fewer columns.")
CELLS = Limit(2_000_000_000, "values (rows × columns)", "Keep fewer rows or columns.")
BYTES = Limit(16_000_000_000, "bytes, once unpacked", _SAMPLE)
LINE = Limit(1 << 22, "bytes in one line", "Check that it is a table.")
GZIP = Limit(2_000_000_000, "bytes, once unpacked, for a gzip file", "Unpack it first.")
WORKBOOK = Limit(1_000_000_000, "bytes, once unpacked, for a workbook", "Save the sheet as CSV.")
SHEET = Limit(50_000_000, "cells (rows × columns in use) in a sheet", "Save the sheet as CSV.")
FILES = Limit(2_000_000, "files in a folder", "Give a random sample of them.")
PIXELS = Limit(150_000_000, "pixels in one image", "Scale it down.")


def check_table(rows: int, columns: int, source: object) -> None:
    for limit, used in ((ROWS, rows), (COLUMNS, columns), (CELLS, rows * columns)):
        limit.check(used, source)
