"""The pseudo-label paper's Algorithm 2: train on the pool alone, with some of its labels made random."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.semi_supervised.algorithms.pseudo_label import PseudoLabel
from selftrain.semi_supervised.base import Conditions, Context
from selftrain.semi_supervised.models.learner import TrainingSet, predicted
from selftrain.semi_supervised.noisy_labels import NoisyFit, fit_noisy
from selftrain.semi_supervised.pseudo_labels import label_alike
from selftrain.semi_supervised.sizes import held_out
from selftrain.semi_supervised.theory import random_labels as bounds


@dataclass(kw_only=True)
class Randomized(PseudoLabel):
    """Estimate the teacher's risk on validation rows, and randomize as many labels as it leaves room for."""

    validation_size: float = 0.25

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        if context.draw_rows:
            self._validation_x, self._validation_y = context.draw_rows(
                context.stream("validation"), self.validation_size
            )
        elif len(pool):
            # The rows that estimate the teacher's risk come out of the N labels, and it must not see them.
            seen = len(y) - held_out(len(y), self.validation_size)
            self._validation_x, self._validation_y = x[seen:], y[seen:]
            self.teacher_ = self.model_ = context.train(TrainingSet(x[:seen], y[:seen], seen), -1)
        super()._fit(x, y, pool, context)

    def _has_settled(self, labels: np.ndarray) -> bool:
        return False  # each iteration draws other random labels

    def _iterate(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        stretch: float,
        pool_scores: np.ndarray,
        shares: np.ndarray | None,
        context: Context,
    ) -> None:
        mistakes = self._mistakes(pool_scores, shares)
        risk = mistakes / len(self._validation_y)
        self.records_["validation_risk"][self.n_iter_] = risk
        if risk >= bounds.max_teacher_risk(self.noise_ratio):
            self.status_ = Status.TEACHER_TOO_WEAK
            return

        m = int(bounds.max_random_labels(self.noise_ratio, len(labels), risk))
        noisy = fit_noisy(context, rows, labels, m, self.n_iter_ + 1, stretch)
        its_bounds = self._claimed_bounds(noisy, risk, context)
        # Once rows are filtered or stretched, the pool is no sample of the inputs that the risk is about.
        if len(rows) == len(pool_scores) and self.delta_tilde == 1:
            its_bounds |= self._proved_bounds(noisy, mistakes, context)
        self._accept(noisy, context, **its_bounds)

    def _mistakes(self, pool_scores: np.ndarray, shares: np.ndarray | None) -> int:
        """On the validation rows, by the rule that labels the pool."""
        scores = self.model_.scores(self._validation_x)
        if shares is None:
            guesses = predicted(self.model_, self._validation_x, scores)
        else:
            guesses = label_alike(scores, pool_scores, shares)
        return int(np.count_nonzero(guesses != self._validation_y))

    def _proved_bounds(self, noisy: NoisyFit, mistakes: int, context: Context) -> dict[str, float]:
        """The certificate is the disagreement with the teacher, plus an upper limit on its risk."""
        k = context.n_classes
        right = len(self._validation_y) - mistakes
        disagreement = self._theorems(noisy, noisy.clean_error, k, share=0.5)[0]
        teacher_risk = float(betaincinv(mistakes + 1, right, 1 - self.failure_probability / 2))
        proved = {"certificate": disagreement + teacher_risk}
        if context.pool_labels is not None and context.pool_labels.min() >= 0:
            true_error = (noisy.predicted != context.pool_labels)[noisy.is_clean].mean()
            proved["theorem1_bound"], proved["theorem2_bound"] = self._theorems(noisy, true_error, k)
        return proved

    def check(self, conditions: Conditions) -> None:
        N, least = conditions.N, conditions.least_rows
        seen = N - held_out(N, self.validation_size)
        if seen < least and not conditions.can_draw_rows:
            raise UserError(
                f"validation_size = {self.validation_size:g} leaves {max(seen, 0)} of the N = {N} "
                f"labeled rows for the first teacher, which needs {least}. Lower it, or raise N."
            )
        super().check(conditions)
