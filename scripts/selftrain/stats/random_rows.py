"""What labels that were drawn at random from a pool say about a model's score on that pool."""

import numpy as np

from selftrain.stats.estimates import Estimate
from selftrain.stats.intervals import clopper_pearson


def pool_score(hits: np.ndarray, rows: np.ndarray, labels: int, *, balanced: bool) -> Estimate:
    """From the random `rows` of each class (classes,), and the `hits` of a model that never saw them.

    The final model learns from all the `labels`, and the upper end allows for that.
    """
    score = _mean_recall(hits, rows) if balanced else clopper_pearson(hits.sum(), rows.sum())
    high = 1 - (1 - score.high) * error_ratio(labels - rows.sum(), labels)
    return Estimate(float(score.value), float(score.low), float(high))


def error_ratio(labels: float, more_labels: float, skill: float = 1.0) -> float:
    """Errors fall about as 1/√labels, and more slowly at a `skill` between chance, 0, and perfection, 1."""
    return (labels / more_labels) ** (skill / 2)


def _mean_recall(hits: np.ndarray, rows: np.ndarray) -> Estimate:
    """The classes' margins add as variances do. A class without a random row may have any recall."""
    is_tested = rows > 0
    recall = clopper_pearson(hits[is_tested], rows[is_tested])
    low = recall.value.sum() - np.linalg.norm(recall.value - recall.low)
    high = recall.value.sum() + np.linalg.norm(recall.high - recall.value) + np.count_nonzero(~is_tested)
    return Estimate(recall.value.mean(), low / len(rows), high / len(rows))


def unseen_share(rows: np.ndarray, counts: np.ndarray) -> float:
    """The share of the pool in classes without a label, after Good and Turing.

    It is that of the random `rows` whose class has no other among all the labels, which have `counts`.
    """
    return float(rows[counts == 1].sum() / max(rows.sum(), 1))
