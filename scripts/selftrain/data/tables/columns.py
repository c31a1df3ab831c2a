"""Decides whether a column holds numbers or categories, and converts it."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selftrain.core.errors import UserError
from selftrain.data.parts import Log
from selftrain.data.spellings import MISSING, PERHAPS_MISSING, caseless, tidy
from selftrain.data.tables.dates import dates, days
from selftrain.data.tables.numbers import numbers, plain_numbers
from selftrain.data.tables.sheet import Sheet

TRUE, FALSE = ["true", "yes", "wahr", "vrai"], ["false", "no", "falsch", "faux"]
WORDS = {"none", "nil", "unknown"}  # missing among numbers, but categories among text
FEW_VALUES = 10  # so few numbers beside some text, as in 1, 2, 3, 4+, are categories


def convert(
    name: str, pieces: list[tuple[Sheet, pa.Array]], decimal: str, log: Log
) -> np.ndarray | pd.Categorical:
    """One column over all files: float64 with NaN for a missing value, or categories."""
    parsed = [_numeric(cells, name, sheet, decimal, log) for sheet, cells in pieces]
    values = np.concatenate([piece for piece, _ in parsed])
    strays = sum(int(others.sum()) for _, others in parsed)
    if not strays:
        _refuse_first([np.abs(piece) > np.finfo(np.float32).max for piece, _ in parsed], name, pieces, True)
        return values
    found = values[~np.isnan(values)]
    many = len(pd.unique(found)) > FEW_VALUES
    if many and (len(found) >= 4 * strays or not parsed[0][1].any()):
        _refuse_first([others for _, others in parsed], name, pieces, False)
    if len(found) >= strays:
        log.cautions.append(f"The column {name!r} mixes numbers and text, so it is read as text.")
    return _categories(pa.concat_arrays([as_text(cells) for _, cells in pieces]), name, log)


def as_text(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.string())


def _refuse_first(
    faults: list[np.ndarray], name: str, pieces: list[tuple[Sheet, pa.Array]], infinite: bool
) -> None:
    for wrong, (sheet, cells) in zip(faults, pieces, strict=True):
        if wrong.any():
            row = int(wrong.argmax())
            problem = (
                "is infinite or too large for a 32-bit number"
                if infinite
                else "is not a number like the rest of the column (`decimal` sets the decimal mark)"
            )
            raise UserError(
                f"{sheet.at(row, name)}: {cells[row].as_py()!r} {problem}. Correct or empty the cell, "
                "or add the column to `ignore`."
            )


def _numeric(
    cells: pa.Array, name: str, sheet: Sheet, decimal: str, log: Log
) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which cells are neither a value nor missing."""
    none = np.zeros(len(cells), bool)
    kind = cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        log.notes.append(f"The dates in {name!r} are read as days since 1970.")
        return days(pd.to_datetime(cells.to_pandas(), utc=True)), none
    if pa.types.is_duration(kind):
        return cells.to_pandas().dt.total_seconds().to_numpy(), none
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), none

    cells = as_text(cells)
    if (values := plain_numbers(pc.if_else(pc.equal(cells, ""), None, cells), sheet)) is not None:
        return values, none
    cells = pc.utf8_trim(cells, ' \t\r\n\xa0\u202f\u200b\u200e\u200f\ufeff\x1a"')
    lower = pc.utf8_lower(cells)
    missing = pc.is_in(lower, pa.array(sorted(MISSING | PERHAPS_MISSING)))
    cells, lower = pc.if_else(missing, None, cells), pc.if_else(missing, None, lower)
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan), none
    true, false = (np.asarray(pc.is_in(lower, pa.array(words))) for words in (TRUE, FALSE))
    if true.sum() + false.sum() + cells.null_count == len(cells):
        return np.where(true | false, true, np.nan), none
    if not pc.any(pc.match_substring_regex(lower.unique(), r"\d|^[+-]?inf(inity)?$")).as_py():
        return np.full(len(cells), np.nan), np.asarray(cells.is_valid())
    if (values := dates(cells, name, sheet)) is not None:
        log.notes.append(f"The dates in {name!r} are read as days since 1970.")
        return values, none
    return numbers(cells, name, sheet, decimal)


def _categories(cells: pa.Array, name: str, log: Log) -> pd.Categorical:
    """Sorted categories. Words that differ only in case take their commonest spelling."""
    coded = cells.fill_null("").dictionary_encode()
    codes = np.asarray(coded.indices)
    texts = [tidy(text) for text in coded.dictionary.to_pylist()]
    absent = (MISSING | PERHAPS_MISSING) - WORDS
    usual: dict[str, str] = {}
    for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
        if texts[code].casefold() not in absent:
            usual.setdefault(caseless(texts[code]), texts[code])
    if merged := next((text for text in texts if usual.get(caseless(text), text) != text), None):
        log.notes.append(
            f"In {name!r}, values such as {merged!r} and {usual[caseless(merged)]!r} are merged."
        )
    categories = sorted(usual.values())
    position = {caseless(text): index for index, text in enumerate(categories)}
    recoded = np.array([position.get(caseless(text), -1) for text in texts])
    return pd.Categorical.from_codes(recoded[codes], categories)
