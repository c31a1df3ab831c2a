"""One table file, seen as named columns that are loaded a few at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import pyarrow as pa

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.columns.spellings import tidy
from selftrain.io.parts import row_number


@dataclass(frozen=True)
class Sheet:
    source: str
    names: list[str]
    rows: int
    columns: Callable[[list[str]], Iterator[pa.Array]]  # the named columns, in the order asked for
    place: Callable[[int], str] = row_number
    decimal: str | None = None  # the mark that the file as a whole uses, if that is known
    delimiter: str = ","
    first_row: list[str] | None = None  # where there is no header
    encoding: str = "utf-8"
    overhang: bool = False  # as in `Table`, like `skipped`
    skipped: list[str] = field(default_factory=list)
    vectors: list[str] = field(default_factory=list)  # the columns whose cells are lists of numbers
    index: list[str] = field(default_factory=list)  # those that were a DataFrame's index
    categorical: list[str] = field(default_factory=list)  # and those that it held as categories
    pictures: list[str] = field(default_factory=list)  # the columns whose cells are files' bytes
    nested: list[str] = field(default_factory=list)  # those with other structures, which cannot be read
    class_names: dict[str, dict[str, str]] = field(default_factory=dict)  # of the codes in some columns

    def __str__(self) -> str:
        return self.source

    @property
    def headed(self) -> bool:
        return self.first_row is None

    def at(self, row: int, name: str) -> str:
        return f"{self.source}, {self.place(row)}, column {name!r}"

    def renamed(self, pairs: dict[str, str]) -> Sheet:
        """With the keys of `pairs` as the names of its values."""
        new = {old: name for name, old in pairs.items()}
        names = [new.get(name, name) for name in self.names]
        return replace(self, names=names, columns=lambda some: self.columns([pairs.get(n, n) for n in some]))


def column_names(header: list[str], source: str) -> list[str]:
    """Tidy and distinct names. A column without one is called what pandas would call it."""
    limits.COLUMNS.check(len(header), source)
    names = [tidy(name) for name in header]
    given = Counter(filter(None, names))
    for name, count in given.most_common(1):
        if count > 1:
            raise UserError(
                f"{source}: {count} columns are named {name!r}. Give each column its own name, or set "
                "`header: false` if this row holds values."
            )
    for index in (index for index, name in enumerate(names) if not name):
        options = (f"Unnamed: {index}{f'.{copy}' if copy else ''}" for copy in range(len(names)))
        names[index] = next(option for option in options if option not in given)
    return names
