"""Self-training as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from selftrain.core.errors import UserError, warn
from selftrain.core.fields import Settings, Text
from selftrain.io.dataset import UNLABELED
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log
from selftrain.semi_supervised import algorithms, inputs, targets
from selftrain.semi_supervised.base import Algorithm, Conditions
from selftrain.semi_supervised.features import CHUNK
from selftrain.semi_supervised.final_fit import FinalFit
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.models.class_options import shares_in_order
from selftrain.semi_supervised.models.learner import predicted
from selftrain.semi_supervised.models.specification import ModelSpec
from selftrain.semi_supervised.settings import ClassShares, ColumnTypes, Lam, MaxIterations, Threshold

METRICS = {"accuracy": accuracy_score, "balanced_accuracy": balanced_accuracy_score}


class _Parameters(Settings):
    """Those that are checked as a config's are."""

    class_shares: ClassShares
    lam: Lam
    threshold: Threshold | None
    max_iterations: MaxIterations
    groups: Text | None
    types: ColumnTypes


class SelfTrainer(ClassifierMixin, BaseEstimator):
    """Learns from the rows with a label and from those without, as `selftrain export` does.

    In `y`, None, NaN and "" mean unlabeled. So does −1, unless y has just two values, such as −1 and 1.
    `X` is an array of numbers, a list of texts, or a DataFrame, which is read as a file is.

    `algorithm` is "auto", "weighted", "graph", "supervised", or with `model="mlp"` a method for networks such
    as "fixmatch". "auto" trains for `metric`, "accuracy" or "balanced_accuracy", which `score` also gives.
    `model` is a name or a scikit-learn classifier. The other parameters mean what they do in a config, and
    `model`, `model_options`, `lam`, `threshold` and `max_iterations` have no effect on "auto".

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
        threshold: float | None = None,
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
        parameters = self._parameters()
        if y is None:
            raise UserError("SelfTrainer requires y to be passed, but the target y is None.")
        X = self._checked(X, reset=True)
        self.classes_, codes = targets.encoded(y)
        check_consistent_length(X, codes)

        self._is_frame, classes = isinstance(X, pd.DataFrame), self.classes_.tolist()
        if isinstance(X, pd.DataFrame):
            data = inputs.from_frame(X, codes, classes, types=parameters.types, groups=parameters.groups)
        else:
            data = inputs.from_array(X, codes, classes)
        self._schema = data.schema
        self.notes_ = [*data.notes, *data.warnings]

        M = int((codes == UNLABELED).sum())
        algorithm = self._algorithm(parameters, classes, M)
        is_balanced = self.metric == "balanced_accuracy"
        model, options = algorithm.choose_model(self.model, self.model_options or {}, balanced=is_balanced)
        spec = ModelSpec(
            model,
            options,
            shape=data.x.shape[1:],
            classes=len(classes),
            network_defaults=algorithm.network_defaults,
        )
        algorithm.check(
            Conditions(
                N=len(codes) - M, M=M, model=spec.name, least_rows=len(classes), is_network=spec.is_neural
            )
        )

        final = FinalFit(data, spec, algorithm, M, inputs.seed_of(self.random_state))
        targets.check_not_measured(self.classes_, *final.trial.labeled)
        fitted = final.self_trained()
        self._transformer, self._is_neural = final.features.transformer, spec.is_neural
        self._model = fitted.model_
        self._calibration = final.calibration(fitted.model_)
        self.n_iter_ = fitted.n_iter_
        return self

    def _parameters(self) -> _Parameters:
        offered = [name for name in algorithms.names() if not algorithms.named(name).records_bounds]
        choices = {"algorithm": offered, "metric": list(METRICS)}
        if isinstance(self.model, str) and ":" not in self.model:
            choices["model"] = [*names.CLASSICAL, "mlp"]
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise UserError(f"{name} = {getattr(self, name)!r} should be one of: {', '.join(allowed)}.")
        try:
            return _Parameters.model_validate(
                {name: getattr(self, name) for name in _Parameters.model_fields}
            )
        except ValidationError as error:
            fault = error.errors()[0]
            raise UserError(f"{fault['loc'][0]} = {fault['input']!r}: {fault['msg']}.") from None

    def _algorithm(self, parameters: _Parameters, classes: list[Any], M: int) -> Algorithm:
        settings = dict(parameters) | {"algorithm": self.algorithm}
        if parameters.lam == "proportional" or not M:
            settings["lam"] = None
        if isinstance(parameters.class_shares, dict):
            settings["class_shares"] = shares_in_order(parameters.class_shares, classes)
        return algorithms.named(self.algorithm).from_settings(settings)

    def _checked(self, X: Any, *, reset: bool) -> pd.DataFrame | np.ndarray:
        """A DataFrame with the columns' names at fitting, or an array of float32."""
        X = inputs.with_shape(X)
        if hasattr(X, "tocsr") and not reset and self._is_frame:
            X = X.toarray()
        if not (inputs.is_table(X) if reset else self._is_frame):
            x = validate_data(self, X, reset=reset, **inputs.AS_NUMBERS)
            return x if isinstance(x, np.ndarray) else x.toarray()
        frame = pd.DataFrame(X)
        validate_data(self, frame, reset=reset, skip_check_array=True)
        return frame.set_axis(getattr(self, "feature_names_in_", range(frame.shape[1])), axis=1)

    def _features(self, X: Any) -> pd.DataFrame | np.ndarray:
        """As the `Dataset` of the fit held them."""
        log = Log()
        rows = self._schema.apply(self._checked(X, reset=False), ReadOptions(), log).x
        for message in log.warnings:
            warn(message)
        if isinstance(rows, np.ndarray):  # a table's preprocessing fills its own gaps
            return np.where(np.isnan(rows), self._transformer.mean_.astype(np.float32), rows)
        return rows

    def _predicted(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in `classes_`, and its probabilities."""
        check_is_fitted(self, "n_iter_")
        rows = self._features(X)
        classes = []
        probabilities = []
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
