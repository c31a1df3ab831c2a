"""The fitted models of `auto` and `graph`. An exported model carries this file's source."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from selftrain.semi_supervised.models.estimators import logits

SHARPNESS = 2  # turns an SVM's margins into rough probabilities
CHUNK = 10_000  # rows


def probabilities(estimator: Any, x: np.ndarray, k: int) -> np.ndarray:
    """(rows, k), from an estimator that was fitted on some of the classes 0, 1, …, k − 1."""
    shares = np.zeros((len(x), k))
    if hasattr(estimator, "predict_proba"):
        shares[:, estimator.classes_] = estimator.predict_proba(x)
    else:
        for start in range(0, len(x), CHUNK):  # an SVM holds a margin for each row and pair of classes
            margins = _margins(estimator, x[start : start + CHUNK])
            shares[start : start + CHUNK, estimator.classes_] = softmax(SHARPNESS * margins, axis=1)
    return shares


def _margins(estimator: Any, x: np.ndarray) -> np.ndarray:
    margins = estimator.decision_function(x)
    return 2 * logits(margins) if margins.ndim == 1 else margins


def closeness(distances: np.ndarray) -> np.ndarray:
    """The weights exp(−4·dist²/dist_last²) of each row's nearest neighbours."""
    return np.exp(-4 * distances**2 / np.maximum(distances[:, -1:] ** 2, 1e-12))


class _Scored:
    factors: np.ndarray  # by which each class's probability is multiplied
    follows_scores = True  # `predict` is the likeliest class, so a caller with the scores need not ask

    def raw(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(len(self.factors))

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        shares = (self.raw(x) + 1e-12) * self.factors
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_proba(x).argmax(axis=1)


@dataclass
class Ensemble(_Scored):
    """A weighted mean of scikit-learn's classifiers."""

    members: list[Any]
    weights: np.ndarray
    factors: np.ndarray

    def raw(self, x: np.ndarray) -> np.ndarray:
        pairs = zip(self.members, self.weights, strict=True)
        return np.asarray(sum(w * probabilities(member, x, len(self.factors)) for member, w in pairs))


@dataclass
class Neighbours(_Scored):
    """A row takes the weighted mean of its neighbours' `values`, (rows of `index`, classes)."""

    index: Any
    values: np.ndarray
    factors: np.ndarray

    def raw(self, x: np.ndarray) -> np.ndarray:
        distances, nearest = self.index.kneighbors(x)
        weights = closeness(distances)
        weights /= weights.sum(axis=1, keepdims=True)
        ranks = range(nearest.shape[1])
        return np.asarray(sum(weights[:, rank, None] * self.values[nearest[:, rank]] for rank in ranks))
