"""Training on the labeled rows with some labels randomized, which is what Theorem 1 gives a bound for."""

from dataclasses import dataclass

import numpy as np

from selftrain.semi_supervised.base import Context
from selftrain.semi_supervised.noisy_labels import BoundedAlgorithm


@dataclass(kw_only=True)
class Certify(BoundedAlgorithm):
    uses_pool = False

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        noisy, epsilon = self._measure_epsilon(x, y, context)
        self._start_records(context, 1, epsilon, len(y))
        first, second = self._theorems(noisy, noisy.clean_error, context.n_classes)
        self._accept(noisy, context, theorem1_bound=first, theorem2_bound=second, certificate=first)

    def labeled_weight(self, N: int, M: int) -> float:
        return 1
