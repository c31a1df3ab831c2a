"""One column's cells, whatever pandas holds them as. Each distinct text is looked at once."""

from collections.abc import Collection
from functools import cached_property
from numbers import Number

import numpy as np
import pandas as pd

from selftrain.io.columns.dates import Dates, days
from selftrain.io.columns.numbers import Numerals
from selftrain.io.columns.spellings import INVISIBLE, NO_NUMBER, TRUTHS, tidy

_PADDING = f' \t\r\n\xa0\u202f\u3000"{INVISIBLE}'


class Cells:
    """`typed` has the rows that are numbers or moments already, and `codes` the others' places in `text`."""

    def __init__(self, column: pd.Series | np.ndarray) -> None:
        self.is_dated = column.dtype.kind == "M"
        self.codes = np.broadcast_to(np.intp(-1), len(column))
        self.text = list[str]()
        if isinstance(column, np.ndarray):
            self.typed = column
        elif self.is_dated:
            self.typed = days(column)
        elif column.dtype.kind == "m":
            self.typed = column.dt.total_seconds().to_numpy(float, na_value=np.nan)
        elif column.dtype.kind in "biuf":
            self.typed = column.to_numpy(float, na_value=np.nan)
        else:
            self.codes, distinct = pd.factorize(column)
            self.typed = np.full(len(column), np.nan)
            self.text = np.asarray(distinct, object).tolist()
            if not isinstance(column.dtype, pd.StringDtype):
                numbers = np.array(
                    [v if isinstance(v, Number | np.bool_) else np.nan for v in self.text], float
                )
                self.typed = self.by_row(numbers, np.nan)
                self.codes = np.where(np.isnan(self.typed), self.codes, -1)
                self.text = [str(v) if np.isnan(n) else "" for v, n in zip(self.text, numbers, strict=True)]

    def by_row(self, values: np.ndarray, otherwise: object) -> np.ndarray:
        """From a value for each distinct text, one for each row."""
        return np.append(values, np.array([otherwise], values.dtype))[self.codes]

    def among(self, words: Collection[str]) -> np.ndarray:
        """Which texts, in lower case, are one of `words`."""
        return np.fromiter((text.lower() in words for text in self.trimmed), bool, len(self.text))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.text) + 1)[1:]

    @cached_property
    def tidied(self) -> list[str]:
        return [tidy(text) for text in self.text]

    @cached_property
    def trimmed(self) -> list[str]:
        return [text.strip(_PADDING) for text in self.text]

    @cached_property
    def filled(self) -> np.ndarray:
        """Whether a text is more than a word for a missing number."""
        return ~self.among(NO_NUMBER)

    @cached_property
    def truths(self) -> np.ndarray:
        """1 for yes, 0 for no, and NaN for any other text."""
        return np.array([TRUTHS.get(text.lower(), np.nan) for text in self.trimmed])

    @cached_property
    def numerals(self) -> Numerals:
        return Numerals(pd.Series(self.trimmed, dtype="string"))

    @cached_property
    def dates(self) -> Dates:
        return Dates(self.trimmed)
