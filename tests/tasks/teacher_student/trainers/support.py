"""Problems for the trainers' tests, and the comparison of two outcomes."""

from dataclasses import fields, replace

import numpy as np

from selftrain.tasks.teacher_student.trainers.problem import Options, Runs, TrainingRows

BINARY = {"activation": "sigmoid", "labels": "binary"}
HARD = BINARY | {"pseudo_labels": "hard"}
VARIANTS = {
    "plain": {},
    "momentum": {"beta": 0.4},
    "signed": {"signed": True},
    "sigmoid": {"activation": "sigmoid"},
    "binary": BINARY,
    "decay": {"weight_decay": [0.05, 0.2], "beta": 0.3},
    "hard": HARD,
    "hard, one step": HARD | {"steps": 1},
    "hard, frozen, threshold": HARD | {"relabel": False, "threshold": 0.6},
    "hard, full, threshold, decay": HARD | {"batches": "full", "threshold": [0.6, 0.7], "weight_decay": 0.1},
    "soft, threshold": BINARY | {"threshold": [0.6, 1.0], "eta": 2.0},
    "soft, full, threshold": BINARY | {"threshold": 0.6, "batches": "full", "eta": 2.0},
    "frozen": {"relabel": False},
    "full": {"batches": "full"},
    "frozen, full, momentum": {"relabel": False, "batches": "full", "beta": 0.4},
    "one step": {"steps": 1},
    "no unlabeled rows": {"M": 0},
    "prefixes and scales": {"N": [23, 9], "M": [5, 71], "unlabeled_scale": [0.5, 1.5], "lam": [0.3, 0.9]},
}
RESULTS = ("weights", "iterations", "status", "rate", "snapshots")


def problem(d=7, K=3, *, signed=False, dtype=np.float32, **settings):
    """(rows, runs, options), starting near the teachers. A setting of `Runs` may be a list, one a run."""
    shared = {field.name: settings.pop(field.name) for field in fields(Options) if field.name in settings}
    options = Options(**{"steps": 4, "max_iterations": 3, "tol": 0.0} | shared)
    defaults = {
        "trial": [0, 1],
        "N": 23,
        "M": 71,
        "unlabeled_scale": 1.0,
        "lam": 0.6,
        "eta": 0.5,
        "beta": 0.0,
    }
    chosen = defaults | settings
    columns = dict(zip(chosen, map(np.array, np.broadcast_arrays(*chosen.values())), strict=True))
    trial, trials = columns["trial"], columns["trial"].max() + 1

    rng = np.random.default_rng(0)
    truth = rng.uniform(-1, 1, (trials, d, K))
    signs = (-1.0 if signed else 1.0) ** (np.arange(trials)[:, None] + np.arange(K))
    x, x_unlabeled = (rng.normal(size=(trials, columns[count].max(), d)) for count in "NM")
    hidden = np.maximum(x @ truth, 0) if options.activation == "relu" else 1 / (1 + np.exp(-x @ truth))
    y = (hidden * signs[:, None]).mean(axis=2)
    y = rng.random(y.shape) < y if options.labels == "binary" else y
    w0 = truth + 0.3 * rng.normal(size=truth.shape)
    rows = TrainingRows(*(values.astype(dtype) for values in (x, y, x_unlabeled)))
    return rows, Runs(w0=w0[trial].astype(dtype), signs=signs[trial], **columns), options


def select(runs, chosen):
    return replace(runs, **{field.name: getattr(runs, field.name)[chosen] for field in fields(runs)})


def assert_close(found, expected, runs):
    """To float32's rounding, and to a small part of how far the weights moved, so that no term can hide."""
    np.testing.assert_array_equal(found.status, expected.status)
    np.testing.assert_array_equal(found.iterations, expected.iterations)
    np.testing.assert_allclose(found.snapshots, expected.snapshots, atol=1e-5)
    np.testing.assert_allclose(found.weights, expected.weights, atol=1e-5)
    np.testing.assert_allclose(found.rate, expected.rate, rtol=1e-3)
    moved = np.linalg.norm(expected.weights - runs.w0, axis=(1, 2))
    assert not (np.linalg.norm(found.weights - expected.weights, axis=(1, 2)) > 1e-3 * moved).any()


def assert_identical(found, expected, chosen=slice(None)):
    for name in RESULTS:
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name)[chosen], err_msg=name)
