"""One trial's division of the rows into test rows, labeled rows and the pool."""

from typing import NamedTuple

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.streams import uniform
from selftrain.io.dataset import CHOSEN, UNLABELED, Dataset

BLOCKS = 10  # of test rows that follow one another in time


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


def split_of(data: Dataset, key: np.ndarray, *, held_out: int, N: int) -> Split:
    """`split`, with the data's groups, duplicates, times and labels file respected.

    No duplicate of a test row, and no row of its group, is trained on. A chosen row is never a test row.
    """
    y = data.y
    rows = np.arange(len(data.y))
    if data.split_groups is None and data.times is None and data.drawn is None:
        return split(y, data.is_test, key, held_out=held_out, N=N)
    groups = rows if data.split_groups is None else data.split_groups
    is_chosen = data.was_drawn(CHOSEN)
    known = np.flatnonzero(data.is_labeled & ~is_chosen)
    test = np.flatnonzero(data.is_test)
    usable = ~data.is_test
    if held_out and len(data.scoring_rows):
        test = data.scoring_rows
    elif held_out and not len(known):
        raise UserError(
            "none of its labels was drawn at random, so no row can score a model. Fill in a round of "
            "`selftrain label`."
        )
    elif held_out and data.times is not None:
        times = np.nan_to_num(data.times, nan=-np.inf)
        test = known[_latest(times[known], None if data.groups is None else groups[known], held_out)]
        usable &= ~(is_chosen & (times >= times[test].min()))
    elif held_out:
        test = known[_whole_groups(y[known], groups[known], uniform(key, (len(y),))[known], held_out)]
    usable &= ~np.isin(groups, groups[test])
    others = rows[usable]
    if (held_out and not len(test)) or (y[others] == UNLABELED).all():
        raise UserError(
            "its labeled rows cannot be split, as too many are duplicates or share their `groups` or `time`. "
            "Label rows of more groups or times."
        )
    inner = split(y[others], np.zeros(len(others), bool), key, held_out=0, N=N)
    return Split(test, others[inner.labeled], others[inner.pool])


def _whole_groups(y: np.ndarray, groups: np.ndarray, draws: np.ndarray, most: int) -> np.ndarray:
    """A mask of at most `most` rows, or else of the smallest group. Each class keeps a group outside it."""
    _, first, member, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order = stratified_order(y[first], draws[first])
    rank = np.argsort(order)[member]
    order = np.delete(order, [rank[y == label].max() for label in np.unique(y)])
    fitting = int(np.searchsorted(np.cumsum(sizes[order]), most, side="right"))
    taken = list(order[:fitting])
    room = most - sizes[order[:fitting]].sum()
    for group in order[fitting : fitting + 1000]:
        if sizes[group] <= room:
            taken.append(group)
            room -= sizes[group]
    return np.isin(member, taken or order[np.argsort(sizes[order], kind="stable")[:1]])


def _latest(times: np.ndarray, groups: np.ndarray | None, most: int) -> np.ndarray:
    """A mask of the last `most` rows or fewer, or else of the last moment. A group counts from its start."""
    if groups is not None:
        starts = np.full(groups.max() + 1, np.inf)
        np.minimum.at(starts, groups, times)
        times = starts[groups]
    later = times > np.sort(times)[max(len(times) - most - 1, 0)]
    return later if later.any() else times == times.max()


def blocks_of(data: Dataset, test: np.ndarray) -> np.ndarray | None:
    """Codes of the test rows that err together, if any do."""
    if data.groups is None and data.times is not None and not len(data.scoring_rows):
        return np.argsort(np.argsort(data.times[test], kind="stable")) * BLOCKS // max(len(test), 1)
    return None if data.split_groups is None else data.split_groups[test]
