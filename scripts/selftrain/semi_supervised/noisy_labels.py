"""Training with some labels made random, and the pseudo-label paper's bounds on such a fit."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from selftrain.core.streams import uniform
from selftrain.semi_supervised.base import Algorithm, Context
from selftrain.semi_supervised.models.learner import Fitted, TrainingSet, predicted
from selftrain.semi_supervised.theory import random_labels as bounds

BY_ITERATION = (
    "risk",
    "validation_risk",
    "m",
    "clean_error",
    "random_error",
    "theorem1_bound",
    "theorem2_bound",
    "theorem1_pseudo",
    "theorem2_pseudo",
    "one_step_bound",
    "certificate",
)


class NoisyFit(NamedTuple):
    """A model trained with m random labels and n others, and what it made of its training rows."""

    model: Fitted
    is_clean: np.ndarray  # (rows,) whether the row kept its label
    predicted: np.ndarray
    clean_error: float
    random_error: float  # NaN if m = 0
    m: int
    n: int


def fit_noisy(
    context: Context, x: np.ndarray, y: np.ndarray, m: int, iteration: int, stretch: float = 1.0
) -> NoisyFit:
    """Give m rows, chosen at random, a label drawn uniformly from all k classes, and train."""
    targets = y.copy()
    is_clean = np.ones(len(y), bool)
    if m:
        draws = uniform(context.stream(f"random labels {iteration}"), (len(y), 2))
        chosen = np.argpartition(draws[:, 0], m - 1)[:m]
        targets[chosen] = (context.n_classes * draws[chosen, 1]).astype(int)
        is_clean[chosen] = False
    model = context.train(TrainingSet(x, targets, labeled=0, stretch=stretch), iteration)
    guesses = predicted(model, x, model.scores(x, stretch))
    is_wrong = guesses != targets
    random_error = is_wrong[~is_clean].mean() if m else math.nan
    return NoisyFit(model, is_clean, guesses, is_wrong[is_clean].mean(), random_error, m, len(y) - m)


@dataclass(kw_only=True)
class BoundedAlgorithm(Algorithm):
    """An algorithm whose `records_` hold each iteration's risk and bounds."""

    records_bounds = True

    noise_ratio: float = 0.5
    failure_probability: float = 0.05

    def _measure_epsilon(self, x: np.ndarray, y: np.ndarray, context: Context) -> tuple[NoisyFit, float]:
        """Assumption 2's ε, from training with a share r/(1+r) of true labels randomized."""
        m = max(1, int(bounds.max_random_labels(self.noise_ratio, len(y), 0)))
        noisy = fit_noisy(context, x, y, m, iteration=0)
        return noisy, bounds.assumption_error(noisy.clean_error, noisy.random_error, context.n_classes)

    def _theorems(
        self, noisy: NoisyFit, clean_error: float, k: int, share: float = 1.0
    ) -> tuple[float, float]:
        """Theorems 1 and 2, each allowed `share` of the failure probability."""
        if not noisy.m:
            return math.nan, math.nan
        delta = share * self.failure_probability
        first = bounds.theorem1(clean_error, noisy.random_error, k, noisy.m, noisy.n, delta)
        if noisy.m >= noisy.n:
            return first, math.nan
        return first, bounds.theorem2(clean_error, noisy.random_error, k, noisy.m, delta)

    def _start_records(self, context: Context, iterations: int, epsilon: float, rows: int) -> None:
        records: dict[str, Any] = {name: np.full(iterations + 1, np.nan) for name in BY_ITERATION}
        records["risk"][0] = context.risk(self.teacher_)
        best = math.nan
        if rows:
            best = bounds.best_error(
                context.n_classes, epsilon, self.noise_ratio, rows, self.failure_probability
            )
        self.records_ = records | {"epsilon_used": epsilon, "best_error": best, "certified_error": math.nan}

    def _accept(self, noisy: NoisyFit, context: Context, **its_bounds: float) -> None:
        """Make this the model, and record it as the next iteration."""
        self.model_ = noisy.model
        self.n_iter_ += 1
        self._record(context)
        measured = {"m": noisy.m, "clean_error": noisy.clean_error, "random_error": noisy.random_error}
        for name, value in (measured | its_bounds | {"risk": context.risk(noisy.model)}).items():
            self.records_[name][self.n_iter_] = value
        self.records_["certified_error"] = self.records_["certificate"][self.n_iter_]
