"""Gives each algorithm its first teacher, and runs it."""

import numpy as np

from selftrain.tasks.classification import gaussians
from selftrain.tasks.classification.models.classical import Linear
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet
from selftrain.tasks.classification.pool_only import Setting, certify, pool_only
from selftrain.tasks.classification.sizes import GAUSSIAN_TEST, held_out
from selftrain.tasks.classification.trials import Rows
from selftrain.tasks.classification.weighted import Ending, weighted


def run_algorithm(setting: Setting, baseline: Fitted) -> tuple[Fitted, Ending]:
    """The first teacher, and where the algorithm ends. `baseline` is trained on all the labeled rows."""
    trial, cell, teacher = setting.trial, setting.cell, baseline
    if cell["teacher_error"] is not None:
        teacher = Linear(gaussians.weights_with_risk(cell["teacher_error"]), np.zeros(2))
    if cell["algorithm"] == "weighted":
        return teacher, weighted(trial, teacher, setting.fit, cell)
    if cell["algorithm"] == "certify":
        return teacher, certify(setting, teacher)
    validation = None
    if cell["algorithm"] == "randomized" and trial.features is None:
        count = GAUSSIAN_TEST if cell["validation_size"] < 1 else int(cell["validation_size"])
        validation = Rows(*gaussians.draw(setting.stream("validation"), count))
    elif cell["algorithm"] == "randomized" and cell["M"]:
        # The rows that estimate the teacher's risk come out of the same N labels, and it must not see them.
        x, y = trial.labeled
        seen = len(y) - held_out(len(y), cell["validation_size"])
        validation = Rows(x[seen:], y[seen:])
        teacher = setting.fit(TrainingSet(x[:seen], y[:seen], seen), -1)
    return teacher, pool_only(setting, teacher, validation)
