"""From a model's scores to the labels that it gives the pool."""

import numpy as np

from selftrain.core.streams import stream_key, uniform

SWEEPS = 30
FLOOR = -1e4  # in place of log 0, so that margins stay finite; any lower would round the tie-breaks away


def assign(scores: np.ndarray, shares: np.ndarray | None, threshold: float = 0.0) -> np.ndarray:
    """A class for each row of log-probabilities (rows, classes), or −1 for a row that is left out.

    With `shares`, the classes keep those proportions. `threshold` leaves out the rows whose top probability
    is below it; with `shares` it leaves out as many, but the least sure of each class, which keeps them.
    """
    confident = np.exp(scores.max(axis=1)) >= threshold
    if shares is None:
        return np.where(confident, scores.argmax(axis=1), -1)
    scores = _untied(scores)
    labels = (scores + _shifts(scores, shares)).argmax(axis=1)
    return labels if confident.all() else keep_most_confident(scores, labels, confident.mean())


def margins(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """By how much each row's label beats the best other class."""
    is_label = labels[:, None] == np.arange(scores.shape[1])
    return scores[is_label] - np.where(is_label, -np.inf, scores).max(axis=1)


def keep_most_confident(scores: np.ndarray, labels: np.ndarray, fraction: float) -> np.ndarray:
    """Keep the `fraction` of each class with the largest margin. Other rows get the label −1."""
    kept = labels.copy()
    margin = margins(scores, labels)
    for label in range(scores.shape[1]):
        members = np.flatnonzero(labels == label)
        by_margin = members[np.argsort(-margin[members], kind="stable")]
        kept[by_margin[round(fraction * len(members)) :]] = -1
    return kept


def shifts_for(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What `assign` adds to each class's scores to keep the shares."""
    return _shifts(_untied(scores), shares)


def label_alike(scores: np.ndarray, pool_scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Label other rows by the rule that `assign` applies to the pool."""
    return (_untied(scores) + shifts_for(pool_scores, shares)).argmax(axis=1)


def _untied(scores: np.ndarray) -> np.ndarray:
    # Models such as trees tie whole blocks of rows, which no shift could divide.
    return np.maximum(scores, FLOOR) + 1e-6 * uniform(stream_key(0, 0, "ties"), scores.shape)


def _shifts(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The shifts b under which argmax(scores + b) gives each class its share.

    This is coordinate ascent on the dual of the transport problem: each step sets one shift to a quantile.
    """
    rows = len(scores)
    quotas = np.diff(np.round(np.append(0, np.cumsum(shares)) * rows)).astype(int)
    shifted = scores.T.copy()
    shifts = np.zeros(len(shares))
    for _ in range(SWEEPS):
        # A class's best rival is the best of those before it, which are shifted anew, or of those after it.
        best_before = np.full(rows, -np.inf)
        best_from = np.maximum.accumulate(shifted[::-1])[::-1]
        for label, quota in enumerate(quotas):
            best_after = best_from[label + 1] if label + 1 < len(quotas) else -np.inf
            deficit = np.maximum(best_before, best_after) - shifted[label]
            if 0 < quota < rows:
                shift = np.partition(deficit, [quota - 1, quota])[quota - 1 : quota + 1].mean()
            else:
                shift = deficit.max() + 1 if quota else deficit.min() - 1
            shifted[label] += shift
            shifts[label] += shift
            best_before = np.maximum(best_before, shifted[label])
        labels = shifted.argmax(axis=0)
        if np.abs(np.bincount(labels, minlength=len(quotas)) - quotas).max() <= rows // 1000:
            break
    return shifts
