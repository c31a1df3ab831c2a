"""Makes a final model's confidence the chance that it is right, by running its training again in folds."""

import numpy as np
from scipy.optimize import brentq

from selftrain.semi_supervised.models.estimators import Calibration

FOLDS = 5
ENOUGH_ROWS = 200  # held out, after which no further fold is trained
MOST_POOL = 1500  # rows in a fold's self-training
LOWEST_POWER, HIGHEST_POWER = 1e-3, 6.0
MOST_DOUBT = 0.95


def folds_of(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's fold. Every class is spread over the folds, and rows that share a group stay together."""
    _, first, member = np.unique(groups, return_index=True, return_inverse=True)
    return (np.argsort(np.lexsort((first, y[first]))) % FOLDS)[member]


def expected_accuracy(
    is_right: np.ndarray, weights: np.ndarray, labels_seen: np.ndarray, counts: np.ndarray, shares: np.ndarray
) -> float:
    """The final model's accuracy on the pool, from held-out rows with `weights` that add up to 1.

    A row's fold had `labels_seen` labels of its class. The final model has `counts` of each class, and the
    pool has `shares`.
    """
    # Half a right row and half a wrong one keep a few rows from showing certainty.
    accuracy = (len(weights) * weights @ is_right + 0.5) / (len(weights) + 1)
    # Errors fall about as 1/√labels, but not in a model that has learnt nothing.
    has_label = counts > 0
    chance = 1 / np.count_nonzero(counts)
    error_ratio = np.average(counts[has_label] ** -0.5, weights=shares[has_label]) / (
        weights @ labels_seen**-0.5
    )
    skill = max(accuracy - chance, 0) / (1 - chance)
    return float(1 - (1 - accuracy) * error_ratio**skill)


def fitted(
    scores: np.ndarray, guesses: np.ndarray, is_right: np.ndarray, weights: np.ndarray, accuracy: float
) -> Calibration:
    """The calibration under which the mean confidence in held-out `guesses` is `accuracy`.

    `scores` are the rows' log-probabilities (rows, classes), and `weights` their shares of the pool.
    """
    rows = np.arange(len(guesses))

    def excess(power: float, doubt: float) -> float:
        return weights @ Calibration(power, doubt).probabilities(scores)[rows, guesses] - accuracy

    # No power softens a probability of exactly 1, as trees and neighbours give it, so the doubt must.
    is_certain = np.isfinite(scores).sum(axis=1) == 1
    k = scores.shape[1]
    doubt = 1 / (len(rows) + 2)
    if is_certain.any():
        mistaken = np.average(~is_right[is_certain], weights=weights[is_certain])
        doubt = float(np.clip(mistaken * k / (k - 1), doubt, MOST_DOUBT))
    if excess(LOWEST_POWER, doubt) >= 0:
        return Calibration(LOWEST_POWER, doubt)
    if excess(HIGHEST_POWER, doubt) <= 0:
        return Calibration(HIGHEST_POWER, doubt)
    return Calibration(brentq(excess, LOWEST_POWER, HIGHEST_POWER, args=(doubt,), rtol=1e-6), doubt)
