"""Self-training as a scikit-learn classifier."""

import operator
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.dataset as ds
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from selftrain.core.errors import UserError
from selftrain.io.columns.frames import Table
from selftrain.io.inputs import Reading
from selftrain.io.parts import Log
from selftrain.io.schema import Schema
from selftrain.io.tables.assembly import read_like
from selftrain.io.tables.in_memory import arrow_table
from selftrain.io.tables.parquet import open_arrow
from selftrain.io.tables.sheet import Sheet
from selftrain.tasks.classification import algorithms, kinship, targets
from selftrain.tasks.classification.dataset import UNLABELED, Dataset
from selftrain.tasks.classification.features import CHUNK, share_a_unit
from selftrain.tasks.classification.models import names
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.class_options import shares_in_order
from selftrain.tasks.classification.models.learner import predicted
from selftrain.tasks.classification.reading import read
from selftrain.tasks.classification.refitting import Refit
from selftrain.tasks.classification.settings import ClassificationSettings

ALGORITHMS = ("auto", "weighted", "graph")
METRICS = {"accuracy": accuracy_score, "balanced_accuracy": balanced_accuracy_score}
_TARGET = "(y)"  # the column in which the reader finds the labels


class SelfTrainer(ClassifierMixin, BaseEstimator):
    """Learns from the rows with a label and from those without, as `selftrain export` does.

    In `y`, None, NaN, "" and −1 mean unlabeled, unless y has just two values, such as −1 and 1. `X` is an
    array of numbers, a list of texts, or a DataFrame, which is read as a file is.

    `algorithm` is "auto", "weighted" or "graph". "auto" trains for `metric`, "accuracy" or
    "balanced_accuracy", which `score` also gives. `model` is a name or a scikit-learn classifier. The other
    parameters mean what they do in a config, and `model`, `model_options`, `lam`, `threshold` and
    `max_iterations` have no effect on "auto".

    Once it is fitted, `notes_` has sentences on how a DataFrame was read.
    """

    def __init__(
        self,
        algorithm: str = "auto",
        metric: str = "accuracy",
        *,
        model: Any = "logistic",
        model_options: dict[str, Any] | None = None,
        class_shares: str | dict[Any, float] = "estimated",
        lam: float | str = "proportional",
        threshold: float = 0.0,
        max_iterations: int = 10,
        groups: str | None = "auto",
        types: str | dict[str, str] = "auto",
        random_state: Any = 0,
    ) -> None:
        self.algorithm = algorithm
        self.metric = metric
        self.model = model
        self.model_options = model_options
        self.class_shares = class_shares
        self.lam = lam
        self.threshold = threshold
        self.max_iterations = max_iterations
        self.groups = groups
        self.types = types
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        cell = self._settings()
        if y is None:
            raise UserError("SelfTrainer requires y to be passed, but the target y is None.")
        X = self._checked(X, reset=True)
        self.classes_, codes = targets.encoded(y)
        check_consistent_length(X, codes)
        data = self._from_frame(X, codes, cell) if isinstance(X, pd.DataFrame) else _from_array(X, codes)
        data = replace(data, classes=self.classes_.tolist())  # for options that name classes
        self._schema, self._is_frame = data.schema, isinstance(X, pd.DataFrame)
        self.notes_ = [*data.notes, *data.cautions]

        cell["M"] = int((codes == UNLABELED).sum())
        if cell["lam"] == "proportional" or not cell["M"]:
            cell["lam"] = None
        if isinstance(cell["class_shares"], dict):
            cell["class_shares"] = shares_in_order(cell["class_shares"], data.classes)
        model, options = self.model, self.model_options or {}
        if self.algorithm == "auto":
            model, options = names.BLEND, {"balanced": self.metric == "balanced_accuracy"}
        choice = Choice(model, options, data.x.shape[1:], len(data.classes))
        algorithms.named(self.algorithm).check(cell | {"model": choice.name})

        refit = Refit(data, choice, cell, self._seed())
        targets.check_not_measured(self.classes_, *refit.trial.labeled)
        ending = refit.self_trained()
        self._transformer, self._is_neural = refit.features.transformer, choice.is_neural
        self._model, self._calibration = ending.model, refit.calibration(ending.model)
        self.n_iter_ = ending.iterations
        return self

    def _settings(self) -> dict[str, Any]:
        choices: dict[str, Any] = {"algorithm": ALGORITHMS, "metric": METRICS}
        if isinstance(self.model, str) and ":" not in self.model:
            choices["model"] = [*names.CLASSICAL, "mlp"]
        for name, allowed in choices.items():
            if getattr(self, name) not in list(allowed):
                raise UserError(f"{name} = {getattr(self, name)!r} should be one of: {', '.join(allowed)}.")
        shared = ("algorithm", "class_shares", "lam", "threshold", "max_iterations", "groups", "types")
        given = {name: getattr(self, name) for name in shared}
        try:
            return dict(ClassificationSettings.model_validate(given | {"dataset": "X"}))
        except ValidationError as error:
            fault = error.errors()[0]
            raise UserError(f"{fault['loc'][0]} = {fault['input']!r}: {fault['msg']}.") from None

    def _seed(self) -> int:
        if hasattr(self.random_state, "__index__"):
            return operator.index(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _checked(self, X: Any, *, reset: bool) -> pd.DataFrame | np.ndarray:
        """A DataFrame with the columns' names at fitting, or an array of float32."""
        if not hasattr(X, "shape"):
            X = np.asarray(X, object if isinstance(X, list | tuple) else None)
        if hasattr(X, "tocsr") or not (_is_table(X) if reset else self._is_frame):
            x = validate_data(
                self, X, reset=reset, dtype=np.float32, ensure_all_finite="allow-nan", accept_sparse="csr"
            )
            return x if isinstance(x, np.ndarray) else x.toarray()
        frame = pd.DataFrame(X)
        validate_data(self, frame, reset=reset, skip_check_array=True)
        return frame.set_axis(getattr(self, "feature_names_in_", range(frame.shape[1])), axis=1)

    def _from_frame(self, frame: pd.DataFrame, codes: np.ndarray, cell: dict[str, Any]) -> Dataset:
        types = {_TARGET: "text"} | ({} if cell["types"] == "auto" else cell["types"])
        if frame.shape[1] == 1 and pd.api.types.infer_dtype(frame.iloc[:, 0]) == "string":
            types.setdefault(str(frame.columns[0]), "text")
        labels = np.where(codes == UNLABELED, "", codes.astype(str))
        sheet = _sheet(frame.assign(**{_TARGET: labels}))
        data = read(
            Reading.of({"dataset": sheet, "target": _TARGET, "types": types, "groups": cell["groups"]})
        )
        return replace(data, y=codes)

    def _features(self, X: Any) -> pd.DataFrame | np.ndarray:
        """As the `Dataset` of the fit held them."""
        X = self._checked(X, reset=False)
        if self._is_frame and self._schema.table:
            frame = read_like(_sheet(pd.DataFrame(X)), self._schema.table, Reading(), log := Log())[0]
            for caution in log.cautions:
                warnings.warn(caution, stacklevel=4)
            return frame
        if self._schema.table:
            return pd.DataFrame(X, columns=self._schema.table.names, copy=False)
        return np.where(np.isnan(X), self._transformer.mean_.astype(np.float32), X)

    def _predicted(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in `classes_`, and its probabilities."""
        check_is_fitted(self, "n_iter_")
        rows, classes, probabilities = self._features(X), [], []
        size = CHUNK // max(self._transformer.transform(rows[:1]).shape[1], len(self.classes_)) + 1
        for start in range(0, len(rows), size):
            x = self._transformer.transform(rows[start : start + size]).astype(np.float32)
            # In float64, a row's result does not depend on which others come with it.
            if not self._is_neural:
                x = x.astype(np.float64)
            scores = self._model.scores(x)
            classes.append(predicted(self._model, x, scores))
            probabilities.append(self._calibration.probabilities(scores))
        return np.concatenate(classes), np.concatenate(probabilities)

    def predict(self, X: Any) -> np.ndarray:
        classes = self._predicted(X)[0]
        return self.classes_[classes]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predicted(X)[1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """`metric`, on the rows that have a label."""
        predictions, labels = self.predict(X), targets.as_labels(y)
        has_label = ~targets.is_missing(labels) | pd.Series(labels).isin(self.classes_).to_numpy()
        if not targets.is_minus_one(self.classes_).any():
            has_label &= ~targets.is_minus_one(labels)
        if not has_label.any():
            raise UserError("y has no label to score on. Shuffle or stratify the folds.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[has_label]
        truth = np.array(labels[has_label].tolist())
        return float(METRICS[self.metric](truth, predictions[has_label], sample_weight=weights))


def _is_table(X: Any) -> bool:
    """Whether X is a DataFrame, or holds more than numbers."""
    if isinstance(X, pd.DataFrame):
        return True
    values = np.asarray(X)
    if values.dtype == object:
        return any(isinstance(value, str | list | np.ndarray) for value in values.flat)
    return values.dtype.kind in "US"


def _sheet(frame: pd.DataFrame) -> Sheet:
    return open_arrow(ds.dataset(arrow_table(frame, "X")), len(frame), "X")


def _from_array(x: np.ndarray, codes: np.ndarray) -> Dataset:
    """Every column is a feature. Pixels and embeddings stay an array, which is quicker than a table."""
    rows: pd.DataFrame | np.ndarray = x
    schema = Schema("vectors", x.shape[1:])
    if np.isnan(x).any() or not share_a_unit(np.ptp(x, axis=0)):
        columns = [str(place) for place in range(x.shape[1])]
        rows, schema = pd.DataFrame(x, columns=columns, copy=False), Schema("table", table=Table(columns, ""))
    is_test, ids = np.zeros(len(x), bool), np.arange(len(x))
    data = Dataset(schema, rows, codes, classes=[], spellings=[], is_test=is_test, ids=ids)
    return replace(data, ties=kinship.ties(data))
