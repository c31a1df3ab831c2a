"""λ-weighted self-training (Zhang et al., §4.2)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from selftrain.core.status import Status
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet
from selftrain.tasks.classification.pseudo_labels import assign
from selftrain.tasks.classification.trials import Trial

Fit = Callable[[TrainingSet, int], Fitted]  # the rows, and the number of the round


@dataclass(frozen=True)
class Ending:
    """Where an algorithm stopped."""

    model: Fitted
    iterations: int
    status: Status
    labels: np.ndarray  # the pool's last pseudo-labels, −1 where a row was left out
    records: dict[str, Any] = field(default_factory=dict)  # further variables of the cube


def stretched_pool(trial: Trial, cell: dict[str, Any]) -> tuple[np.ndarray, float]:
    """The pool's first M rows scaled by δ̃, and the scale still to be applied, as uint8 images cannot be."""
    pool, stretch = trial.pool.x[: cell["M"]], cell["delta_tilde"]
    return (pool, stretch) if pool.dtype == np.uint8 or stretch == 1 else (pool * np.float32(stretch), 1.0)


def class_shares(trial: Trial, cell: dict[str, Any]) -> np.ndarray | None:
    """The proportions that pseudo-labels must keep, if any."""
    y = trial.labeled.y
    return (
        np.bincount(y, minlength=len(trial.classes)) / len(y) if cell["class_shares"] == "labeled" else None
    )


def weighted(trial: Trial, teacher: Fitted, fit: Fit, cell: dict[str, Any]) -> Ending:
    """Label the pool and refit on both sets, with total weights λ and 1 − λ, until no label changes."""
    (x, y), labels = trial.labeled, np.empty(0, int)
    if cell["M"] == 0 or cell["lam"] == 1:
        return Ending(teacher, 0, Status.CONVERGED, labels)
    pool, stretch = stretched_pool(trial, cell)
    shares = class_shares(trial, cell)
    both, model = np.concatenate([x, pool]), teacher
    pool = both[len(y) :]  # a view, so that scoring finds the copy that training left on the GPU
    for iteration in range(cell["max_iterations"] + 1):
        scores = model.scores(pool, stretch)
        if np.isnan(scores).any():
            return Ending(model, iteration, Status.DIVERGED, labels)
        latest = assign(scores, shares, cell["threshold"])
        if np.array_equal(latest, labels) or (latest < 0).all():
            return Ending(model, iteration, Status.CONVERGED, labels)
        if iteration < cell["max_iterations"]:
            labels = latest
            targets = np.concatenate([y, labels])
            kept = slice(None) if labels.min() >= 0 else targets >= 0
            rows = both if isinstance(kept, slice) else both[kept]
            model = fit(TrainingSet(rows, targets[kept], len(y), cell["lam"], stretch), iteration)
    return Ending(model, cell["max_iterations"], Status.HIT_MAX_ITERATIONS, labels)
