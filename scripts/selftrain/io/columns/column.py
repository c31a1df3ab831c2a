"""What one column of the training data is, and how any file's cells are read as that."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from selftrain.io.columns.cells import Cells
from selftrain.io.columns.spellings import NO_CATEGORY, TRUTHS, as_number, category_key

LARGEST = float(np.finfo(np.float32).max)


class Misfit(ValueError):
    """A cell that cannot be read as its column is."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def _spelled(number: float) -> str:
    return repr(number).removesuffix(".0")


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # number, date, category or text
    convention: str | None = None  # a number's decimal mark, or a date's order; None if nothing showed it
    dotted: float = 0.0  # the share of dates written with dots, or of whole numbers with dots for thousands
    unit: str = ""
    truths: bool = False  # yes and no are 1 and 0
    fill: float | None = None  # what a missing number means, where the column is a tick box
    complete: bool = False  # no number is missing
    origin: float = 0.0  # taken off, where float32 would blur large numbers that lie close together
    first_year: int | None = None
    categories: list[str] = field(default_factory=list)
    # The rows in each category that `pandas.read_csv` takes for missing, and under "" those that are.
    hidden: dict[str, int] = field(default_factory=dict)

    def numbers(self, cells: Cells, forgiven: Collection[str] = ()) -> np.ndarray:
        """Float64, with NaN for a missing value. The convention holds, unless the cells only fit another."""
        values = cells.typed
        if self.kind == "date" and not cells.is_dated and (values > 1e7).any():  # 20240131
            return self.numbers(Cells(pd.Series(values).map("{:.0f}".format, na_action="ignore")))
        if cells.text and cells.filled.any():
            truths = cells.truths if self.truths else np.full(len(cells.text), np.nan)
            wanted = cells.filled & np.isnan(truths) & ~cells.among({text.lower() for text in forgiven})
            parsed = self._parsed(cells, wanted) if wanted.any() else truths
            values = np.where(cells.codes < 0, values, cells.by_row(np.where(wanted, parsed, truths), np.nan))
        huge = np.abs(values) > LARGEST
        if huge.any():
            raise Misfit(int(huge.argmax()), "is infinite or too large for a 32-bit number")
        return values if self.fill is None else np.nan_to_num(values, nan=self.fill)

    def narrowed(self, values: np.ndarray) -> np.ndarray:
        return (values - self.origin if self.origin else values).astype(np.float32)

    def _parsed(self, cells: Cells, wanted: np.ndarray) -> np.ndarray:
        texts = cells.dates if self.kind == "date" else cells.numerals
        options = [self.convention or texts.conventions[0], *texts.conventions]
        convention = min(options, key=lambda option: (wanted & ~texts.fits[option]).sum())
        if self.kind == "date":
            values = cells.dates.values(convention, self.first_year)
            problem = "is not a date"
        elif self.unit and cells.numerals.unit not in ("", self.unit):
            values = np.array([np.nan if cells.numerals.unit in text else 0 for text in cells.trimmed])
            problem = f"is not in {self.unit}"
        else:
            values = cells.numerals.values(convention)
            problem = "is not a number"
        strays = wanted & np.isnan(values)
        if strays.any():
            raise Misfit(int(cells.by_row(strays, False).argmax()), f"{problem} like the rest of the column")
        return values

    def words(self, cells: Cells) -> pd.Categorical:
        """Each row's category, spelled as in training. Those that training lacked follow `categories`."""
        if self.kind == "text":
            texts = ["" if text.casefold() in {*NO_CATEGORY, "none"} else text for text in cells.tidied]
            rows = cells.by_row(np.array(texts, object), "")
            typed = ~np.isnan(cells.typed)
            rows[typed] = [_spelled(number) for number in cells.typed[typed].tolist()]
            return pd.Categorical(rows)
        known = {text: place for place, text in enumerate(self.categories)}
        folded = {category_key(text): place for text, place in known.items()}
        numbered: dict[float | None, list[int]] = {}
        for text, place in known.items():
            numbered.setdefault(as_number(text), []).append(place)
        truths = {TRUTHS.get(text.lower()): [place] for text, place in known.items()}
        numbered = truths | numbered | {None: []}
        new: list[str] = []

        def place_of(text: str, number: float | None) -> int:
            if text in known or text.casefold() in NO_CATEGORY:
                return known.get(text, -1)
            if category_key(text) not in folded and len(alike := numbered.get(number, [])) == 1:
                return alike[0]
            if category_key(text) not in folded:
                folded[category_key(text)] = len(known) + len(new)
                new.append(text)
            return folded[category_key(text)]

        codes = cells.by_row(
            np.array([place_of(text, as_number(text)) for text in cells.tidied], np.int32), -1
        )
        at, numbers = pd.factorize(cells.typed)
        for index, number in enumerate(numbers.tolist()):
            alike = numbered.get(number, [])
            if len(alike) > 1:
                options = " or ".join(repr(self.categories[place]) for place in alike)
                raise Misfit(
                    int(np.argmax(at == index)), f"was read as a number, and may have been {options}"
                )
        if len(numbers):
            places = np.array([place_of(_spelled(n), n) for n in numbers.tolist()], np.int32)
            codes = np.where(at < 0, codes, places[at])
        return pd.Categorical.from_codes(codes, [*self.categories, *new])

    def unknown(self, words: pd.Categorical) -> str:
        """A sentence that counts the categories that training lacked, or nothing."""
        new = Counter(words[words.codes >= len(self.categories)].tolist() if self.kind == "category" else ())
        shown = ", ".join(f"{text[:40]!r} ({count:,})" for text, count in new.most_common(5))
        if new:
            return (
                f"The column {self.name!r} has an unknown category in {new.total():,} of {len(words):,} "
                f"rows: {shown}{', …' if len(new) > 5 else '.'} The model never saw these."
            )
        return ""
