"""Any scikit-learn classifier, seen in one way. An exported model carries this file's source."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone


def logits(values: np.ndarray) -> np.ndarray:
    """With two classes, scikit-learn gives only the second's margin."""
    values = values.reshape(len(values), -1)
    return np.hstack([np.zeros_like(values), values]) if values.shape[1] == 1 else values


def log_probabilities(estimator: Any, x: np.ndarray) -> np.ndarray:
    """(rows, its classes): its own, or else the softmax of its margins, or else certainty of its prediction.

    It gets copies of the rows, as it may work in place.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        if hasattr(estimator, "predict_proba"):
            return np.log(estimator.predict_proba(x.copy()))
        if (
            hasattr(estimator, "decision_function")
            and getattr(estimator, "decision_function_shape", "") != "ovo"
        ):
            return log_softmax(logits(estimator.decision_function(x.copy())), axis=1)
        return np.log(1.0 * (np.reshape(estimator.predict(x.copy()), (-1, 1)) == estimator.classes_))


def predictions(estimator: Any, x: np.ndarray) -> np.ndarray:
    """By its own rule, which need not be the largest probability."""
    if hasattr(estimator, "predict"):
        return np.ravel(estimator.predict(x.copy()))
    return np.asarray(estimator.classes_)[log_probabilities(estimator, x).argmax(axis=1)]


class Calibration(NamedTuple):
    """Raises probabilities to a `power`, and spreads the share `doubt` evenly. Their order stays as it is."""

    power: float = 1.0
    doubt: float = 0.0

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """From log-probabilities (rows, classes)."""
        return (1 - self.doubt) * softmax(self.power * scores, axis=1) + self.doubt / scores.shape[1]


class Named(ClassifierMixin, BaseEstimator):
    """An `estimator` that was fitted on 0, 1, …, and answers with `names`. Its attributes show through.

    Its probabilities are calibrated by `power` and `doubt`.
    """

    def __init__(self, estimator: Any, names: list[Any], power: float, doubt: float) -> None:
        self.estimator, self.names, self.power, self.doubt = estimator, names, power, doubt

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self.estimator, "classes_")

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.names)

    def fit(self, x: np.ndarray, y: Any, **options: Any) -> "Named":
        self.estimator = clone(self.estimator).fit(
            x, np.array([self.names.index(label) for label in y]), **options
        )
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.classes_[predictions(self.estimator, x).astype(int)]

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return Calibration(self.power, self.doubt).probabilities(log_probabilities(self.estimator, x))

    def predict_log_proba(self, x: np.ndarray) -> np.ndarray:
        return np.log(self.predict_proba(x))
