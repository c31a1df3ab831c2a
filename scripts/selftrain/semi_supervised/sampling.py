"""Fewer rows that stand for many."""

import numpy as np


def at_most(count: int, rows: np.ndarray) -> np.ndarray:
    """A fixed random sample. Every k-th row would miss classes that take turns, as in a stratified order."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:count])]
