"""The one way in which a table is written."""

from pathlib import Path

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV without the index. Text that a spreadsheet would evaluate gets a leading apostrophe."""
    safe = table.copy()
    for name in table.columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            safe[name] = table[name].map(_inert)
    # With CRLF, the standard's line ending, a field that holds either character is quoted.
    safe.rename(columns=_inert).to_csv(path, index=False, encoding="utf-8", lineterminator="\r\n")


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
