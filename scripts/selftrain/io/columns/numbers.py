"""Reads text as numbers, in whichever convention they were written."""

import numpy as np
import pandas as pd

from selftrain.io.columns.spellings import NARROW

_SIGN, _WORD = "[$€£¥₹%]", "[A-Za-zµ°][A-Za-z/²³]{0,3}"
_PLAIN = NARROW | str.maketrans("−–’\xa0\u2009\u202f\u2007", "--'    ")


def _pattern(decimal: str) -> str:
    group = "," if decimal == "." else r"\."
    whole = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}|\d+"
    number = (
        rf"[+-]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?|[iI]nf(?:inity)?|INF)"
    )
    return number.replace(r"\d", "[0-9]")


PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def holds(text: pd.Series, pattern: str) -> np.ndarray:
    return text.str.contains(pattern).to_numpy(bool)


class Numerals:
    """Texts that may be numbers. A convention is a decimal mark."""

    conventions = (".", ",")

    def __init__(self, text: pd.Series) -> None:
        self.unit = ""
        self._percent = np.zeros(len(text), bool)
        if holds(text, r"[^0-9.,eE+\-]|-$").any():
            if holds(text, "[^ -~€£¥₹]").any():
                text = text.str.translate(_PLAIN)
            text = text.str.removeprefix("'")
            marked = text[holds(text, f"{_SIGN}|[0-9.] {_WORD}$")]
            units = marked.str.replace(f"^.*({_SIGN}).*$|^.* ", r"\1", regex=True).unique()
            if len(units) == 1:
                self.unit = units[0]
                self._percent = holds(text, "%")
                text = text.str.replace(f" ?{_SIGN} ?| {_WORD}$", "", regex=True)
            # Accountants' negatives: (12) and 12-.
            text = text.str.replace(r"^\((.+)\)$|^([0-9.,' ]+)-$", r"-\1\2", regex=True)
        self._text = text
        self.fits = {mark: text.str.fullmatch(PATTERNS[mark]).to_numpy(bool) for mark in self.conventions}

    def unclear(self, marks: str) -> np.ndarray:
        """Where one of `marks` may set off decimals or thousands."""
        return self.fits["."] & self.fits[","] & holds(self._text, f"[{marks}]")

    def values(self, mark: str) -> np.ndarray:
        text = self._text[self.fits[mark]]
        for group in (" ", "'", "," if mark == "." else "."):
            text = text.str.replace(group, "")
        values = np.full(len(self._text), np.nan)
        values[self.fits[mark]] = text.str.replace(",", ".").to_numpy(object).astype(float)
        return np.where(self._percent, values / 100, values)
