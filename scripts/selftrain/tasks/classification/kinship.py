"""Rows that belong together: duplicates, and the members of a group."""

import hashlib
import re

import numpy as np
import pandas as pd

from selftrain.data.columns.spellings import as_number
from selftrain.data.parts import Part
from selftrain.tasks.classification.dataset import UNLABELED, Dataset

_OWNERS = "patient|subject|participant|person|user|customer|client|speaker|author|writer|household|session"
_GROUP_NAME = re.compile(
    rf"(?i:({_OWNERS}|group)s?([ _.-]?(id|no|nr|num|number|code|name))?|.*[ _.-](uu)?id|id[ _.-].*)"
    r"|.*[a-z]I[dD]"
)
FEWEST_GROUPS = 8


def fingerprints(x: pd.DataFrame | np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A 64-bit number for each row's features."""
    if isinstance(x, pd.DataFrame):
        return pd.util.hash_pandas_object(x.iloc[rows], index=False).to_numpy()
    digests = (hashlib.blake2b(x[row].tobytes(), digest_size=8).digest() for row in np.arange(len(x))[rows])
    return np.frombuffer(b"".join(digests), np.uint64)


def group_codes(parts: list[Part]) -> np.ndarray:
    """1049 and 1049.0 are one group. A row without a group is in one of its own."""
    names = np.concatenate([np.full(len(p.x), "", object) if p.groups is None else p.groups for p in parts])
    codes, distinct = pd.factorize(names)
    keys = [re.sub(r"\.0+$", "", name) if as_number(name) is not None else name for name in distinct]
    codes = pd.factorize(np.array(keys, object))[0][codes]
    return np.where(names == "", len(distinct) + np.arange(len(names)), codes)


def ties(x: pd.DataFrame | np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    """Codes that duplicates and the rows of a group share; None if no two rows do."""
    twins, distinct = pd.factorize(fingerprints(x))
    if len(distinct) == len(twins):
        return groups
    if groups is None:
        return twins
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(distinct) + groups.max() + 1
    links = coo_array((np.ones(len(twins)), (twins, len(distinct) + groups)), shape=(size, size))
    return connected_components(links, directed=False)[1][twins]


def repeated(data: Dataset) -> int:
    """How many labeled rows repeat an earlier one's features."""
    prints = fingerprints(data.x, np.flatnonzero(data.y != UNLABELED))
    return len(prints) - len(np.unique(prints))


def likely_groups(data: Dataset) -> str | None:
    """A column whose many values repeat, and which is named like an owner or has one class a value."""
    if not isinstance(data.x, pd.DataFrame) or data.groups is not None:
        return None
    labeled = np.flatnonzero(data.y != UNLABELED)[:20_000]
    y, candidates = data.y[labeled], []
    for name, column in data.x.items():
        own = column.iloc[labeled]
        if name in data.texts or (own.dtype.kind == "f" and (own.dropna() % 1).any()):
            continue
        codes, distinct = pd.factorize(own)
        sizes = np.bincount(codes[codes >= 0], minlength=1)
        if len(distinct) < FEWEST_GROUPS or sizes[sizes > 1].sum() < 0.3 * len(y) or sizes.max() > len(y) / 3:
            continue
        # Of the rows that follow another of their value, how many have its class?
        earlier = pd.Series(np.arange(len(y))).groupby(codes).shift().to_numpy()
        later = np.flatnonzero(~np.isnan(earlier) & (codes >= 0))
        agreeing = (y[later] == y[earlier[later].astype(int)]).mean()
        chance = (np.bincount(y) / len(y)) @ (np.bincount(y) / len(y))
        is_pure = (
            (agreeing - chance) > 0.9 * (1 - chance) and len(later) >= 20 and len(distinct) >= 4 * len(set(y))
        )
        # A measurement that tells the class does so by ranges, and an owner's number does not.
        ordered = y[np.argsort(own.to_numpy(), kind="stable")] if own.dtype.kind == "f" else None
        scattered = ordered is None or np.count_nonzero(np.diff(ordered)) > max(
            len(distinct) / 4, 2 * len(set(y))
        )
        if (is_named := bool(_GROUP_NAME.fullmatch(str(name)))) or (is_pure and scattered):
            candidates.append((is_named, agreeing, str(name)))
    return max(candidates)[2] if candidates else None
