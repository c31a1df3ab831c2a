"""Finds the columns that alone tell the label, or that came with it."""

import numpy as np
import pandas as pd

from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.tables.suspects import ENOUGH_ROWS


def leakage_warnings(x: pd.DataFrame, y: np.ndarray) -> list[str]:
    """A warning for each column that alone tells the class of the labeled rows."""
    rows = np.flatnonzero(y != UNLABELED)
    if len(rows) > 5000:
        rows = np.random.default_rng(0).choice(rows, 5000, replace=False)
    labels = y[rows]
    if len(rows) < max(ENOUGH_ROWS, 3 * len(set(labels))) or len(rows) - np.bincount(labels).max() < 5:
        return []
    return [
        f"The column {name!r} alone gives away the label. If it is not known when a prediction is needed, "
        "add it to `ignore`."
        for name in x
        if _tells(x[name].iloc[rows], labels)
    ]


def filled_with_the_label(data: Dataset) -> list[str]:
    """The columns that unlabeled rows leave empty and labeled ones do not, such as who gave the label.

    One that is 0 or false in just the unlabeled rows, such as a count of annotations, is one of them.
    """
    is_labeled = data.y != UNLABELED
    names = []
    unlabeled = np.count_nonzero(~is_labeled)
    if not data.schema.table or unlabeled < 3 or not is_labeled.any():
        return []
    for column in data.schema.table.columns:
        cells: pd.Series = data.x[column.name]
        is_filled = (cells.notna() & ~cells.isin(["" if column.fill is None else column.fill])).to_numpy()
        with_label = is_filled[is_labeled].mean()
        without = is_filled[~is_labeled].mean()
        is_no_chance = (1 - with_label) ** unlabeled < 1e-3
        is_left_empty = is_no_chance and (without == 0 or (without <= 0.02 and with_label >= 0.9))
        if is_left_empty or np.array_equal(cells.isin([0]), ~is_labeled):
            names.append(column.name)
    return names


def _tells(column: pd.Series, labels: np.ndarray) -> bool:
    codes, distinct = pd.factorize(column, sort=True, use_na_sentinel=False)
    counts = np.zeros((len(distinct), labels.max() + 1), np.int32)
    np.add.at(counts, (codes, labels), 1)
    wrong = len(labels) - counts.max(axis=1).sum()
    if wrong > 0.02 * (len(labels) - counts.sum(axis=0).max()):
        return False
    # Values that occur once always "tell" their class, so they must also fall into one range a class.
    ranges = 1 + int(np.count_nonzero(np.diff(counts.argmax(axis=1))))
    return len(distinct) <= len(labels) / 5 or (column.dtype.kind == "f" and ranges <= len(set(labels)))
