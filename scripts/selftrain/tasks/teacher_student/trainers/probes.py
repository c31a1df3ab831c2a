"""Made-up problems on which a kernel is checked against the reference, and timed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from selftrain.tasks.teacher_student.trainers import reference
from selftrain.tasks.teacher_student.trainers.problem import Options, Outcome, Runs, TrainingRows

Trainer = Callable[[TrainingRows, Runs, Options], Outcome]

# Of the distance that the weights travel. It is meant to admit float32's rounding, and not plain tf32's.
TOLERANCE = 3e-4


def problem(
    d: int, K: int, options: Options, N: np.ndarray, M: np.ndarray, seed: int = 0
) -> tuple[TrainingRows, Runs]:
    """One run for each entry of N and M, on two trials' rows, with every setting of a run in play."""
    rng, count, relu = np.random.default_rng(seed), len(N), options.activation == "relu"
    x, x_unlabeled = (rng.standard_normal((2, rows.max(), d), np.float32) for rows in (N, M))
    y = rng.random(x.shape[:2], np.float32)
    runs = Runs(
        w0=(rng.standard_normal((count, d, K)) / d**0.5).astype(np.float32),
        signs=rng.choice([-1.0, 1.0] if relu else [1.0], (count, K)),
        trial=np.arange(count) % 2,
        N=N,
        M=M,
        unlabeled_scale=rng.uniform(0.7, 1.3, count),
        lam=rng.uniform(0.3, 0.7, count),
        eta=rng.uniform(0.5, 1, count) * K / (2 + d / 16) * (1 if relu else 4),
        beta=rng.uniform(0, 0.4, count),
        weight_decay=rng.uniform(0, 0.002, count),
        threshold=rng.uniform(0.45, 0.55, count) * (options.labels == "binary"),
    )
    return TrainingRows(x, y.round() if options.labels == "binary" else y, x_unlabeled), runs


def disagreement(trainer: Trainer, d: int, K: int, like: Options) -> str:
    """How `trainer` differs from the reference on the CPU, at this size and variant; "" if it does not.

    Now and then rounding flips a ReLU, so a difference counts only once a second problem shows one too.
    """
    compare = partial(_compared, trainer, d, K, like)
    return compare(0) and (compare(1) or compare(2))


def _compared(trainer: Trainer, d: int, K: int, like: Options, seed: int) -> str:
    options = replace(like, steps=3, max_iterations=2, tol=0.0, checkpoints=(1,))
    # Mini-batches that end before, on and after the edge of a tile of rows.
    rows, runs = problem(d, K, options, N=np.array([97, 20, 50]), M=np.array([40, 200, 0]), seed=seed)
    computed, expected = trainer(rows, runs, options), reference.train(rows, runs, options)
    travelled = np.linalg.norm(expected.weights - runs.w0, axis=(1, 2))
    gaps = np.linalg.norm(computed.weights - expected.weights, axis=(1, 2))
    gaps += np.linalg.norm(computed.snapshots[:, 0] - expected.snapshots[:, 0], axis=(1, 2))
    if not np.max(gaps / travelled) <= TOLERANCE:
        return "its weights differ from the reference's"
    same = (computed.status == expected.status) & (computed.iterations == expected.iterations)
    if not (same.all() and np.allclose(computed.rate, expected.rate, rtol=10 * TOLERANCE)):
        return "it ends its runs otherwise than the reference does"
    return ""
