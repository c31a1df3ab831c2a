"""What the algorithm's definition requires, of the reference and the CPU kernel alike."""

from dataclasses import replace

import numpy as np
import pytest
from tasks.teacher_student.trainers.support import assert_identical, problem, select

from selftrain.core.status import Status
from selftrain.tasks.teacher_student.trainers import cpu, reference
from selftrain.tasks.teacher_student.trainers.problem import TrainingRows


@pytest.fixture(params=[reference.train, cpu.train], ids=["reference", "fused"])
def train(request):
    return request.param


def one_weight(w0, x, y, x_unlabeled=(), **settings):
    """A problem with d = K = 1."""
    _, runs, options = problem(1, 1, trial=[0], N=len(x), M=len(x_unlabeled), **settings)
    x, y, x_unlabeled = (np.array([values], np.float32) for values in (x, y, x_unlabeled))
    return (
        TrainingRows(x[..., None], y, x_unlabeled[..., None]),
        replace(runs, w0=np.float32([[[w0]]])),
        options,
    )


def test_batching_and_momentum_restart_match_a_calculation_by_hand(train):
    # Subset 0 is the labeled rows (1, 2) and (1, 4); subset 1 is (2, 2) and the unlabeled x = 2.
    # Subset 0's unlabeled row has no residual. So with λ = ½, η = ¼ and β = ½, from W = u:
    #   a = u − ¼·½(u − 3),   b = a − ¼(½·2(2a − 2) + ½·2(2a − 2u)) + ½(a − u)
    # u = 1 gives a = 1.25 and b = 1.125; u = 1.125 gives a = 1.359375 and b = 1.1796875.
    settings = {
        "lam": 0.5,
        "eta": 0.25,
        "beta": 0.5,
        "steps": 2,
        "max_iterations": 2,
        "checkpoints": (0, 1, 2),
    }
    outcome = train(*one_weight(1, [1, 2, 1], [2, 2, 4], [3, 2], **settings))
    assert outcome.snapshots.ravel().tolist() == [1, 1.125, 1.1796875]
    assert outcome.rate[0] == pytest.approx((0.0546875 / 1.125) / 0.125)


def test_stops_at_the_first_small_change_and_reports_its_rate(train):
    # Each iteration halves the distance to 2: W = 1.5, 1.75, 1.875, so c = 1/2, 1/6, 1/14.
    outcome = train(*one_weight(1, [1], [2], lam=1.0, steps=1, max_iterations=9, tol=0.1, checkpoints=(2, 5)))
    assert (outcome.iterations[0], outcome.status[0]) == (3, Status.CONVERGED)
    assert outcome.snapshots.ravel().tolist() == [1.75, 1.875]
    assert outcome.rate[0] == pytest.approx((1 / 7) ** 0.5)


@pytest.mark.parametrize(("tol", "status"), [(0.5, Status.CONVERGED), (0.49, Status.HIT_MAX_ITERATIONS)])
def test_a_change_equal_to_tol_converges_and_one_iteration_has_no_rate(train, tol, status):
    outcome = train(*one_weight(1, [1], [2], lam=1.0, steps=1, max_iterations=1, tol=tol))
    assert outcome.status[0] == status
    assert np.isnan(outcome.rate[0])


@pytest.mark.parametrize(("eta", "diverges"), [(9998.0, False), (10001.0, True), (1e38, True)])
def test_diverges_beyond_ten_thousand_times_the_start(train, eta, diverges):
    task = one_weight(1, [1], [2], lam=1.0, eta=eta, steps=1, max_iterations=1, tol=1e99, checkpoints=(0, 1))
    outcome = train(*task)
    assert outcome.status[0] == (Status.DIVERGED if diverges else Status.CONVERGED)
    np.testing.assert_array_equal(outcome.snapshots.ravel(), [1, np.nan if diverges else 1 + eta])
    assert np.isnan(outcome.weights).all() == diverges


def test_relus_slope_at_zero_is_zero(train):
    rows, runs, options = problem()
    runs.w0[:, :, 1] = 0
    assert not train(rows, runs, options).weights[:, :, 1].any()


def test_a_saturated_output_does_not_derail_the_cross_entropy(train):
    outcome = train(*one_weight(200, [1, -1], [0, 1], activation="sigmoid", labels="binary", steps=1))
    assert (outcome.status[0], outcome.weights.item()) == (Status.CONVERGED, 200)


def test_a_prefix_and_a_scale_equal_cutting_and_scaling_the_rows(train):
    rows, runs, options = problem(N=[11, 40], M=[13, 60], unlabeled_scale=0.7)
    first = select(runs, [0])
    cut = TrainingRows(rows.x[:, :11], rows.y[:, :11], rows.x_unlabeled[:, :13] * np.float32(0.7))
    expected = train(cut, replace(first, unlabeled_scale=np.ones(1)), options)
    assert_identical(train(rows, first, options), expected)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_run_depends_on_neither_its_company_nor_the_threads(train, threads, monkeypatch):
    # The largest run goes first and overflows, which leaves NaN in the memory that the others reuse.
    settings = {"N": [90, 23, 40, 9, 23], "M": [300, 0, 71, 30, 71], "eta": [1e30, 0.5, 0.2, 0.5, 0.4]}
    rows, runs, options = problem(trial=[0, 1, 2, 0, 1], beta=0.2, checkpoints=(1,), **settings)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    together = train(rows, runs, options)
    assert (together.status == Status.DIVERGED).tolist() == [True, False, False, False, False]
    for chosen in ([0], [1], [2], [3], [4], [4, 2, 0], []):
        assert_identical(train(rows, select(runs, chosen), options), together, chosen)
