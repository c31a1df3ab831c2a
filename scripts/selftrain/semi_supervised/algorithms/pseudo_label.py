"""The pseudo-label paper's Algorithm 1: label the pool, and train the next model on the pool alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.semi_supervised.base import Conditions, Context, PseudoLabeler, label_pool, stretched
from selftrain.semi_supervised.noisy_labels import BoundedAlgorithm, NoisyFit, fit_noisy
from selftrain.semi_supervised.theory import random_labels as bounds


@dataclass(kw_only=True)
class PseudoLabel(PseudoLabeler, BoundedAlgorithm):
    threshold: float = 0.0
    max_iterations: int = 10
    epsilon: float | Literal["measured"] = "measured"

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        self._start_records(context, self.max_iterations, self._epsilon(x, y, pool, context), len(pool))
        if not len(pool):
            return
        shares = self.shares(y, context)
        pool, stretch = stretched(pool, self.delta_tilde)

        while self.n_iter_ < self.max_iterations:
            scores = self.model_.scores(pool, stretch)
            if np.isnan(scores).any():
                self.status_ = Status.DIVERGED
                return
            labels = label_pool(self.model_, pool, scores, shares, self.threshold)
            if (labels < 0).all() or self._has_settled(labels):
                self.records_["risk"][self.n_iter_ :] = self.records_["risk"][self.n_iter_]
                return
            self.pseudo_labels_ = labels
            kept = labels >= 0 if (labels < 0).any() else slice(None)  # a slice makes no copy
            self._iterate(pool[kept], labels[kept], stretch, scores, shares, context)
            if self.status_ == Status.TEACHER_TOO_WEAK:
                return
        self.status_ = Status.HIT_MAX_ITERATIONS

    def _has_settled(self, labels: np.ndarray) -> bool:
        return np.array_equal(labels, self.pseudo_labels_)

    def _iterate(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        stretch: float,
        pool_scores: np.ndarray,
        shares: np.ndarray | None,
        context: Context,
    ) -> None:
        """Train the next model on those of the pool's rows that have a pseudo-label."""
        noisy = fit_noisy(context, rows, labels, 0, self.n_iter_ + 1, stretch)
        self._accept(
            noisy, context, **self._claimed_bounds(noisy, self.records_["risk"][self.n_iter_], context)
        )

    def _claimed_bounds(self, noisy: NoisyFit, teacher_risk: float, context: Context) -> dict[str, float]:
        """Those that the paper states for pseudo-labels."""
        k, r = context.n_classes, self.noise_ratio
        first, second = self._theorems(noisy, noisy.clean_error, k)
        claimed = {"theorem1_pseudo": first, "theorem2_pseudo": second}
        if teacher_risk < bounds.max_teacher_risk(r):
            epsilon = self.records_["epsilon_used"]
            rows = noisy.m + noisy.n
            claimed["one_step_bound"] = bounds.one_step(
                k, epsilon, r, rows, teacher_risk, self.failure_probability
            )
        return claimed

    def _epsilon(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> float:
        """As configured, or measured on the rows whose true labels are known. It never steers training."""
        if self.epsilon != "measured":
            return self.epsilon
        if context.pool_labels is None:  # outside an experiment, no bound that needs it is shown
            return 0.0
        is_known = context.pool_labels >= 0
        rows = np.concatenate([x, pool[is_known]])
        labels = np.concatenate([y, context.pool_labels[is_known]])
        return self._measure_epsilon(rows, labels, context)[1]

    def check(self, conditions: Conditions) -> None:
        M, least = conditions.M, conditions.least_rows
        if 0 < M < least:
            raise UserError(f"M = {M} is too few to train on alone. Raise M to at least {least}.")

    def labeled_weight(self, N: int, M: int) -> float:
        return float(M == 0)
