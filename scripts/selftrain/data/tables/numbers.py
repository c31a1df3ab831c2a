"""Reads a column of text as numbers, in whichever convention they were written."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selftrain.core.errors import UserError
from selftrain.data.tables.sheet import Sheet

UNIT = r"[$€£¥₹%]| [A-Za-zµ°][A-Za-z/²³]{0,3}$"


def _pattern(decimal: str) -> str:
    group = "," if decimal == "." else r"\."
    whole = rf"[1-9]\d{{0,2}}([{group} ']\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}|\d+"
    return rf"^[+-]?((({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?|[iI]nf(inity)?|INF)$"


PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def decimal_mark(rows: list[list[str]]) -> str | None:
    """The only mark for which the rows hold proof, such as 0,5 or 1.234,5."""
    point, comma = (re.compile(PATTERNS[mark]).match for mark in ".,")
    proven = set()
    for column in zip(*rows[:500], strict=True):
        fits = {(bool(point(cell)), bool(comma(cell))) for cell in map(str.strip, column)}
        # A column that mixes both is a list or a code, or is refused later.
        if ((True, False) in fits) != ((False, True) in fits):
            proven.add("." if (True, False) in fits else ",")
    return proven.pop() if len(proven) == 1 else None


def plain_numbers(cells: pa.Array, sheet: Sheet) -> np.ndarray | None:
    """The quick way, for a column that holds nothing but numbers as programs write them."""
    if sheet.decimal == "," or (sheet.decimal is None and not sheet.point_is_usual):
        return None
    try:
        cells[:100].cast(pa.float64())  # A cast that fails is slow.
        return _floats(cells)
    except pa.ArrowInvalid:
        return None


def numbers(cells: pa.Array, name: str, sheet: Sheet, setting: str) -> tuple[np.ndarray, np.ndarray]:
    """The values, NaN where there is none, and which cells hold something other than a number."""
    percent = np.zeros(len(cells), bool)
    if _matches(cells, r"[^0-9.,eE+\-]|-$").any():
        for pattern, replacement in ((r"\p{Zs}", " "), ("[−–]", "-"), ("’", "'"), ("^'", "")):
            cells = pc.replace_substring_regex(cells, pattern, replacement)
        units = pc.extract_regex(cells, f"(?P<unit>{UNIT})").drop_null().field("unit").unique()
        if len(units) == 1:
            percent = _matches(cells, "%")
            cells = pc.replace_substring_regex(cells, f" ?({UNIT}) ?", "")
        # Accountants' negatives: (12) and 12-.
        cells = pc.replace_substring_regex(cells, r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2")

    fits = {mark: _matches(cells, PATTERNS[mark]) for mark in ".,"}
    only = {mark: int((fits[mark] & ~fits[other]).sum()) for mark, other in (".,", ",.")}
    if setting != "auto":
        mark = setting
    elif any(only.values()):
        mark = max(only, key=lambda mark: only[mark])
    else:
        mark = sheet.decimal or "."
        unclear = fits["."] & _matches(cells, "," if sheet.point_is_usual else "[.,]")
        if sheet.decimal is None and unclear.any():
            row = int(unclear.argmax())
            raise UserError(
                f"{sheet.at(row, name)}: in {cells[row].as_py()!r} the mark may set off decimals or "
                'thousands. Set `decimal: "."` or `decimal: ","`.'
            )
    others = np.asarray(cells.is_valid()) & ~fits[mark]
    cells = pc.if_else(fits[mark], cells, None)
    for group in (" ", "'", "," if mark == "." else "."):
        cells = pc.replace_substring(cells, group, "")
    values = _floats(pc.replace_substring(cells, ",", "."))
    return np.where(percent, values / 100, values), others


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
