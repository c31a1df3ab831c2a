"""The start that labeled-only training gives."""

import numpy as np

from selftrain.core.batch import Batch, Output
from selftrain.core.status import Status
from selftrain.tasks.teacher_student.rows import draw_rows
from selftrain.tasks.teacher_student.starts.drawn import random
from selftrain.tasks.teacher_student.trainers import dispatch
from selftrain.tasks.teacher_student.trainers.problem import GROWTH_LIMIT, Options, Runs, TrainingRows


def supervised(batch: Batch) -> Output:
    """Train from a random start with λ = 1 and M = 0.

    The schedule is fixed, and not the experiment's, so that no training setting reruns this stage.
    """
    shared = batch.shared
    trials = np.arange(len(batch.trials))
    drawn = random(batch).arrays
    start, signs = drawn["start"][0], drawn["signs"][0]
    rows = TrainingRows(*draw_rows(batch, shared["N"], 0))
    limit = GROWTH_LIMIT / shared["init_scale"]
    runs = Runs(
        start,
        signs,
        trials,
        N=shared["N"],
        M=0,
        unlabeled_scale=1.0,
        lam=1.0,
        eta=shared["eta"],
        growth_limit=limit,
    )
    options = Options(activation=shared["activation"], labels=shared["labels"], batches=shared["batches"])
    outcome = dispatch.train(rows, runs, options, device=batch.device, or_cpu=batch.or_cpu)
    diverged = outcome.status == Status.DIVERGED
    notes = ("init: supervised diverged in some trials, which start at random instead.",) * bool(
        diverged.any()
    )
    trained = np.where(diverged[:, None, None], start, outcome.weights)
    arrays = {"start": trained[None], "signs": signs[None]}
    return Output(arrays, {}, outcome.backend, outcome.kernel_seconds, (*notes, *outcome.notes))
