"""Self-training as a scikit-learn classifier."""

import operator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from selftrain.core.errors import UserError
from selftrain.data.columns.column import Column
from selftrain.data.columns.frames import Table
from selftrain.data.schema import Schema
from selftrain.data.tables.in_memory import inferred, read_as
from selftrain.tasks.classification import algorithms
from selftrain.tasks.classification.dataset import UNLABELED, Dataset
from selftrain.tasks.classification.features import CHUNK
from selftrain.tasks.classification.models import names
from selftrain.tasks.classification.models.blending import WIDE
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.learner import predicted
from selftrain.tasks.classification.refitting import Refit
from selftrain.tasks.classification.settings import ClassificationSettings

ALGORITHMS = ("auto", "weighted", "graph")
METRICS = {"accuracy": accuracy_score, "balanced_accuracy": balanced_accuracy_score}


class SelfTrainer(ClassifierMixin, BaseEstimator):
    """Learns from the rows with a label and from those without, as `selftrain export` does.

    In `y`, None, NaN and −1 mark the unlabeled rows; only beside a single other label is −1 a class. `X` is
    an array, or a DataFrame that may hold categories, dates, free text and missing values.

    `algorithm` is "auto", "weighted" or "graph". "auto" trains for `metric`, "accuracy" or
    "balanced_accuracy", which `score` also gives. The other parameters mean what they do in a config, and
    `model`, `model_options`, `lam`, `threshold` and `max_iterations` have no effect on "auto".
    """

    def __init__(
        self,
        algorithm: str = "auto",
        metric: str = "accuracy",
        *,
        model: str = "logistic",
        model_options: dict[str, Any] | None = None,
        class_shares: str = "labeled",
        lam: float | str = "proportional",
        threshold: float = 0.0,
        max_iterations: int = 10,
        random_state: Any = 0,
    ) -> None:
        self.algorithm, self.metric, self.model, self.model_options = algorithm, metric, model, model_options
        self.class_shares, self.lam, self.threshold = class_shares, lam, threshold
        self.max_iterations, self.random_state = max_iterations, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        cell = self._settings()
        if y is None:
            raise UserError("SelfTrainer requires y to be passed, but the target y is None.")
        x = self._rows(X, reset=True)
        codes = self._encoded(y)
        check_consistent_length(x, codes)
        k, table = len(self.classes_), Table([], "", columns=self._columns or [])
        schema = Schema("vectors", x.shape[1:]) if isinstance(x, np.ndarray) else Schema("table", table=table)
        data = Dataset(schema, x, codes, list(range(k)), [], np.zeros(len(x), bool), np.arange(len(x)))
        name, options = self.model, self.model_options or {}
        if self.algorithm == "auto":
            name, options = names.BLEND, {"balanced": self.metric == "balanced_accuracy"}
        elif name in names.CLASSICAL or ":" in name:
            data = replace(data, classes=self.classes_.tolist())  # for options that name classes
        seed = self.random_state
        seed = (
            operator.index(seed)
            if hasattr(seed, "__index__")
            else int(check_random_state(seed).randint(2**31))
        )
        M = int((codes == UNLABELED).sum())
        cell |= {"M": M, "lam": None if cell["lam"] == "proportional" or not M else cell["lam"]}
        algorithms.named(self.algorithm).check(cell | {"model": name})
        refit = Refit(data, Choice(name, options, x.shape[1:], k), cell, seed)
        ending = refit.self_trained()
        self._transformer, self._model, self.n_iter_ = (
            refit.features.transformer,
            ending.model,
            ending.iterations,
        )
        return self

    def _settings(self) -> dict[str, Any]:
        models = [*names.CLASSICAL, "mlp", *([self.model] if ":" in str(self.model) else [])]
        for name, allowed in {"algorithm": ALGORITHMS, "metric": METRICS, "model": models}.items():
            if getattr(self, name) not in list(allowed):
                raise UserError(f"{name} = {getattr(self, name)!r} should be one of: {', '.join(allowed)}.")
        given = {
            name: getattr(self, name)
            for name in ("algorithm", "class_shares", "lam", "threshold", "max_iterations")
        }
        try:
            return dict(ClassificationSettings.model_validate(given | {"dataset": "X"}))
        except ValidationError as error:
            fault = error.errors()[0]
            raise UserError(f"{fault['loc'][0]} = {fault['input']!r}: {fault['msg']}.") from None

    def _encoded(self, y: Any) -> np.ndarray:
        """Sets `classes_`, and returns each row's position in it."""
        labels = _labels(y)
        known, minus_one = ~pd.isna(labels), pd.Series(labels).isin([-1, "-1"]).to_numpy()
        if len(pd.unique(labels[known & ~minus_one])) > 1:
            known &= ~minus_one
        present = np.array(labels[known].tolist()) if labels.dtype == object else labels[known]
        if len(present):
            check_classification_targets(present)
        self.classes_, positions = np.unique(present, return_inverse=True)
        if len(self.classes_) < 2:
            raise UserError(
                f"y has {'one class' if len(self.classes_) else 'no label'}, and at least two classes are "
                "needed."
            )
        codes = np.full(len(labels), UNLABELED, np.int32)
        codes[known] = positions
        return codes

    def _rows(self, X: Any, *, reset: bool) -> pd.DataFrame | np.ndarray:
        """As a `Dataset` holds them."""
        if not hasattr(X, "shape"):
            X = np.asarray(X, object if isinstance(X, list | tuple) else None)
        if reset:
            self._columns: list[Column] | None = None
        if (_has_words(X) if reset else self._columns is not None) and not hasattr(X, "tocsr"):
            frame = pd.DataFrame(X)
            validate_data(self, frame, reset=reset, skip_check_array=True)
            frame = frame.set_axis([str(place) for place in range(frame.shape[1])], axis=1)
            self._columns = self._columns or inferred(
                frame, getattr(self, "feature_names_in_", frame.columns)
            )
            return read_as(self._columns, frame, getattr(self, "feature_names_in_", frame.columns))
        x = validate_data(
            self, X, reset=reset, dtype=np.float32, ensure_all_finite="allow-nan", accept_sparse="csr"
        )
        x = x if isinstance(x, np.ndarray) else x.toarray()
        if reset:  # Many columns are pixels or an embedding, and share one scale.
            self._is_wide = x.shape[1] > WIDE and not np.isnan(x).any()
        if not self._is_wide:
            return pd.DataFrame(x, columns=[str(place) for place in range(x.shape[1])], copy=False)
        return np.where(np.isnan(x), self._transformer.mean_.astype(np.float32), x) if not reset else x

    def _predicted(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self, "n_iter_")
        rows = self._rows(X, reset=False)
        size, scores, classes = CHUNK // self._transformer.transform(rows[:1]).shape[1] + 1, [], []
        for start in range(0, len(rows), size):
            # In float64, where a row's result does not depend on which others come with it.
            x = self._transformer.transform(rows[start : start + size]).astype(np.float32).astype(np.float64)
            scores.append(self._model.scores(x if self.model != "mlp" else x.astype(np.float32)))
            own_rule = self.algorithm != "auto" and self.model != "mlp"
            classes.append(predicted(self._model, x, scores[-1]) if own_rule else scores[-1].argmax(axis=1))
        return np.concatenate(classes), softmax(np.concatenate(scores), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        classes = self._predicted(X)[0]
        return self.classes_[classes]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predicted(X)[1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """`metric`, on the rows that have a label."""
        predictions, labels = self.predict(X), _labels(y)
        marks = [mark for mark in (-1, "-1") if mark not in self.classes_.tolist()]
        known = ~pd.isna(labels) & ~pd.Series(labels).isin(marks).to_numpy()
        if not known.any():
            raise UserError("y has no label to score on. Shuffle or stratify the folds.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(
            METRICS[self.metric](np.array(labels[known].tolist()), predictions[known], sample_weight=weights)
        )


def _labels(y: Any) -> np.ndarray:
    labels = np.asarray(y, object if isinstance(y, list | tuple) or hasattr(y, "isna") else None)
    return labels if labels.ndim == 1 else column_or_1d(labels, warn=True)


def _has_words(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return not all(map(pd.api.types.is_numeric_dtype, X.dtypes))
    values = np.asarray(X) if not hasattr(X, "tocsr") else np.empty(0)
    return values.dtype.kind in "US" or (
        values.dtype == object and any(isinstance(v, str) for v in values.flat)
    )
