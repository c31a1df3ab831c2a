"""The labeled-only model as a method of its own, for comparisons."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from selftrain.semi_supervised.base import Algorithm, Context
from selftrain.semi_supervised.models.learner import TrainingSet
from selftrain.semi_supervised.neural.options import WITH_VIEWS


@dataclass(kw_only=True)
class Supervised(Algorithm):
    """Ignores the pool. A network gets the strong views, the average and the steps of `fixmatch`."""

    uses_pool = False
    counts_epochs = True
    network_defaults = WITH_VIEWS

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        if context.monitor and hasattr(self.teacher_, "history"):  # the teacher was trained without one
            network: Any = context.train(TrainingSet(x, y, len(y), monitor=context.monitor), 0)
            self.history_ = network.history

    def labeled_weight(self, N: int, M: int) -> float:
        return 1
