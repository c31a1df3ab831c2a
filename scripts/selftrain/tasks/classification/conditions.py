"""What an experiment can do to its rows: draw the labels otherwise, spoil some, and withhold classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.streams import uniform
from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.split import Split
from selftrain.semi_supervised.trial import Rows


def without_classes(data: Dataset, withheld: list[int]) -> Dataset:
    """The rows of the classes at these positions lose their labels."""
    kept = [position for position in range(len(data.classes)) if position not in withheld]
    codes = np.full(len(data.classes) + 1, UNLABELED, data.y.dtype)  # the last is that of −1 itself
    codes[kept] = range(len(kept))
    classes: list[Any] = [data.classes[position] for position in kept]
    spellings = [data.spellings[position] for position in kept]
    return replace(data, y=codes[data.y], classes=classes, spellings=spellings)


def redrawn(data: Dataset, rows: Split, key: np.ndarray, *, how: str, N: int) -> Split:
    """From a split that has all labeled rows, one with N of them: at `random`, or `by_class` as many of each.

    A smaller N takes a prefix. The others join the pool, after the rows that never had a label.
    """
    order = rows.labeled[np.argsort(uniform(key, (len(data.y),))[rows.labeled], kind="stable")]
    chosen = order[:N]
    if how == "by_class":
        y = data.y[order]
        rank = np.empty(len(order), int)
        for label in np.unique(y):
            rank[y == label] = range(np.count_nonzero(y == label))
        chosen = order[np.argsort(rank, kind="stable")[:N]]
        counts = np.bincount(data.y[chosen])[np.unique(y)]
        if np.ptp(counts) > 1:
            raise UserError(
                f"N = {N} with labels_drawn = by_class needs more rows of the rarest class than the "
                f"{counts.min()} that a trial has left. Lower N."
            )
    hidden = order[~np.isin(order, chosen)][::-1]
    return Split(rows.test, chosen, np.append(rows.pool, hidden))


def mixed(pool: np.ndarray, is_outside: np.ndarray, share: float) -> np.ndarray:
    """The longest pool of which every prefix has that share of outside rows, to the nearest row."""
    outside_so_far = np.floor(share * np.arange(len(pool) + 1) + 0.5)
    inside_so_far = np.arange(len(pool) + 1) - outside_so_far
    is_possible = (outside_so_far <= is_outside.sum()) & (inside_so_far <= (~is_outside).sum())
    takes_outside = np.diff(outside_so_far[is_possible]) > 0
    order = np.empty(len(takes_outside), pool.dtype)
    order[takes_outside] = pool[is_outside][: takes_outside.sum()]
    order[~takes_outside] = pool[~is_outside][: (~takes_outside).sum()]
    return order


def with_wrong_labels(labeled: Rows, key: np.ndarray, *, share: float, classes: int) -> Rows:
    """That share of the rows get another class at random. A larger share changes these rows and more."""
    draws = uniform(key, (len(labeled.y), 2))
    changed = np.argsort(draws[:, 0], kind="stable")[: int(share * len(labeled.y) + 0.5)]
    y = labeled.y.copy()
    y[changed] = (y[changed] + 1 + ((classes - 1) * draws[changed, 1]).astype(int)) % classes
    return Rows(labeled.x, y)
