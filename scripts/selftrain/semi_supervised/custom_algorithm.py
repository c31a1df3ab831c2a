"""`algorithm: module:function`: a user's own way from a teacher and a pool to a model."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from inspect import Parameter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.user_code import loader
from selftrain.semi_supervised.base import Algorithm, Context, stretched
from selftrain.semi_supervised.models.learner import Fitted, TrainingSet, predicted

GIVEN = ("x", "y", "pool", "teacher", "fit", "seed")
SETTINGS = ("threshold", "max_iterations")


@dataclass(frozen=True)
class Model:
    """A fitted model as the user's function sees it. Classes are numbered from 0."""

    fitted: Fitted

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return np.exp(self.fitted.scores(np.asarray(x)))

    def predict(self, x: np.ndarray) -> np.ndarray:
        return predicted(self.fitted, np.asarray(x), self.fitted.scores(np.asarray(x)))


class Signature(NamedTuple):
    """Of a user's function, or of the constructor of a user's class."""

    parameters: dict[str, Parameter]
    is_class: bool

    def options_among(self, options: dict[str, Any]) -> dict[str, Any]:
        """Those of `algorithm_options` that it takes."""
        filled_in = () if self.is_class else (*GIVEN, *SETTINGS)
        for name in self.parameters.keys() - {*filled_in, *options, "**"}:
            if self.parameters[name].default is Parameter.empty:
                others = (
                    f", or use one of those that are filled in: {', '.join(filled_in)}" if filled_in else ""
                )
                raise UserError(
                    f"algorithm_options.{name} is required, as the algorithm has that parameter. "
                    f"Add it{others}."
                )
        return {name: value for name, value in options.items() if self.takes(name)}

    def takes(self, name: str) -> bool:
        return name in self.parameters or "**" in self.parameters


def signature(reference: str, folder: Path) -> Signature:
    with loader.inspected(reference, folder) as target:
        if not isinstance(target, type):
            return Signature(loader.parameters(target, required=("pool", "fit")), is_class=False)
        if not callable(getattr(target, "unlabeled_loss", None)):
            raise UserError("the class has no method unlabeled_loss(self, batch). Add it.")
        return Signature(loader.parameters(target), is_class=True)


@dataclass(kw_only=True)
class CustomAlgorithm(Algorithm):
    """Calls the function that `algorithm` names, with those of `GIVEN`, `SETTINGS` and `options` it takes."""

    algorithm: str
    options: dict[str, Any] = field(default_factory=dict)
    delta_tilde: float = 1.0
    threshold: float = 0.0
    max_iterations: int = 10

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        pool, stretch = stretched(pool, self.delta_tilde)
        if stretch != 1:
            raise UserError(
                f"delta_tilde = {stretch} cannot scale the images that {self.algorithm} is given."
            )
        if not len(pool):
            return

        def fit(rows: Any, labels: Any, weights: Any = None) -> Model:
            rows = np.array(rows, x.dtype)
            labels = np.asarray(labels)
            k = context.n_classes
            if rows.shape[1:] != x.shape[1:] or labels.shape != rows.shape[:1] or not len(rows):
                raise ValueError(
                    f"fit takes rows like x, and a label each; it got {rows.shape} and {labels.shape}"
                )
            if not np.isin(labels, np.arange(k)).all():
                raise ValueError(f"fit takes labels from 0 to {k - 1}; it got {np.unique(labels)}")
            if weights is not None:
                weights = _checked_weights(weights, len(rows))
            self.n_iter_ += 1
            training_set = TrainingSet(rows, labels.astype(y.dtype), len(rows), weights=weights)
            return Model(context.train(training_set, self.n_iter_))

        function = loader.load(self.algorithm)
        seed = int(context.stream("algorithm")[0] % 2**31)
        offered: dict[str, Any] = {
            "x": x.copy(),
            "y": y.copy(),
            "pool": pool.copy(),
            "teacher": Model(self.teacher_),
            "fit": fit,
            "seed": seed,
            "threshold": self.threshold,
            "max_iterations": self.max_iterations,
        }
        loader.seed_libraries(seed)
        wanted = Signature(loader.parameters(function), is_class=False)
        model = function(**wanted.options_among(offered | deepcopy(self.options)))
        if not isinstance(model, Model):
            raise UserError(
                f"{self.algorithm} returned {type(model).__name__}. It should return a model that `fit` "
                "gave, or `teacher`."
            )
        self.model_ = model.fitted

    def labeled_weight(self, N: int, M: int) -> float:
        return math.nan


def _checked_weights(given: Any, rows: int) -> np.ndarray:
    weights = np.array(given, float)
    if weights.shape != (rows,):
        raise ValueError(f"fit takes weights of shape ({rows},), one for each row; it got {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("fit takes finite weights from 0 up, of which some are above 0")
    return weights
