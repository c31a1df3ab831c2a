"""scikit-learn's classifiers."""

import io
import pickle
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from selftrain.core.errors import UserError
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet


def _logits(values: np.ndarray) -> np.ndarray:
    """With two classes, scikit-learn gives only the second's margin."""
    values = values.reshape(len(values), -1)
    return np.hstack([np.zeros_like(values), values]) if values.shape[1] == 1 else values


@dataclass(frozen=True)
class Linear:
    """The logits x·weights + bias. An absent class has the bias −∞."""

    weights: np.ndarray  # (features, classes)
    bias: np.ndarray
    losses: list[float] = field(default_factory=list)

    def scores(self, x: np.ndarray, stretch: float = 1.0) -> np.ndarray:
        # NumPy reduces over a short last axis slowly, so the classes come first.
        return log_softmax(np.ascontiguousarray((x @ self.weights).T) + self.bias[:, None], axis=0).T

    def dump(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, weights=self.weights, bias=self.bias)
        return buffer.getvalue()


@dataclass(frozen=True)
class Estimated:
    """A user's own estimator."""

    estimator: Any
    classes: int
    losses: list[float]

    def scores(self, x: np.ndarray, stretch: float = 1.0) -> np.ndarray:
        x = x.copy()  # other cells share the rows, and an estimator may work in place
        if hasattr(self.estimator, "predict_proba"):
            with np.errstate(divide="ignore"):
                known = np.log(self.estimator.predict_proba(x))
        else:
            known = log_softmax(_logits(self.estimator.decision_function(x)), axis=1)
        scores = np.full((len(x), self.classes), -np.inf)
        scores[:, self.estimator.classes_] = known
        return scores

    def dump(self) -> bytes:
        return pickle.dumps((self.estimator, self.classes, self.losses))


@dataclass(frozen=True)
class ClassicalLearner:
    name: str
    template: Any
    classes: int
    built_in: bool  # then it is linear, and is stored as plain arrays

    def fit(self, rows: TrainingSet, seed: int, checkpoint: Path | None = None) -> Fitted:
        present = np.unique(rows.y)
        weights = np.zeros((rows.x.shape[1], self.classes), np.float32)
        bias = np.where(np.isin(np.arange(self.classes), present), 0.0, -np.inf)
        if len(present) > 1:
            estimator = self.estimator(rows, rows.y, seed)
            if not self.built_in:
                return Estimated(estimator, self.classes, list(getattr(estimator, "loss_curve_", [])))
            weights[:, present] = _logits(np.atleast_2d(estimator.coef_).T)
            bias[present] = _logits(np.atleast_1d(estimator.intercept_)[None])[0]
        return Linear(weights, bias)

    def load(self, dumped: bytes) -> Fitted:
        if self.built_in or dumped.startswith(b"PK"):
            with np.load(io.BytesIO(dumped), allow_pickle=False) as arrays:
                return Linear(arrays["weights"], arrays["bias"])
        return Estimated(*pickle.loads(dumped))  # written by the user's own run, of the user's own code

    def estimator(self, rows: TrainingSet, y: np.ndarray, seed: int) -> Any:
        """A fitted scikit-learn estimator, with `y` as its labels."""
        estimator = clone(self.template)
        parameters = estimator.get_params()
        estimator.set_params(
            **{k: seed for k, v in parameters.items() if k.endswith("random_state") and v is None}
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Only one sample available")
            warnings.simplefilter("once", ConvergenceWarning)
            weights = self._weights(rows)
            in_place = not self.built_in or not parameters.get("copy_X", True)
            try:
                return estimator.fit(rows.x.copy() if in_place else rows.x, y.copy(), **weights)
            except (ValueError, TypeError, NotImplementedError) as error:
                raise UserError(f"model = {self.name} could not be fitted: {error}") from error

    def _weights(self, rows: TrainingSet) -> dict[str, np.ndarray]:
        """Sample weights with a mean of 1, so that regularization acts as it does without them."""
        if rows.lam is None:
            return {}
        prefix, final = "", self.template
        while isinstance(final, Pipeline):
            prefix, final = f"{prefix}{final.steps[-1][0]}__", final.steps[-1][1]
        if not has_fit_parameter(final, "sample_weight"):
            raise UserError(
                f"lam = {rows.lam} needs sample weights, which model = {self.name} does not take.\n"
                "Set lam: proportional."
            )
        sizes = np.array([rows.labeled, len(rows.y) - rows.labeled])
        return {
            f"{prefix}sample_weight": np.repeat(
                len(rows.y) * np.array([rows.lam, 1 - rows.lam]) / sizes, sizes
            )
        }
