"""Which rows to label: typical ones while new classes still appear, and then unsure and varied ones."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin_min
from threadpoolctl import threadpool_limits

from selftrain.semi_supervised.features import Features
from selftrain.semi_supervised.models.forest import Forest
from selftrain.semi_supervised.sampling import at_most
from selftrain.semi_supervised.sizes import WIDE

MOST_CANDIDATES = 10_000  # rows that one batch is chosen from
MOST_VALUES = 40_000_000  # in their features
MOST_COVERED = 3000  # rows whose distances to each other are measured
BATCH = 500  # rows that are chosen at once
MOST_LABELED = 5000  # rows that the choice takes into account
NEW_CLASSES = 0.1  # the share of labels that are their class's only one, above which more classes are sought
SHORTLIST = 8  # unsure rows for each one that is chosen
REMOTE = 0.1  # the share of a batch that looks for small classes
SHARPNESS = 1.5  # at the usual radius of a label's cell, the similarity has fallen to exp(−1.5)


def choose(features: Features, candidates: np.ndarray, count: int) -> np.ndarray:
    """`count` of the `candidates`, or all if there are no more. They must come in random order."""
    y = features.data.y
    labeled = at_most(MOST_LABELED, np.flatnonzero(features.data.is_labeled))
    x = features.of(labeled)
    size = int(np.clip(MOST_VALUES // x.shape[1], 2 * BATCH, MOST_CANDIDATES))
    chosen = candidates[:0]
    while len(chosen) < count and len(candidates):
        wanted = min(count - len(chosen), len(candidates), BATCH)
        pool = features.of(candidates[:size])
        with threadpool_limits(1):  # BLAS rounds differently on more threads, and is no faster here
            batch = candidates[_batch(x, y[labeled], features.of(chosen), pool, wanted)]
        chosen = np.concatenate([chosen, batch])
        candidates = candidates[~np.isin(candidates, batch)]
    return chosen


def _batch(x: np.ndarray, y: np.ndarray, chosen: np.ndarray, pool: np.ndarray, count: int) -> np.ndarray:
    """Positions in the `pool`, given the labeled rows (x, y) and the rows that are `chosen` already."""
    is_wide = x.shape[1] > WIDE
    remote = 0 if is_wide else round(REMOTE * count)
    shortlist = np.arange(len(pool))
    covered = np.concatenate([x, chosen])
    if _are_classes_known(y):
        shortlist = np.argsort(_margins(x, y, pool), kind="stable")
        if is_wide:  # the very least sure are of no class in particular
            shortlist = shortlist[: max(SHORTLIST * count, len(pool) // 4)]
        else:  # a boundary is found by labels that lie close together
            shortlist, covered = shortlist[: SHORTLIST * count], chosen
    shortlist = shortlist[:MOST_COVERED]
    batch = shortlist[most_typical(pool[shortlist], covered, count - remote)]
    if not remote:
        return batch
    others = np.setdiff1d(np.arange(len(pool)), batch)[:MOST_COVERED]
    return np.append(
        batch, others[most_remote(pool[others], np.concatenate([x, chosen, pool[batch]]), remote)]
    )


def _are_classes_known(y: np.ndarray) -> bool:
    counts = np.bincount(y)
    return bool(np.count_nonzero(counts) > 1 and np.count_nonzero(counts == 1) <= NEW_CLASSES * len(y))


def most_typical(x: np.ndarray, covered: np.ndarray, count: int) -> np.ndarray:
    """The positions of `count` rows that, with the `covered` ones, leave each row of x close to one of them.

    Closeness is Gaussian, and its width is the radius of one label's share of the rows.
    """
    squared = euclidean_distances(x, squared=True)
    neighbours = min(max(len(x) // (len(covered) + count), 3), len(x) - 1)
    width = np.median(np.partition(squared, neighbours, axis=1)[:, neighbours]) / SHARPNESS or 1.0
    similarity = np.exp(squared / -width, out=squared)
    coverage = np.zeros(len(x), similarity.dtype)
    if len(covered):
        coverage[:] = np.exp(-(pairwise_distances_argmin_min(x, covered)[1] ** 2) / width)
    return _facilities(similarity, coverage, count)


def most_remote(x: np.ndarray, covered: np.ndarray, count: int) -> np.ndarray:
    """As `most_typical`, by squared distance. That has no bound, so a small, far class wins."""
    coverage = -(pairwise_distances_argmin_min(x, covered)[1] ** 2)
    return _facilities(-euclidean_distances(x, squared=True), coverage.astype(x.dtype), count)


def _facilities(similarity: np.ndarray, coverage: np.ndarray, count: int) -> np.ndarray:
    """Greedy facility location, from the rows' `similarity` to each other and to the nearest covered one.

    Each step takes the row that most raises the sum, over all rows, of the similarity to the nearest one.
    """
    gains = np.maximum(similarity - coverage, 0).sum(axis=1, dtype=float)
    taken = np.empty(count, int)
    for step in range(count):
        taken[step] = best = gains.argmax()
        nearer = np.flatnonzero(similarity[best] > coverage)
        before, after = coverage[nearer, None], similarity[best, nearer, None]
        gains -= (np.clip(similarity[nearer], before, after) - before).sum(axis=0)
        gains[best] = -np.inf
        coverage[nearer] = after[:, 0]
    return taken


def _margins(x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, by how much a quick model of (x, y) prefers its first class to its second."""
    if x.shape[1] > WIDE:
        scale = np.sqrt(rows.var(axis=0).mean()) or 1.0
        with warnings.catch_warnings(action="ignore"):  # a ranking needs no convergence
            model = LogisticRegression(C=0.1, class_weight="balanced").fit(x / scale, y)
        probabilities = model.predict_proba(rows / scale)
    else:
        probabilities = Forest(100, seed=0).fit(x, y).predict_proba(rows)
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return first - second


def askable(order: np.ndarray, duplicates: np.ndarray, is_spent: np.ndarray) -> np.ndarray:
    """Of the rows in `order`, the first of each set of `duplicates` (codes) in which no row `is_spent`."""
    order = order[~np.isin(duplicates[order], duplicates[is_spent])]
    return order[np.sort(np.unique(duplicates[order], return_index=True)[1])]
