"""One trial's division of the rows into test rows, labeled rows and the pool."""

from typing import NamedTuple

import numpy as np

from selftrain.core.streams import uniform
from selftrain.tasks.classification.dataset import UNLABELED


class Split(NamedTuple):
    """Row numbers. A smaller N or M takes a prefix of `labeled` or of `pool`."""

    test: np.ndarray
    labeled: np.ndarray
    pool: np.ndarray


def stratified_order(y: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """A permutation, random by `draws`, in which every stretch has nearly the class shares of the whole."""
    place = np.empty(len(y))
    for label in np.unique(y):
        members = np.flatnonzero(y == label)
        # The offset is uniform, so that no class is favoured at the front.
        rank = np.argsort(np.argsort(draws[members], kind="stable"), kind="stable")
        place[members] = (rank + draws[members[0]]) / len(members)
    return np.argsort(place, kind="stable")


def split(y: np.ndarray, is_test: np.ndarray, key: np.ndarray, *, held_out: int, N: int) -> Split:
    """Test rows come first in one stratified order, labeled rows next, and hidden-label rows from the back.

    One row of each class is set aside to lead the labeled rows, so that no class is unknown to the model.
    The rows that never had a label lead the pool.
    """
    draws = uniform(key, (len(y),))
    known = np.flatnonzero((y != UNLABELED) & ~is_test)
    order = known[stratified_order(y[known], draws[known])]
    rest = order[held_out:]
    if absent := sorted(set(np.unique(y[order[:held_out]])) - set(np.unique(y[rest]))):
        returned = [np.flatnonzero(y[order] == label)[-1] for label in absent]
        order = np.concatenate([np.delete(order, returned), order[returned]])
        rest = order[held_out:]
    leaders = np.sort(np.unique(y[rest], return_index=True)[1])
    rest = np.concatenate([rest[leaders], np.delete(rest, leaders)])
    unlabeled = np.flatnonzero(y == UNLABELED)
    pool = np.concatenate([unlabeled[np.argsort(draws[unlabeled], kind="stable")], rest[N:][::-1]])
    return Split(np.concatenate([order[:held_out], np.flatnonzero(is_test)]), rest[:N], pool)
