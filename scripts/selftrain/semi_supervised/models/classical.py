"""scikit-learn's classifiers."""

import inspect
import io
import pickle
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from scipy.special import log_softmax
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from selftrain.core.errors import UserError
from selftrain.core.user_code import loader
from selftrain.semi_supervised.models.class_options import recoded
from selftrain.semi_supervised.models.estimators import log_probabilities, logits, predictions
from selftrain.semi_supervised.models.learner import Fitted, TrainingSet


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
    """An estimator, fitted on the codes 0, 1, … of the classes that were `present`."""

    name: str
    estimator: Any
    present: np.ndarray
    classes: int

    @property
    def losses(self) -> list[float]:
        return list(getattr(self.estimator, "loss_curve_", []))

    def scores(self, x: np.ndarray, stretch: float = 1.0) -> np.ndarray:
        scores = np.full((len(x), self.classes), -np.inf)
        if len(x):
            with _blamed(self.name, "predict"):
                scores[:, self.present] = log_probabilities(self.estimator, x)
        # Kernel methods get equal shares on a row that is far from all others. That is no divergence.
        silent = np.isnan(scores).any(axis=1)
        if not silent.all():
            scores[np.ix_(silent, self.present)] = -np.log(len(self.present))
        return scores

    def predict(self, x: np.ndarray) -> np.ndarray:
        with _blamed(self.name, "predict"):
            return self.present[predictions(self.estimator, x).astype(int) if len(x) else []]

    def dump(self) -> bytes:
        with _blamed(self.name, "be stored as a pickle", pickle.PicklingError):
            return cloudpickle.dumps((self.estimator, self.present))


@contextmanager
def _blamed(name: str, doing: str, also: type[Exception] = ValueError) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, NotImplementedError, also) as error:
        hint = " Features are centred here: put a MinMaxScaler(clip=True) before it, in a pipeline."
        cause = f"{error}{hint if 'Negative values' in str(error) else ''}"
        raise UserError(f"model = {name} could not {doing}: {cause}") from error


@dataclass(frozen=True)
class ClassicalLearner:
    name: str
    template: Any
    classes: list[Any]
    linear: bool  # one of ours, which is stored as plain arrays

    def fit(self, rows: TrainingSet, seed: int, checkpoint: Path | None = None) -> Fitted:
        if rows.unlabeled:
            raise UserError(
                f"algorithm = {rows.unlabeled.name} needs a torch module, which {self.name} is not."
            )
        present = np.flatnonzero(np.bincount(rows.y))
        k = len(self.classes)
        weights = np.zeros((rows.x.shape[1], k), np.float32)
        bias = np.where(np.isin(np.arange(k), present), 0.0, -np.inf)
        if len(present) > 1:
            estimator = self.estimator(rows, seed)
            if not self.linear:
                return Estimated(self.name, estimator, present, k)
            weights[:, present] = logits(np.atleast_2d(estimator.coef_).T)
            bias[present] = logits(np.atleast_1d(estimator.intercept_)[None])[0]
        return Linear(weights, bias)

    def load(self, dumped: bytes) -> Fitted:
        if self.linear or dumped.startswith(b"PK"):
            with np.load(io.BytesIO(dumped), allow_pickle=False) as arrays:
                return Linear(arrays["weights"], arrays["bias"])
        estimator, present = pickle.loads(dumped)  # written by the user's own run, of the user's own code
        return Estimated(self.name, estimator, present, len(self.classes))

    def estimator(self, rows: TrainingSet, seed: int) -> Any:
        """A fitted estimator. Its labels count the classes that are present from 0, as XGBoost demands."""
        is_present = np.bincount(rows.y) > 0
        present, y = np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[rows.y]
        weights = self._weights(rows)
        if ":" in self.name and loader.is_user_code(self.name):  # it may draw from the global generators
            loader.seed_libraries(seed)
        with _blamed(self.name, "be copied by sklearn.clone", RuntimeError):
            estimator = clone(self.template)
        if isinstance(estimator, MetaEstimatorMixin) and not get_tags(estimator).target_tags.single_output:
            raise UserError(f"model = {self.name} predicts several targets at once, and a row has one label.")
        parameters = estimator.get_params()
        estimator.set_params(
            **{k: seed for k, v in parameters.items() if k.endswith("random_state") and v is None},
            **recoded(parameters, self.classes, present.tolist()),
        )
        with (
            warnings.catch_warnings(),
            _blamed(self.name, "be fitted" + (" with sample weights" if weights else "")),
        ):
            warnings.filterwarnings("ignore", "Only one sample available")
            warnings.simplefilter("once", ConvergenceWarning)
            in_place = not self.linear or not parameters.get("copy_X", True)
            estimator.fit(rows.x.copy() if in_place else rows.x, y, **weights)
        if not hasattr(estimator, "classes_"):
            raise UserError(f"model = {self.name} is no classifier: once fitted, it has no classes_.")
        return estimator

    def _weights(self, rows: TrainingSet) -> dict[str, np.ndarray]:
        """Those for `lam` have a mean of 1, so that regularization acts as it does without them."""
        if rows.lam is None and rows.weights is None:
            return {}
        prefix, final = "", self.template
        while isinstance(final, Pipeline):
            prefix = f"{prefix}{final.steps[-1][0]}__"
            final = final.steps[-1][1]
        # scikit-learn's meta-estimators pass on what they are given, and raise if nothing takes it.
        passes_on = inspect.getfullargspec(
            inspect.unwrap(final.fit)
        ).varkw and final.fit.__module__.startswith("sklearn")
        takes_weights = has_fit_parameter(final, "sample_weight") or passes_on
        if rows.weights is not None:
            if not takes_weights:
                raise UserError(f"model = {self.name} takes no sample weights. Try model: logistic.")
            return {f"{prefix}sample_weight": rows.weights}
        if not takes_weights:
            raise UserError(
                f"lam = {rows.lam} needs sample weights, which model = {self.name} does not take.\n"
                "Set lam: proportional."
            )
        assert rows.lam is not None
        sizes = np.array([rows.labeled, len(rows.y) - rows.labeled])
        return {
            f"{prefix}sample_weight": np.repeat(
                len(rows.y) * np.array([rows.lam, 1 - rows.lam]) / sizes, sizes
            )
        }
