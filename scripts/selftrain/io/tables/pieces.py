"""One file's share of a column, and how it is read as the schema says."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property
from itertools import compress, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io.columns.cells import Cells
from selftrain.io.columns.column import Column, Misfit
from selftrain.io.columns.dates import DATE, Dates
from selftrain.io.columns.spellings import ERRORS, PERHAPS_MISSING
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log, quoted
from selftrain.io.tables.sheet import Sheet

_GAPS = pa.array(["", "NA", "N/A", "?", "NULL", "null"])


class Piece:
    def __init__(self, sheet: Sheet, name: str, array: pa.Array) -> None:
        if pa.types.is_dictionary(array.type) and not pa.types.is_string(array.type.value_type):
            array = array.dictionary_decode()
        if pa.types.is_large_string(array.type):
            array = array.cast(pa.string())
        if name in sheet.pictures or "binary" in str(array.type):
            raise UserError(
                f"{sheet.source}: the column {name!r} holds {array.type}, not numbers, text or dates. "
                "Add it to `ignore`."
            )
        if pa.types.is_nested(array.type):
            raise UserError(f"{sheet.source}: the column {name!r} holds lists, which can only be features.")
        self.sheet, self.name, self.array = sheet, name, array
        self._mark = sheet.decimal or (None if sheet.delimiter == ";" else ".")  # that plain numbers have

    @cached_property
    def strings(self) -> pa.Array:
        return self.array if pa.types.is_dictionary(self.array.type) else self.array.cast(pa.string())

    @cached_property
    def text(self) -> Cells:
        return Cells(self.strings.to_pandas())

    @cached_property
    def cells(self) -> Cells:
        """As numbers or moments, where they are stored so or written as programs write them."""
        array, kind = self.array, self.array.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind):
            return Cells(array.to_pandas(date_as_object=False))
        if pa.types.is_string(kind) and self._mark:
            try:
                _plain(array[:100], self._mark)  # A cast that fails is slow.
                array = _plain(array, self._mark)
            except pa.ArrowInvalid:
                return self.text
        elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
            return self.text
        return Cells(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))

    def read_as(self, column: Column) -> Cells:
        """Text that looks like plain numbers is none in a column of dates, or of another decimal mark."""
        is_plain = column.kind == "number" and column.convention in (None, self._mark)
        return self.cells if is_plain or "string" not in str(self.array.type) else self.text

    def is_dated(self) -> bool:
        """Whether most cells are dates. Versions such as 1.2.10 have their shape, but are seldom valid."""
        cells = self.cells
        first = [*islice(compress(cells.trimmed, cells.filled), 1000)]
        if not first:
            return cells.is_dated
        if sum(DATE.fullmatch(text) is not None for text in first) < 0.8 * len(first):
            return False
        dates = Dates(first)
        return any(np.isnan(dates.values(order)).mean() <= 0.5 for order in (*dates.conventions, "ymd"))

    def as_stored(self) -> np.ndarray:
        """Each row's text, as objects that equal rows share."""
        return self.text.by_row(np.array(self.text.text, object), "")

    def values(self, column: Column, reading: ReadOptions, log: Log) -> np.ndarray | pd.Categorical:
        try:
            if column.kind in ("category", "text"):
                self._count_gaps(column, self.text, log)
                return column.words(self.text)
            cells = self.read_as(column)
            column = replace(column, convention=self.convention(column, reading))
            values = column.numbers(cells)
        except Misfit as error:
            raise UserError(
                f"{self.at(error.row)} {error}. Correct or empty the cell, or set the column's kind in "
                "`types`."
            ) from None
        self._count_gaps(column, cells, log)
        in_percent = column.kind == "number" and bool(cells.text) and cells.numerals.unit == "%"
        if in_percent != (column.unit == "%") and not np.isnan(values).all():
            log.warnings.append(
                f"{self.sheet.source}: {self.name!r} is {'' if in_percent else 'not '}in percent, unlike the "
                f"dataset's. In all {counted(len(values), 'row')}, 12% counts as 0.12, and 12 as 12."
            )
        if column.kind == "date" and (short := cells.dates.short_years(column.convention or "mdy")):
            is_short = cells.by_row(np.isin(np.arange(len(cells.text)), list(short)), False)
            low, high = np.sort(values[is_short].astype("datetime64[D]").astype("datetime64[Y]"))[[0, -1]]
            log.warnings.append(
                f"{self.sheet.source}: in {self.name!r}, the year of {counted(is_short.sum(), 'date')} has "
                f"two digits; they are taken as {low} to {high}, in the order {column.convention or 'mdy'}. "
                "If the century is wrong, write the years in full; `date_order` sets the order."
            )
        return values

    def at(self, row: int) -> str:
        return f"{self.sheet.at(row, self.name)}: {str(self.array[row].as_py())[:60]!r}"

    def convention(self, column: Column, reading: ReadOptions, *, or_none: bool = False) -> str | None:
        """The decimal mark or date order: as set, as the cells prove, as the file or else `column` has it."""
        is_date = column.kind == "date"
        cells = self.read_as(column)
        setting = reading.date_order if is_date else reading.decimal
        if not cells.text:
            return column.convention or (None if is_date else self.sheet.decimal)
        texts = cells.dates if is_date else cells.numerals
        proofs = {option: cells.filled & texts.fits[option] for option in texts.conventions}
        proven = max(proofs, key=lambda option: proofs[option].sum())
        if setting != "auto":
            wrong = proofs[proven] & ~texts.fits[setting]
            if wrong.any():
                raise UserError(
                    f"{self.at(int(cells.by_row(wrong, False).argmax()))} does not fit "
                    f"`{'date_order' if is_date else 'decimal'}: {setting}`. Correct the cell, or the "
                    "setting."
                )
            return setting
        if len({int(proof.sum()) for proof in proofs.values()}) > 1:
            return proven
        if is_date:
            is_dotted = any(re.match(r"\d+\.\d+\.", text) for text in cells.trimmed)
            likely = "dmy" if is_dotted and not column.dotted else column.convention
            unclear = cells.dates.unclear
            doubt = "may have the day or the month first. Set `date_order: dmy` or `date_order: mdy`."
        else:
            likely = column.convention or self.sheet.decimal
            unclear = cells.numerals.unclear(".," if self.sheet.delimiter == ";" else ",")
            doubt = 'has a mark that may set off decimals or thousands. Set `decimal: "."` or `decimal: ","`.'
        if likely is None and unclear.any() and not or_none:
            raise UserError(f"{self.at(int(cells.by_row(unclear, False).argmax()))} {doubt}")
        return likely

    def _count_gaps(self, column: Column, cells: Cells, log: Log) -> None:
        """Warn of cells that are taken as missing, and may have said more."""
        is_number = column.kind in ("number", "date") and column.fill is None
        lost = cells.among(
            (ERRORS | PERHAPS_MISSING if is_number else ERRORS) - {*map(str.lower, column.categories)}
        )
        if lost.any():
            log.warnings.append(
                f"{self.sheet.source}: in {self.name!r}, {counted(cells.counts[lost].sum(), 'cell')} with "
                f"{quoted(dict.fromkeys(compress(cells.trimmed, lost)), 4)} taken as missing."
            )


def _plain(cells: pa.Array, mark: str) -> pa.Array:
    cells = pc.if_else(pc.is_in(cells, _GAPS), None, cells)
    if mark == ",":  # A point sets off thousands then, and must make the cast fail.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    return cells.cast(pa.float64())
