"""One table file, seen as named columns that are loaded a few at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from selftrain.core.errors import UserError
from selftrain.data.parts import row_number
from selftrain.data.spellings import tidy


@dataclass(frozen=True)
class Sheet:
    source: str
    names: list[str]
    rows: int
    columns: Callable[[list[str]], Iterator[pa.Array]]  # the named columns, in the order asked for
    place: Callable[[int], str] = row_number
    decimal: str | None = None  # the mark that the file as a whole uses, if that is known
    point_is_usual: bool = True  # with nothing else to go by, 1.234 is less than two

    def at(self, row: int, name: str) -> str:
        return f"{self.source}, {self.place(row)}, column {name!r}"


def column_names(header: list[str], source: str) -> list[str]:
    """Tidy and distinct names. A column without one is called what pandas would call it."""
    names = [tidy(name) or f"Unnamed: {index}" for index, name in enumerate(header)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise UserError(
            f"{source}: {count} columns are named {name!r}. The table needs a header row that gives each "
            "column its own name."
        )
    return names
