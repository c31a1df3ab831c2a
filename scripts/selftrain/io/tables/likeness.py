"""Tells a table's rows from its other lines, by what the rows of a sample are like."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from selftrain.io.columns.spellings import NO_NUMBER, tidy

ENDS = 100  # of a wide table, so many columns at each end are looked at
is_numeric = re.compile(r"[\W_]{0,4}\d|[+-]?inf").match  # dates and amounts too


class Votes(NamedTuple):
    """A line's cells that are like, or unlike, those of their columns."""

    numbers: int
    not_numbers: int
    usual_words: int
    unusual_words: int


class Likeness:
    def __init__(self, rows: list[list[str]], width: int) -> None:
        self.width = width
        self.numeric: dict[int, bool] = {}
        self.values: dict[int, Counter[str]] = {}
        rows = [row for row in rows if len(row) == width]
        for index in {*range(width)[:ENDS], *range(width)[-ENDS:]}:
            values = Counter(filter(None, map(_value, (row[index] for row in rows))))
            self.numeric[index] = (
                sum(values[text] for text in values if is_numeric(text)) > 0.8 * values.total()
            )
            self.values[index] = values

    def recurs(self, index: int, cell: str) -> bool:
        return _value(cell) in self.values.get(index, ())

    def has_few(self, index: int) -> bool:
        return len(self.values[index]) <= self.values[index].total() / 3

    def votes(self, row: list[str]) -> Votes:
        votes = [0, 0, 0, 0]
        for index, values in self.values.items():
            if index < len(row) and (text := _value(row[index])):
                if self.numeric[index] and (is_numeric(text) or text not in values):
                    votes[0 if is_numeric(text) else 1] += 1
                elif self.has_few(index):
                    votes[2 if text in values else 3] += 1
        return Votes(*votes)

    def is_row(self, row: list[str]) -> bool:
        """Whether the cells that a line has could be the beginning of a row."""
        votes = self.votes(row)
        return len(row) <= self.width and not votes.not_numbers and votes.unusual_words <= votes.usual_words


def _value(cell: str) -> str:
    return _tidied(cell[:200])


@lru_cache(maxsize=2**16)  # several layouts are tried on the same sample
def _tidied(cell: str) -> str:
    text = tidy(cell).strip('"').casefold()
    return "" if text in NO_NUMBER else text
