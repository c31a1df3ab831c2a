import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from tasks.teacher_student.trainers.support import VARIANTS, assert_close, problem

from selftrain.core.status import Status
from selftrain.tasks.teacher_student.trainers import cpu, cpu_vectors, reference
from selftrain.tasks.teacher_student.trainers.problem import TrainingRows

SHAPES = [
    *({"d": d, "K": K, "eta": 0.1} for d, K in [(200, 64), (513, 3), (3, 257)]),
    # Between them these take every height of tile, with every remainder of rows and features.
    *({"d": 5 + K % 4, "K": K, "M": [71, 40 + 16 * K]} for K in range(1, 33)),
    *({"d": d, "K": K, "M": 64 * d, "eta": 0.2} for d in (1, 2, 3, 4) for K in (1, 4, 5, 8, 10, 12)),
    {"d": 128, "K": 32, "N": 333, "M": 1001},
    {"d": 37, "K": 7, "N": 4, "M": 4, "eta": 0.1},
    # Several chunks of rows in a step, with the border of the labeled rows inside one and between two.
    {"N": [1100, 5], "M": [2048, 2500]},
    {"N": [300, 5], "M": [512, 600], "batches": "full"},
    {"N": [1100, 5], "M": [2048, 2500], "relabel": False},
    {"N": 2, "M": 1, "batches": "full", "eta": 0.1},
]


@pytest.fixture(scope="module")
def expected():
    """Problems, each with the reference's outcome."""
    tasks = [problem(checkpoints=(0, 2, 50), **settings) for settings in [*VARIANTS.values(), *SHAPES]]
    return [(task, reference.train(*task)) for task in tasks]


@pytest.mark.parametrize("case", range(len(VARIANTS) + len(SHAPES)), ids=[*VARIANTS, *map(str, SHAPES)])
def test_matches_the_reference(case, expected):
    task, outcome = expected[case]
    assert_close(cpu.train(*task), outcome, task[1])


@pytest.mark.parametrize("name", sorted(set(cpu_vectors.INSTRUCTION_SETS) - {cpu_vectors.INSTRUCTION_SET}))
def test_other_machines_vectors_match_the_reference(name, expected, monkeypatch):
    monkeypatch.setenv("SELFTRAIN_CPU_VECTORS", name)
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        found = [pool.submit(cpu.train, *task).result() for task, _ in expected]
    for (task, outcome), other in zip(expected, found, strict=True):
        assert_close(other, outcome, task[1])


def test_stops_early_where_the_reference_does():
    task = problem(N=80, eta=[0.5, 1.0], tol=1e-3, max_iterations=500)
    found, outcome = cpu.train(*task), reference.train(*task)
    assert found.status.tolist() == [Status.CONVERGED] * 2
    np.testing.assert_allclose(found.iterations, outcome.iterations, atol=1)
    np.testing.assert_allclose(found.weights, outcome.weights, atol=5e-3)


def test_the_sigmoid_is_as_accurate_as_float32():
    # One step on one row with x = (1, 1), y = 0 and W = (z, 0) leaves −φ(z)²(1 − φ(z)) in the second weight.
    z = np.linspace(-25, 0, 2001, dtype=np.float32)
    settings = {"N": 1, "M": 0, "lam": 1.0, "eta": 1.0, "steps": 1, "max_iterations": 1}
    rows, runs, options = problem(2, 1, trial=[0] * len(z), activation="sigmoid", **settings)
    rows = TrainingRows(np.ones_like(rows.x), np.zeros_like(rows.y), rows.x_unlabeled)
    runs.w0[:, 0, 0], runs.w0[:, 1, 0] = z, 0
    exact = 1 / (1 + np.exp(-z.astype(np.float64)))
    found = cpu.train(rows, runs, options).weights[:-1, 1, 0]  # At z = 0 the start is all zeros.
    np.testing.assert_allclose(found, (-(exact**2) * (1 - exact))[:-1], rtol=5 * np.finfo(np.float32).eps)


@pytest.mark.parametrize(
    "change", [{"N": np.array([24, 1])}, {"M": np.array([0, 72])}, {"signs": np.ones((2, 4))}]
)
def test_runs_that_would_read_beyond_the_data_are_refused(change):
    rows, runs, options = problem()
    with pytest.raises(ValueError, match="does not have"):
        cpu.train(rows, replace(runs, **change), options)


@pytest.mark.parametrize(("setting", "count"), [("3", 3), ("4,2", 4), ("", 5), ("0", 5), ("many", 5)])
def test_threads_follow_omp_num_threads_and_then_the_affinity(setting, count, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(5)), raising=False)
    assert cpu.thread_count() == count


@pytest.mark.parametrize(
    ("triple", "features", "name"),
    [
        ("x86_64-unknown-linux-gnu", "+avx,+avx2,+avx512f", "avx512"),
        ("x86_64-unknown-linux-gnu", "+avx,+avx2,-avx512f", "avx2"),
        ("x86_64-unknown-linux-gnu", "-avx,+sse2", "sse"),
        ("arm64-apple-darwin", "", "neon"),
    ],
)
def test_the_widest_vectors_of_a_machine_are_chosen(triple, features, name):
    assert cpu_vectors.instruction_set(triple, features) == name
