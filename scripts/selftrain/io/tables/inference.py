"""Decides what a column is, from its cells in all of an experiment's files, the dataset's first."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from itertools import compress, islice

import numpy as np
import pandas as pd

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io.columns.cells import Cells
from selftrain.io.columns.column import Column
from selftrain.io.columns.spellings import NO_CATEGORY, PANDAS_MISSING, TRUTHS, as_number, category_key
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log
from selftrain.io.tables.pieces import Piece
from selftrain.io.tables.sheet import Sheet

FEW_VALUES = 10  # so few numbers beside some text, as in 1, 2, 3, 4+, are categories
LATEST_YEAR = 2045  # that two digits can stand for
_NUMERAL = re.compile(r"\d|inf", re.IGNORECASE)
_ITEM = re.compile(r"\d+\. [A-Za-z]")


def infer(
    pieces: list[Piece], kind: str | None, reading: ReadOptions, log: Log
) -> tuple[Column, np.ndarray | pd.Categorical]:
    """The column, and its values in all files. `kind` is the user's word on it."""
    name = pieces[0].name
    is_given = kind is not None
    kind = kind or _kind(pieces, reading, log)
    if kind == "text":
        column = Column(name, kind)
        if not any(column.words(pieces[0].text).categories):
            raise UserError(
                f"{pieces[0].sheet.source}: `types` makes {name!r} text, but the column is empty."
            )
        return column, pd.Categorical(
            np.concatenate([piece.values(column, reading, log) for piece in pieces])
        )
    trial_log = Log()
    if kind == "category":
        column, values = _categories(pieces, is_given, reading, trial_log)
    else:
        column, values = _numbers(pieces, kind, reading, trial_log)
    # Whatever tells the dataset's rows apart must still do so once they are read.
    if not is_given and _is_constant(values[: pieces[0].sheet.rows]) and _differ(pieces[0], values):
        log.notes.append(
            f"The column {name!r} is read as categories, as its values would be alike otherwise."
        )
        return _categories(pieces, True, reading, log)
    log.notes += trial_log.notes
    log.warnings += trial_log.warnings
    return column, values


def in_file(column: Column, sheet: Sheet, delimiter: str, decimal: str | None) -> Column:
    """The column without its decimal mark, if this file is not written as the dataset is."""
    is_alike = sheet.delimiter == delimiter and sheet.decimal in (None, decimal)
    return column if is_alike or column.kind != "number" else replace(column, convention=None)


def _kind(pieces: list[Piece], reading: ReadOptions, log: Log) -> str:
    if any(piece.is_dated() for piece in pieces):
        return "date"
    if not any(piece.cells.text for piece in pieces):
        return "number"
    numbers = 0
    strays = []
    distinct = set()
    for cells in (piece.cells for piece in pieces):
        fitting = ~np.isnan(cells.truths)
        if (cells.filled & ~fitting).any():
            # "1. Male" is no number with a unit.
            fitting = np.array(
                [bool(_NUMERAL.search(text)) and not _ITEM.match(text) for text in cells.trimmed]
            )
            marks = ".," if reading.decimal == "auto" else reading.decimal
            if fitting.any():
                fitting &= max((cells.numerals.fits[mark] for mark in marks), key=np.count_nonzero)
        typed = cells.typed[~np.isnan(cells.typed)]
        numbers += len(typed) + int(cells.counts[fitting].sum())
        strays.append(int(cells.counts[cells.filled & ~fitting].sum()))
        distinct |= {
            *pd.unique(typed)[:100],
            *(as_number(text) or text.lower() for text in islice(compress(cells.trimmed, fitting), 100)),
        }
    # Text among many numbers is a mistake, which reading them will name.
    if not sum(strays) or (len(distinct) > FEW_VALUES and (numbers >= 4 * sum(strays) or not strays[0])):
        return "number"
    if numbers >= sum(strays):
        log.warnings.append(
            f"The column {pieces[0].name!r} mixes {counted(numbers, 'number')} and "
            f"{counted(sum(strays), 'text')}, so it is read as categories; `types` decides."
        )
    return "category"


def _numbers(pieces: list[Piece], kind: str, reading: ReadOptions, log: Log) -> tuple[Column, np.ndarray]:
    first, sheet = pieces[0], pieces[0].sheet
    column = Column(first.name, kind)
    alike = (piece for piece in pieces if kind == "date" or piece.sheet.delimiter == sheet.delimiter)
    conventions = (piece.convention(column, reading, or_none=True) for piece in alike)
    column = replace(column, convention=next(filter(None, conventions), None))
    cells = first.read_as(column)
    dots = np.array(["." in text for text in cells.trimmed], bool) & cells.filled
    dotted = float(dots.any() and cells.counts[dots].sum() / cells.counts[cells.filled].sum())
    if kind == "date":
        log.notes.append(f"The dates in {first.name!r} are read as days since 1970.")
        column = replace(
            column, dotted=dotted * (column.convention is not None), first_year=_first_year(column, cells)
        )
    else:
        is_whole = column.convention == "," and not any("," in text for text in cells.trimmed)
        truths = any(not np.isnan(piece.cells.truths).all() for piece in pieces)
        column = replace(
            column, dotted=dotted * is_whole, unit=cells.numerals.unit if cells.text else "", truths=truths
        )

    def read(column: Column, log: Log) -> np.ndarray:
        columns = (in_file(column, piece.sheet, sheet.delimiter, sheet.decimal) for piece in pieces)
        return np.concatenate(
            [piece.values(c, reading, log) for piece, c in zip(pieces, columns, strict=True)]
        )

    trial_log = Log()
    values = read(column, trial_log)
    own = values[: sheet.rows]
    known = own[~np.isnan(own)]
    low, high = (known.min(), known.max()) if len(known) else (0, np.inf)
    is_blurred = 0 < high - low < 1e-4 * abs(low) and (known != known.astype(np.float32)).any()
    if is_blurred:  # such as seconds since 1970
        column = replace(column, origin=float(low))
    elif low == high and len(known) < len(own):
        # A tick box. The usual filling, with the mean, would make it constant.
        column = replace(column, fill=float(known[0] == 0))
        log.notes.append(
            f"The column {first.name!r} has one value, which counts as {known[0]:g}, so its "
            f"{counted(len(own) - len(known), 'cell')} without it count as {column.fill:g}."
        )
        trial_log = Log()
        values = read(column, trial_log)
    log.warnings += trial_log.warnings
    truths = column.truths or bool(((known == 0) | (known == 1)).all())
    return replace(column, truths=truths, complete=not np.isnan(values).any()), values


def _first_year(column: Column, cells: Cells) -> int | None:
    """The start of the hundred years in whose middle the dataset's dates lie."""
    order = column.convention or "mdy"
    if short := sorted(set(cells.dates.short_years(order).values())):
        # The dates begin after the longest run of years in which there is none.
        gaps = np.diff(short, append=short[0] + 100)
        last = LATEST_YEAR - (LATEST_YEAR - short[gaps.argmax()]) % 100
        return int(last - 100 + (gaps.max() + 1) // 2 + (gaps.max() % 2 == 0))
    days = np.append(cells.typed, cells.dates.values(order))
    return None if np.isnan(days).all() else int(1920 + np.nanmedian(days) / 365.2425)


def _categories(
    pieces: list[Piece], literal: bool, reading: ReadOptions, log: Log
) -> tuple[Column, pd.Categorical]:
    """Sorted categories. Unless `literal`, NA and the like are missing, and case makes no difference."""
    name = pieces[0].name
    counts = [_counts(piece) for piece in pieces]
    everywhere = sum(counts, Counter())
    usual: dict[str, str] = {}  # the commonest spelling of each word

    def spelled(text: str) -> str:
        if literal or text.casefold() in NO_CATEGORY:
            return text * literal
        return usual.setdefault(category_key(text), text)

    spellings = {text: spelled(text) for text, _ in everywhere.most_common()}
    categories = {spellings[text] for text in counts[0]} - {""}
    for others in counts[1:]:  # pandas and spreadsheets write the category 1 as 1.0, or 01 as 1
        numbers = Counter(map(as_number, categories))
        new = (text for text in others if as_number(text) is None or numbers[as_number(text)] != 1)
        categories |= {spellings[text] for text in new} - {""}
    groups: dict[str, list[str]] = {}
    for text, spelling in spellings.items():
        groups.setdefault(spelling, []).append(text)
    if merged := [texts for texts in groups.values() if len(texts) > 1]:
        count = sum(everywhere[text] for texts in merged for text in texts[1:])
        log.warnings.append(
            f"In {name!r}, words that differ only in case or a final full stop are taken as one, which "
            f"changes {counted(count, 'cell')}. The kind `category` in `types` keeps them apart."
        )
    hidden: Counter[str] = Counter()
    for text, count in counts[0].items():
        if text in PANDAS_MISSING or not spellings[text]:
            hidden[spellings[text]] += count
    column = Column(
        name, "category", categories=sorted(categories), hidden=dict(hidden) if any(hidden) else {}
    )
    codes = [piece.values(column, reading, log).codes for piece in pieces]  # type: ignore[union-attr]
    return column, pd.Categorical.from_codes(np.concatenate(codes), column.categories)


def _counts(piece: Piece) -> Counter[str]:
    counts = Counter({"": int((piece.text.codes < 0).sum())})
    for text, count in zip(piece.text.tidied, piece.text.counts.tolist(), strict=True):
        counts[text] += count
    return +counts


def _is_constant(values: np.ndarray | pd.Categorical) -> bool:
    keys = values if isinstance(values, np.ndarray) else values.codes
    return bool((keys == keys[0]).all() or np.isnan(keys).all())


def _differ(piece: Piece, values: np.ndarray | pd.Categorical) -> bool:
    """Whether the cells are more than ways to write one number, or one of yes and no."""
    if isinstance(values, np.ndarray) and not np.isnan(values[0]):
        return len(TRUTHS.keys() & map(str.lower, piece.text.trimmed)) > 1
    return len(_counts(piece)) > 1
