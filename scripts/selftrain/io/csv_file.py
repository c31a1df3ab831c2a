"""The one way in which a table is written."""

import re
from pathlib import Path
from typing import BinaryIO

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")


def write_csv(table: pd.DataFrame, path: Path | BinaryIO) -> int:
    """Write UTF-8 CSV without the index.

    Text that a spreadsheet would evaluate gets a leading apostrophe. Returns how many cells did.
    """
    altered = 0

    def inert(value: object) -> object:
        nonlocal altered
        if not isinstance(value, str) or not value.startswith(FORMULA_STARTS) or _NUMBER.fullmatch(value):
            return value
        altered += 1
        return f"'{value}"

    safe = table.copy()
    for name in table.columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            safe[name] = table[name].map(inert)
    # With CRLF, the standard's line ending, a field that holds either character is quoted.
    safe.rename(columns=inert).to_csv(path, index=False, encoding="utf-8", lineterminator="\r\n")
    return altered


def unguarded(text: str) -> str:
    """A cell as it was before `write_csv` gave it an apostrophe."""
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text
