"""λ-weighted self-training (Zhang et al., §4.2)."""

from dataclasses import dataclass

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.semi_supervised.base import Conditions, Context, PseudoLabeler, label_pool, stretched
from selftrain.semi_supervised.models.learner import TrainingSet


@dataclass(kw_only=True)
class Weighted(PseudoLabeler):
    """Label the pool and refit on both sets, with total weights λ and 1 − λ, until no label changes."""

    can_go_on = True

    lam: float | None = None  # None weighs all rows alike
    threshold: float = 0.0
    max_iterations: int = 10

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        if not len(pool) or self.lam == 1:
            return
        shares = self.shares(y, context)
        pool, stretch = stretched(pool, self.delta_tilde)
        both = np.concatenate([x, pool])
        pool = both[len(y) :]  # a view, so that scoring finds the copy that training left on the GPU

        while True:
            scores = self.model_.scores(pool, stretch)
            if np.isnan(scores).any():
                self.status_ = Status.DIVERGED
                return
            labels = label_pool(self.model_, pool, scores, shares, self.threshold)
            if np.array_equal(labels, self.pseudo_labels_) or (labels < 0).all():
                return
            if self.n_iter_ == self.max_iterations:
                self.status_ = Status.HIT_MAX_ITERATIONS
                return

            rows = both
            targets = np.concatenate([y, labels])
            if (labels < 0).any():
                rows, targets = both[targets >= 0], targets[targets >= 0]
            self.model_ = context.train(TrainingSet(rows, targets, len(y), self.lam, stretch), self.n_iter_)
            self.pseudo_labels_ = labels
            self.n_iter_ += 1
            self._record(context)

    def check(self, conditions: Conditions) -> None:
        if conditions.model == "lda" and self.lam not in (None, 1):
            raise UserError(
                f"lam = {self.lam} needs sample weights, which model = lda does not take.\n"
                "Set lam: proportional, or model: logistic."
            )

    def labeled_weight(self, N: int, M: int) -> float:
        return N / (N + M) if self.lam is None else self.lam
