"""Reads a column of dates as days since 1970."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selftrain.core.errors import UserError
from selftrain.data.tables.sheet import Sheet

MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
TIME = r"([T, ]+\d\d?:\d\d.*)?"
YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
NAMED = rf"\d\d?[-. ]+{MONTH}[-., ]+\d{{2,4}}|{MONTH}\.? \d\d?,? \d{{4}}"
DATE = rf"(?i)^({YEAR_FIRST}|{YEAR_LAST}|{NAMED}){TIME}$"


def days(moments: pd.Series) -> np.ndarray:
    seconds = moments.dt.tz_localize(None).to_numpy("datetime64[s]")
    return (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def dates(cells: pa.Array, name: str, sheet: Sheet) -> np.ndarray | None:
    """None unless most cells are shaped like dates."""
    if pc.mean(pc.match_substring_regex(cells.drop_null()[:1000], DATE)).as_py() < 0.8:
        return None
    codes, distinct = pd.factorize(cells.to_pandas())
    text = pd.Series(distinct, dtype=object)
    shaped = np.asarray(pc.match_substring_regex(pa.array(text, pa.string()), DATE))
    text = text.where(shaped)

    def refuse(wrong: np.ndarray, problem: str) -> UserError:
        code = int(wrong.argmax())
        return UserError(
            f"{sheet.at(int(np.argmax(codes == code)), name)}: {distinct[code]!r} {problem}. "
            "Write the dates as YYYY-MM-DD, or add the column to `ignore`."
        )

    pieces = text.str.extract(r"^(\d\d?)([-/.])(\d\d?)[-/.]")
    first, second = (pieces[index].astype(float).to_numpy() for index in (0, 2))
    day_first = (first > 12).any() or (pieces[1] == ".").any()
    if day_first and (second > 12).any():
        if (pieces[1] == ".").any() and not (first > 12).any():
            day_first = False
        else:
            raise refuse(second > 12, "has the month first, unlike other dates in the column")
    elif not day_first and not (second > 12).any() and (unclear := np.abs(first - second) > 0).any():
        raise refuse(unclear, "may have the day or the month first")
    if day_first:
        text = text.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.]", r"\2/\1/", regex=True)
    values = days(pd.to_datetime(text, format="mixed", errors="coerce", utc=True))
    if np.isnan(values).any():
        # Version numbers such as 1.2.10 have the same shape.
        if np.isnan(values).mean() > 0.5:
            return None
        raise refuse(np.isnan(values), "is not a date, unlike the rest of the column")
    return np.append(values, np.nan)[codes]
