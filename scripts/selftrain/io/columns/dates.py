"""Reads text as dates, in days since 1970."""

import re
import warnings

import numpy as np
import pandas as pd

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})"
_NAMED = rf"\d\d?[-. ]+{_MONTH}[-., ]+(?:\d\d|\d{{4}})|{_MONTH}\.? \d\d?,? \d{{4}}"
DATE = re.compile(
    rf"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED})(?:[T, ]+\d\d?:\d\d.*)?", re.IGNORECASE | re.ASCII
)
_COMPACT = re.compile(r"[12]\d{3}[01]\d[0-3]\d", re.ASCII)
_PIECES = re.compile(rf"(\d\d?)[-/. ]+(\d\d?|{_MONTH})[-/., ]+(\d+)(.*)", re.IGNORECASE | re.ASCII)


def days(moments: pd.Series) -> np.ndarray:
    seconds = pd.to_datetime(moments, utc=True).dt.tz_localize(None).to_numpy("datetime64[s]")
    return (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")


class Dates:
    """Texts that may be dates. A convention is an order of day, month and year.

    A year of two digits falls in the hundred years from `first_year`; without one, within 50 of today.
    """

    conventions = ("mdy", "dmy")

    def __init__(self, text: list[str]) -> None:
        self._text = [t if DATE.fullmatch(t) or _COMPACT.fullmatch(t) else None for t in text]
        matches = ((at, _PIECES.match(t)) for at, t in enumerate(self._text) if t)
        self._pieces = {at: match.groups() for at, match in matches if match}
        shaped = np.array([t is not None for t in self._text], bool)
        self.fits = {order: shaped.copy() for order in (*self.conventions, "ymd")}
        self.unclear = np.zeros(len(shaped), bool)
        for at, (first, second, last, _) in self._pieces.items():
            if second.isdigit():
                self.fits["mdy"][at], self.fits["dmy"][at] = int(first) <= 12, int(second) <= 12
                self.fits["ymd"][at] = int(second) <= 12 and len(last) == 2
                self.unclear[at] = int(first) != int(second)

    def _parts(self, order: str) -> dict[int, tuple[str, ...]]:
        """Year, month, day and time of those that do not begin with a whole year."""
        places = {"mdy": (2, 0, 1, 3), "dmy": (2, 1, 0, 3), "ymd": (0, 1, 2, 3)}
        return {
            at: tuple(pieces[place] for place in places[order if pieces[1].isdigit() else "dmy"])
            for at, pieces in self._pieces.items()
        }

    def short_years(self, order: str) -> dict[int, int]:
        return {at: int(parts[0]) for at, parts in self._parts(order).items() if len(parts[0]) <= 2}

    def values(self, order: str, first_year: int | None = None) -> np.ndarray:
        text = list(self._text)
        start = first_year or pd.Timestamp.now().year - 50
        for at, (year, month, day, time) in self._parts(order).items():
            whole = start + (int(year) - start) % 100 if len(year) <= 2 else year
            if month.isdigit():
                text[at] = f"{whole}-{month:0>2}-{day:0>2}{time}"
            else:
                text[at] = f"{day} {month} {whole}{time}"
        fitting = pd.Series(text, dtype=object).where(self.fits[order])
        with warnings.catch_warnings(action="ignore"):  # of time zones that it does not know
            return days(pd.to_datetime(fitting, format="mixed", errors="coerce", utc=True))
