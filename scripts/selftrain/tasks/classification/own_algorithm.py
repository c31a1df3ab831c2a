"""`algorithm: module:function`: a user's own way from a teacher and a pool to a model."""

import math
from copy import deepcopy
from dataclasses import dataclass
from inspect import Parameter
from pathlib import Path
from typing import Any

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.core.user_code import loader
from selftrain.tasks.classification.algorithms import Algorithm
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet, predicted
from selftrain.tasks.classification.rounds import Ending, Setting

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


def signature(reference: str, folder: Path) -> dict[str, Parameter]:
    with loader.inspected(reference, folder) as function:
        return loader.parameters(function, required=("pool", "fit"))


def options_for(parameters: dict[str, Parameter], options: dict[str, Any]) -> dict[str, Any]:
    """Those of `algorithm_options` that the function takes."""
    for name in parameters.keys() - {*GIVEN, *SETTINGS, *options, "**"}:
        if parameters[name].default is Parameter.empty:
            raise UserError(
                f"algorithm_options.{name} is required, as the algorithm has that parameter. Add it, or use "
                f"one of those that are filled in: {', '.join([*GIVEN, *SETTINGS])}."
            )
    return {name: value for name, value in options.items() if name in parameters or "**" in parameters}


def run(setting: Setting, teacher: Fitted) -> tuple[Fitted, Ending]:
    (x, y), (pool, stretch), cell = setting.trial.labeled, setting.stretched_pool(), setting.cell
    if stretch != 1:
        raise UserError(f"delta_tilde = {stretch} cannot scale the images that {cell['algorithm']} is given.")
    rounds = 0

    def fit(rows: Any, labels: Any) -> Model:
        nonlocal rounds
        rows, labels = np.array(rows, x.dtype), np.asarray(labels)
        if rows.shape[1:] != x.shape[1:] or labels.shape != rows.shape[:1] or not len(rows):
            raise ValueError(
                f"fit takes rows like x, and a label each; it got {rows.shape} and {labels.shape}"
            )
        if not np.isin(labels, np.arange(setting.k)).all():
            raise ValueError(f"fit takes labels from 0 to {setting.k - 1}; it got {np.unique(labels)}")
        rounds += 1
        return Model(setting.fit(TrainingSet(rows, labels.astype(y.dtype), len(rows)), rounds))

    model = Model(teacher)
    if len(pool):
        function = loader.load(cell["algorithm"])
        seed = int(setting.stream("algorithm")[0] % 2**31)
        offered = dict(zip(GIVEN, (x.copy(), y.copy(), pool.copy(), model, fit, seed), strict=True))
        offered |= {name: cell[name] for name in SETTINGS if name in cell}
        loader.seed_libraries(seed)
        model = function(**options_for(loader.parameters(function), offered | deepcopy(cell["options"])))
    if not isinstance(model, Model):
        raise UserError(
            f"{cell['algorithm']} returned {type(model).__name__}. It should return a model that `fit` gave, "
            "or `teacher`."
        )
    return teacher, Ending(model.fitted, rounds, Status.CONVERGED, np.empty(0, int))


ALGORITHM = Algorithm(run, ("M", "delta_tilde"), lambda cell: math.nan)
