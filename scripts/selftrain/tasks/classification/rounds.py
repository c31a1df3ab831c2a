"""What an algorithm is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from selftrain.tasks.classification.models.learner import predicted
from selftrain.tasks.classification.pseudo_labels import assign

if TYPE_CHECKING:
    from selftrain.core.status import Status
    from selftrain.tasks.classification.models.learner import Fitted, TrainingSet
    from selftrain.tasks.classification.trials import Trial


@dataclass(frozen=True)
class Setting:
    """One cell of one trial."""

    trial: Trial
    fit: Callable[[TrainingSet, int], Fitted]  # given the rows, and the number of the round
    cell: dict[str, Any]
    stream: Callable[[str], np.ndarray]  # the key of the random stream for a purpose

    @property
    def k(self) -> int:
        return len(self.trial.classes)

    @cached_property
    def shares(self) -> np.ndarray | None:
        """The proportions that pseudo-labels must keep, if any."""
        rule = self.cell["class_shares"]
        if rule == "free":
            return None
        if not isinstance(rule, str):
            return np.array(rule)
        x, y = self.trial.sampled
        if rule == "labeled":
            return np.bincount(y, minlength=self.k) / len(y)
        from selftrain.tasks.classification.shares import estimated_shares

        return estimated_shares(x, y, self.trial.pool.x[: self.cell["M"]], self.k)

    def shares_among(self, present: np.ndarray) -> np.ndarray | None:
        """The `shares` of just these classes, adding up to 1."""
        return None if self.shares is None else self.shares[present] / self.shares[present].sum()

    def pseudo_labels(self, model: Fitted, pool: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """A class for each row of the pool, or −1. Without shares to keep, the model's own rule decides."""
        labels = assign(scores, self.shares, self.cell["threshold"])
        return np.where(labels < 0, -1, predicted(model, pool, scores)) if self.shares is None else labels

    def stretched_pool(self) -> tuple[np.ndarray, float]:
        """The pool's first M rows scaled by δ̃, and the scale still to be applied: uint8 images cannot be."""
        pool, stretch = self.trial.pool.x[: self.cell["M"]], self.cell["delta_tilde"]
        return (
            (pool, stretch) if pool.dtype == np.uint8 or stretch == 1 else (pool * np.float32(stretch), 1.0)
        )


@dataclass(frozen=True)
class Ending:
    """Where an algorithm stopped."""

    model: Fitted
    iterations: int
    status: Status
    labels: np.ndarray  # the pool's last pseudo-labels, −1 where a row was left out
    records: dict[str, Any] = field(default_factory=dict)  # further variables of the cube
