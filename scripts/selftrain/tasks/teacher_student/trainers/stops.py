"""Trains runs that each have a limit on their iterations. Equal runs are trained once, to the largest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from selftrain.core.status import Status
from selftrain.tasks.teacher_student.trainers.dispatch import norms
from selftrain.tasks.teacher_student.trainers.problem import Options, Outcome, Runs


def train_to_limits(
    trainer: Callable[[Runs, Options], Outcome], runs: Runs, limits: np.ndarray, options: Options
) -> Outcome:
    """Each run as it would end with its entry of `limits` for `max_iterations`, whatever the others are.

    Its snapshots at later checkpoints are not its own.
    """
    distinct, positions = runs.distinct()
    longest = np.zeros(len(distinct.w0), int)
    np.maximum.at(longest, positions, limits)
    # The rate of a run that reaches its limit follows from its first and last iteration.
    stops = np.unique([0, 1, *options.checkpoints, *np.unique(limits), *np.unique(limits - 1)])
    kept = np.empty((len(longest), len(stops), *runs.w0.shape[1:]), runs.w0.dtype)
    iterations, status, rate = (np.empty(len(longest), kind) for kind in (np.int32, np.int8, float))
    outcomes = []
    for limit in np.unique(longest).tolist():
        group = np.flatnonzero(longest == limit)
        checkpoints = stops[stops < limit].tolist()
        outcome = trainer(
            distinct.at(group), replace(options, max_iterations=limit, checkpoints=tuple(checkpoints))
        )
        kept[group, : len(checkpoints)] = outcome.snapshots
        kept[group, len(checkpoints) :] = outcome.weights[:, None]
        iterations[group], status[group], rate[group] = outcome.iterations, outcome.status, outcome.rate
        outcomes.append(outcome)

    def weights_after(iteration: np.ndarray | int) -> np.ndarray:
        return kept[positions, np.searchsorted(stops, iteration)]

    def change_in(iteration: np.ndarray | int) -> np.ndarray:
        before = weights_after(iteration - 1)
        return norms(weights_after(iteration) - before) / norms(before)

    with np.errstate(all="ignore"):
        rate_at_limit = np.where(limits > 1, (change_in(limits) / change_in(1)) ** (1 / (limits - 1)), np.nan)
    has_ended = (status[positions] != Status.HIT_MAX_ITERATIONS) & (iterations[positions] <= limits)
    return replace(
        outcomes[-1],
        weights=weights_after(limits),
        iterations=np.minimum(iterations[positions], limits).astype(np.int32),
        status=np.where(has_ended, status[positions], Status.HIT_MAX_ITERATIONS).astype(np.int8),
        rate=np.where(has_ended, rate[positions], rate_at_limit),
        snapshots=kept[positions[:, None], np.searchsorted(stops, options.checkpoints)],
        kernel_seconds=sum(outcome.kernel_seconds for outcome in outcomes),
    )
