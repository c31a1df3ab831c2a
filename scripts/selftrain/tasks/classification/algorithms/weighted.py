"""λ-weighted self-training (Zhang et al., §4.2)."""

from typing import Any

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.tasks.classification.algorithms import LABELING, Algorithm
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet
from selftrain.tasks.classification.rounds import Ending, Setting


def weighted(setting: Setting, teacher: Fitted) -> Ending:
    """Label the pool and refit on both sets, with total weights λ and 1 − λ, until no label changes."""
    (x, y), cell, labels = setting.trial.labeled, setting.cell, np.empty(0, int)
    if cell["M"] == 0 or cell["lam"] == 1:
        return Ending(teacher, 0, Status.CONVERGED, labels)
    pool, stretch = setting.stretched_pool()
    both, model = np.concatenate([x, pool]), teacher
    pool = both[len(y) :]  # a view, so that scoring finds the copy that training left on the GPU
    for iteration in range(cell["max_iterations"] + 1):
        scores = model.scores(pool, stretch)
        if np.isnan(scores).any():
            return Ending(model, iteration, Status.DIVERGED, labels)
        latest = setting.pseudo_labels(model, pool, scores)
        if np.array_equal(latest, labels) or (latest < 0).all():
            return Ending(model, iteration, Status.CONVERGED, labels)
        if iteration < cell["max_iterations"]:
            labels = latest
            targets = np.concatenate([y, labels])
            kept = slice(None) if labels.min() >= 0 else targets >= 0
            rows = both if isinstance(kept, slice) else both[kept]
            model = setting.fit(TrainingSet(rows, targets[kept], len(y), cell["lam"], stretch), iteration)
    return Ending(model, cell["max_iterations"], Status.HIT_MAX_ITERATIONS, labels)


def check(cell: dict[str, Any]) -> None:
    if cell["model"] == "lda" and cell["lam"] not in (None, 1):
        raise UserError(
            f"lam = {cell['lam']} needs sample weights, which model = lda does not take.\n"
            "Set lam: proportional, or model: logistic."
        )


ALGORITHM = Algorithm(
    run=lambda setting, teacher: (teacher, weighted(setting, teacher)),
    reads=(*LABELING, "lam"),
    lam=lambda cell: cell["lam"] or cell["N"] / (cell["N"] + cell["M"]),
    check=check,
)
