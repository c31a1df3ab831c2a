"""Excel workbooks. A sheet is written out as text in memory, so that it follows the same rules as CSV.

openpyxl's own parser is used directly, as nothing else gives only the cells that hold something, and also
shows formulas without values and merged cells. python-calamine takes such formulas and error cells for empty
ones, and allocates the whole rectangle around the cells.
"""

from __future__ import annotations

import csv
import io
import warnings
from bisect import bisect_right
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io import limits
from selftrain.io.columns.frames import Table
from selftrain.io.columns.spellings import ERRORS, name_key
from selftrain.io.compression import unpacked_size
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log, quoted
from selftrain.io.tables.delimited import TextTable
from selftrain.io.tables.sheet import Sheet

MOST_ROWS = 1 << 20  # Excel's own


class _Grid(WorkSheetParser):
    """One sheet's filled cells, as text by row and column."""

    def __init__(self, sheet: Any, path: Path, decimal: str) -> None:
        book, self.path, self.size = sheet.parent, path, 0
        self.formulas: list[tuple[str, Any]] = []  # the place and the stored value of each
        with sheet._get_source() as source:
            dating = book.epoch, book._date_formats, book._timedelta_formats
            super().__init__(source, sheet._shared_strings, True, *dating)
            rows = (
                (row, {cell["column"]: text for cell in cells if (text := _text(cell, decimal))})
                for row, cells in self.parse()
            )
            self.rows = {row: cells for row, cells in rows if cells}
        if not all(0 < row <= MOST_ROWS for row in self.rows):
            raise ValueError("it has rows beyond Excel's last")

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        if cell["data_type"] == "s":  # One long text may be shared by many cells.
            self.size += len(cell["value"] or "")
            limits.WORKBOOK.check(self.size, self.path)
        if element.find(FORMULA_TAG) is not None:  # An empty result has the type "str".
            self.formulas.append((element.get("r"), "" if element.get("t") == "str" else cell["value"]))
        return cell

    def fill_merged(self) -> int:
        """Give each row of a merged range its value. Returns how many cells the ranges cover."""
        numbers = sorted(self.rows)
        covered = 0
        for merged in self.merged_cells.mergeCell if self.merged_cells else ():
            if text := self.rows.get(merged.min_row, {}).get(merged.min_col):
                below = numbers[bisect_right(numbers, merged.min_row) : bisect_right(numbers, merged.max_row)]
                self.size += len(below) * (len(text) + 20)  # about what the cells would have taken
                limits.WORKBOOK.check(self.size, self.path)
                covered += (len(below) + 1) * merged.size["columns"]
                for row in below:
                    self.rows[row][merged.min_col] = text
        return covered


def open_workbook(path: Path, reading: ReadOptions, log: Log, like: Table | None) -> Sheet:
    """The visible sheet that names most of the known columns near its top; of several, the longest."""
    limits.WORKBOOK.check(unpacked_size(path), path)
    grids = _grids(path, "," if reading.decimal == "," else ".")
    known = set(map(name_key, like.names if like else [reading.target]))

    def rank(title: str) -> tuple[int, int]:
        top = {name_key(cell) for row in list(grids[title].rows.values())[:50] for cell in row.values()}
        return len(known & top), len(grids[title].rows)

    title = max(grids, key=rank)
    grid = grids.pop(title)
    if grids:
        log.warnings.append(f"{path}: read the sheet {title!r}, and not {quoted(grids)}.")
    _check_formulas(grid.formulas, path, log)
    if covered := grid.fill_merged():
        log.warnings.append(
            f"{path}: {covered:,} cells are merged. Each of their rows takes the value, in their first "
            "column."
        )
    used = sorted({column for cells in grid.rows.values() for column in cells})
    limits.SHEET.check(len(grid.rows) * len(used), path)
    text = io.StringIO()
    csv.writer(text).writerows(
        [grid.rows[row].get(column, "") for column in used] if row in grid.rows else []
        for row in range(1, max(grid.rows) + 1)
    )
    data = text.getvalue().encode()
    return TextTable(lambda: io.BytesIO(data), str(path), "utf-8", reading, like, ",").sheet(log)


def _grids(path: Path, decimal: str) -> dict[str, _Grid]:
    # The warnings are about styles and extensions, which are not read.
    with warnings.catch_warnings(action="ignore", category=UserWarning), path.open("rb") as file:
        try:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets
            grids = {
                sheet.title: _Grid(sheet, path, decimal) for sheet in sheets if sheet.sheet_state == "visible"
            }
        except (UserError, MemoryError):
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
            raise UserError(
                f"{path}: the workbook is cut short, damaged, protected by a password or not .xlsx ({error})."
            ) from None
    filled = {title: grid for title, grid in grids.items() if grid.rows}
    if not filled:
        raise UserError(f"{path}: every sheet is empty.")
    return filled


def _check_formulas(formulas: list[tuple[str, Any]], path: Path, log: Log) -> None:
    """Programs that write a workbook do not compute it: openpyxl stores no value, and XlsxWriter 0."""
    remedy = "Open the workbook in a spreadsheet program and save it, which stores their values."
    if empty := [place for place, value in formulas if value is None]:
        log.warnings.append(
            f"{path}: no value is stored for {counted(len(empty), 'formula')}, such as {empty[0]}, so they "
            f"count as empty cells. {remedy}"
        )
    elif formulas and all(value == 0 for _, value in formulas):
        log.warnings.append(f"{path}: the value of all {counted(len(formulas), 'formula')} is 0. {remedy}")


def _text(cell: dict[str, Any], decimal: str) -> str:
    value = cell["value"]
    if cell["data_type"] == "e" and str(value).lower() not in ERRORS:
        return "#ERROR!"
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A fourth decimal keeps 1.234 from being taken for a thousand.
        return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal)
    return "" if value is None else " ".join(str(value).splitlines())
