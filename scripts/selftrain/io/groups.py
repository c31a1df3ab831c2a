"""Rows that belong together: duplicates, and the members of a group."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from selftrain.io.columns.spellings import NO_NUMBER, tidy
from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.parts import FileRows
from selftrain.io.tables.suspects import GROUP_NAME

FEWEST_GROUPS = 8
MOST_COPIES = 5  # of a text, or 1% of the rows; a commoner one is a stock phrase, and no duplicate


def fingerprints(x: pd.DataFrame | np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A 64-bit number for each row's features."""
    if isinstance(x, pd.DataFrame):
        return pd.util.hash_pandas_object(x.iloc[rows], index=False).to_numpy()
    digests = (hashlib.blake2b(x[row].tobytes(), digest_size=8).digest() for row in np.arange(len(x))[rows])
    return np.frombuffer(b"".join(digests), np.uint64)


def group_codes(parts: list[FileRows]) -> np.ndarray:
    """A row without a group is in one of its own."""
    names = np.concatenate([np.full(len(p.x), "", object) if p.groups is None else p.groups for p in parts])
    codes = _codes(names)
    return np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)


def _codes(names: np.ndarray | pd.Series) -> np.ndarray:
    """Equal for the spellings of one group, and −1 for none."""
    codes, distinct = pd.factorize(names)
    keys = [*map(_group_key, distinct), None]
    return pd.factorize(np.array(keys, object))[0][codes]


def _group_key(name: str) -> str | None:
    """Equal for P-07, p07 and "P 7", and for 1049, 1,049 and 1049.0. To merge too much leaks nothing."""
    name = unicodedata.normalize("NFKC", tidy(name)).casefold()
    if name in NO_NUMBER:
        return None
    name = re.sub(r"(?<=\d)[.,]0{1,2}$", "", name)
    name = re.sub(r"(?<=\d)[,. '](?=\d{3}(\D|$))", "", name)
    return " ".join(piece.lstrip("0") for piece in re.findall(r"\d+|[^\W\d_]+", name)) or name


def duplicate_codes(data: Dataset) -> np.ndarray:
    """Codes shared by rows with the same features, and by rows with one text."""
    codes = split_groups_of(replace(data, groups=None))
    return np.arange(len(data.y)) if codes is None else codes


def split_groups_of(data: Dataset) -> np.ndarray | None:
    """Codes shared by duplicates, by rows with one text and by a group; None if no two rows share one."""
    rows = np.arange(len(data.y))
    alike = [pd.factorize(fingerprints(data.x))[0], *(_same_texts(data.x[name]) for name in data.texts)]
    alike = [codes for codes in alike if np.bincount(codes).max() > 1]
    if not alike:
        return data.groups
    if data.groups is not None:
        alike.append(data.groups)
    # Each row is linked to the first that shares one of its codes.
    firsts = []
    for codes in alike:
        _, first, member = np.unique(codes, return_index=True, return_inverse=True)
        firsts.append(first[member])
    ends = np.tile(rows, len(firsts)), np.concatenate(firsts)
    links = coo_array((np.ones(len(ends[0])), ends), shape=(len(rows), len(rows)))
    return connected_components(links, directed=False)[1]


def _same_texts(texts: pd.Series) -> np.ndarray:
    codes = pd.factorize(texts.str.casefold())[0]
    is_shared = (np.bincount(codes)[codes] <= max(MOST_COPIES, len(codes) / 100)) & (texts != "").to_numpy()
    return np.where(is_shared, codes, len(codes) + np.arange(len(codes)))


def repeated(data: Dataset) -> int:
    """How many labeled rows repeat an earlier one's features."""
    prints = fingerprints(data.x, np.flatnonzero(data.y != UNLABELED))
    return len(prints) - len(np.unique(prints))


def likely_groups(data: Dataset, left_out: dict[str, np.ndarray]) -> str | None:
    """A column whose many values repeat, and which is named like an owner or has one class a value.

    `left_out` has the dataset's rows of columns that are no features.
    """
    labeled = np.flatnonzero(data.is_labeled)[:20_000]
    if not len(labeled):
        return None
    y = data.y[labeled]
    candidates = []
    shares = np.bincount(y) / len(y)
    for name, codes, numbers in _possible_groups(data, left_out, labeled):
        sizes = np.bincount(codes[codes >= 0], minlength=1)
        is_named = bool(GROUP_NAME.fullmatch(name))
        repeating = sizes[sizes > 1].sum() / len(y)
        if len(sizes) < FEWEST_GROUPS or repeating < (0.1 if is_named else 0.3) or sizes.max() > len(y) / 3:
            continue
        # Of the rows that follow another of their value, how many have its class?
        earlier = pd.Series(np.arange(len(y))).groupby(codes).shift().to_numpy()
        later = np.flatnonzero(~np.isnan(earlier) & (codes >= 0))
        agreeing = (y[later] == y[earlier[later].astype(int)]).mean()
        chance = shares @ shares
        is_pure = (
            agreeing - chance > 0.9 * (1 - chance) and len(later) >= 20 and len(sizes) >= 4 * len(set(y))
        )
        if is_pure and numbers is not None:
            # A measurement that tells the class does so by ranges, and an owner's number does not.
            changes = np.count_nonzero(np.diff(y[np.argsort(numbers, kind="stable")]))
            is_pure = changes > max(len(sizes) / 4, 2 * len(set(y)))
        if is_named or is_pure:
            candidates.append((is_named, agreeing, name))
    return max(candidates)[2] if candidates else None


def _possible_groups(
    data: Dataset, left_out: dict[str, np.ndarray], rows: np.ndarray
) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Columns of words or whole numbers: the name, a code for each of `rows`, and any numbers."""
    for name, cells in left_out.items():
        yield name, _codes(cells[rows]), None
    if not isinstance(data.x, pd.DataFrame):
        return
    for name in data.x.columns.difference(data.texts, sort=False):
        cells = data.x[name].iloc[rows]
        if cells.dtype.kind != "f":
            yield name, _codes(cells), None
        elif not (cells.dropna() % 1).any():
            yield name, pd.factorize(cells)[0], cells.to_numpy()
