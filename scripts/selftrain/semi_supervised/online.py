"""Algorithms that train one network, with a loss on the pool. `algorithms/fixmatch.py` is the one to copy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from selftrain.core.errors import UserError
from selftrain.core.fields import PositiveCount
from selftrain.semi_supervised.base import Algorithm, Conditions, Context, stretched
from selftrain.semi_supervised.models.learner import TrainingSet, UnlabeledTerm
from selftrain.semi_supervised.neural.options import WITH_VIEWS

if TYPE_CHECKING:
    from torch import Tensor

    from selftrain.semi_supervised.neural.unlabeled import UnlabeledBatch

RAMP = 0.4  # the share of the steps over which a rising weight reaches its value


@dataclass(kw_only=True)
class OnlineAlgorithm(Algorithm):
    """Its `unlabeled_loss` is added to the labeled rows' cross-entropy in every step."""

    needs_network = True
    counts_epochs = True
    network_defaults = WITH_VIEWS

    algorithm: str
    delta_tilde: float = 1.0
    unlabeled_ratio: Annotated[PositiveCount, Field(le=1000)] = 3

    def unlabeled_loss(self, batch: UnlabeledBatch) -> Tensor:
        raise NotImplementedError

    def _new_loss(self, y: np.ndarray, pool: np.ndarray, stretch: float, context: Context) -> Any:
        """What gives one fit its `unlabeled_loss`. A checkpoint saves its attributes."""
        return replace(self)

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        if not len(pool):
            return
        pool, stretch = stretched(pool, self.delta_tilde)
        term = UnlabeledTerm(self.algorithm, self._new_loss(y, pool, stretch, context), self.unlabeled_ratio)
        rows = TrainingSet(
            np.concatenate([x, pool]), y, len(y), stretch=stretch, unlabeled=term, monitor=context.monitor
        )
        network: Any = context.train(rows, 0)
        self.model_, self.history_, self.n_iter_ = network, network.history, 1

    def check(self, conditions: Conditions) -> None:
        if not conditions.is_network:
            raise UserError(
                f"algorithm = {self.algorithm} trains a network, and model = {conditions.model} is none. "
                "Set model to mlp, to cnn for images, or to a torch module of your own."
            )

    def labeled_weight(self, N: int, M: int) -> float:
        return 1 if M == 0 else float("nan")


def ramp(batch: UnlabeledBatch) -> float:
    """Rises from 0 to 1, so that the first guesses do not count."""
    return min(1.0, batch.progress / RAMP)


def running(mean: Tensor | None, latest: Tensor, batch: UnlabeledBatch) -> Tensor:
    """A running mean that remembers about a twentieth of the fit, and at most 1,000 steps."""
    if mean is None:
        return latest
    return mean.lerp(latest, min(1.0, max(20 / batch.steps, 0.001)))


def aligned(q: Tensor, mean: Tensor) -> Tensor:
    """Probabilities (rows, classes), divided by their `mean` and normalized."""
    q = q / (mean + 1e-6)
    return q / q.sum(1, keepdim=True)
