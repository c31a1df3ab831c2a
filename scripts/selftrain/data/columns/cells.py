"""One column's cells, whatever pandas holds them as. Each distinct text is looked at once."""

from functools import cached_property
from numbers import Number

import numpy as np
import pandas as pd

from selftrain.data.columns.dates import Dates, days
from selftrain.data.columns.numbers import Numerals
from selftrain.data.columns.spellings import INVISIBLE, NO_NUMBER, TRUTHS, tidy


class Cells:
    """`typed` has the rows that are numbers or moments already, and `codes` the others' places in `text`."""

    def __init__(self, column: pd.Series) -> None:
        self.is_dated, distinct = column.dtype.kind == "M", pd.Series([], dtype=object)
        self.codes = np.broadcast_to(np.intp(-1), len(column))
        if self.is_dated:
            self.typed = days(column)
        elif column.dtype.kind == "m":
            self.typed = column.dt.total_seconds().to_numpy(float, na_value=np.nan)
        elif column.dtype.kind in "biuf":
            self.typed = column.to_numpy(float, na_value=np.nan)
        else:
            self.codes, distinct = pd.factorize(column)
            self.typed = np.full(len(column), np.nan)
            if not isinstance(distinct.dtype, pd.StringDtype):
                numbers = np.array(
                    [v if isinstance(v, Number | np.bool_) else np.nan for v in distinct], float
                )
                self.typed = self.by_row(numbers, np.nan)
                self.codes = np.where(np.isnan(self.typed), self.codes, -1)
                distinct = [str(v) if np.isnan(n) else "" for v, n in zip(distinct, numbers, strict=True)]
        self.text = pd.Series(distinct, dtype="string")

    def by_row(self, values: np.ndarray, otherwise: object) -> np.ndarray:
        """From a value for each distinct text, one for each row."""
        return np.append(values, np.array([otherwise], values.dtype))[self.codes]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.text) + 1)[1:]

    @cached_property
    def tidied(self) -> list[str]:
        return [tidy(text) for text in self.text.tolist()]

    @cached_property
    def trimmed(self) -> pd.Series:
        return self.text.str.strip(f' \t\r\n\xa0\u202f\u3000"{INVISIBLE}')

    @cached_property
    def lower(self) -> pd.Series:
        return self.trimmed.str.lower()

    @cached_property
    def filled(self) -> np.ndarray:
        """Whether a text is more than a word for a missing number."""
        return ~self.lower.isin(NO_NUMBER).to_numpy(bool)

    @cached_property
    def truths(self) -> np.ndarray:
        """1 for yes, 0 for no, and NaN for any other text."""
        values, known = np.full(len(self.text), np.nan), self.lower.isin(list(TRUTHS)).to_numpy(bool)
        values[known] = [TRUTHS[word] for word in self.lower[known]]
        return values

    @cached_property
    def numerals(self) -> Numerals:
        return Numerals(self.trimmed)

    @cached_property
    def dates(self) -> Dates:
        return Dates(self.trimmed)
