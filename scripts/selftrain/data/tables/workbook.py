"""Excel workbooks. A sheet is written out as text in memory, so that it follows the same rules as CSV."""

from __future__ import annotations

import csv
import io
import warnings
from pathlib import Path

import openpyxl

from selftrain.core.errors import UserError
from selftrain.data.inputs import Reading
from selftrain.data.parts import Log, listed
from selftrain.data.spellings import tidy
from selftrain.data.tables.delimited import TextTable
from selftrain.data.tables.sheet import Sheet


def open_workbook(path: Path, reading: Reading, log: Log) -> Sheet:
    """The visible sheet that names the target near its top; of several or none, the longest."""
    try:
        sheets = _cells(path, "," if reading.decimal == "," else ".")
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise UserError(
            f"{path}: the workbook is cut short, damaged, protected by a password or not .xlsx ({error})."
        ) from None
    if not sheets:
        raise UserError(f"{path}: every sheet is empty.")

    def rank(title: str) -> tuple[bool, int]:
        top = {tidy(cell).casefold() for row in sheets[title][:50] for cell in row}
        return reading.target.casefold() in top, sum(map(any, sheets[title]))

    title = max(sheets, key=rank)
    if others := [other for other in sheets if other != title]:
        log.cautions.append(f"{path}: read the sheet {title!r}, and not {listed(others)}.")
    width = max(map(len, sheets[title]))
    text = io.StringIO()
    csv.writer(text).writerows(row + [""] * (width - len(row)) for row in sheets[title])
    data = text.getvalue().encode()
    return TextTable(lambda: io.BytesIO(data), str(path), "utf-8", reading, ",").sheet(log)


def _cells(path: Path, decimal: str) -> dict[str, list[list[str]]]:
    sheets = {}
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions, which are not read
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size.
            rows = [[_text(value, decimal) for value in row] for row in sheet.iter_rows(values_only=True)]
            if sheet.sheet_state == "visible" and any(map(any, rows)):
                sheets[sheet.title] = rows
    return sheets


def _text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A fourth decimal keeps 1.234 from being taken for a thousand.
        return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal)
    return "" if value is None else " ".join(str(value).splitlines())
