"""The GPU trainer against the reference: on a GPU if there is one, and otherwise in Triton's interpreter."""

import os
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

import triton
from tasks.teacher_student.trainers import gpu_support, support
from tasks.teacher_student.trainers.gpu_support import problem

from selftrain.core import caches
from selftrain.core.status import Status
from selftrain.tasks.teacher_student.trainers import gpu, reference
from selftrain.tasks.teacher_student.trainers.problem import Options, Runs

SHORT = Options(steps=3, max_iterations=3, tol=0)
MIXED = {
    "trial": [3, 0, 3, 1, 0, 3],
    "N": [10, 70, 23, 3, 41, 70],
    "M": [100, 0, 31, 3, 100, 7],
    "unlabeled_scale": [1, 1, 0.5, 1.3, 1.5, 2],
    "lam": [0.3, 0.5, 0.9, 0.6, 1.0, 0.7],
    "eta": [0.5, 1.0, 0.8, 0.2, 0.6, 0.3],
    "beta": [0, 0.2, 0.5, 0, 0.1, 0.3],
}


@pytest.fixture(scope="module")
def fused():
    if torch.cuda.is_available():
        yield lambda *inputs, **how: gpu_support.train(*inputs, True, **how)
        return
    if triton.__version__.startswith("3.6.") and np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        pytest.skip("Triton 3.6's interpreter cannot run a loop under NumPy 2.4 or later")
    with gpu_support.worker(TRITON_INTERPRET="1") as pool:
        yield lambda *inputs, **how: pool.submit(gpu_support.train, *inputs, False, **how).result()


def assert_agrees(outcome, rows, runs, options):
    """Float32 rounding over a few dozen steps stays below 1e-5 of the weights, which are of order one."""
    expected = reference.train(rows, runs, options, "cpu")
    np.testing.assert_array_equal(outcome.status, expected.status, strict=True)
    np.testing.assert_array_equal(outcome.iterations, expected.iterations, strict=True)
    np.testing.assert_allclose(outcome.weights, expected.weights, rtol=1e-5, atol=1e-5, strict=True)
    np.testing.assert_allclose(outcome.snapshots, expected.snapshots, rtol=1e-5, atol=1e-5, strict=True)
    np.testing.assert_allclose(outcome.rate, expected.rate, rtol=1e-3, strict=True)
    assert outcome.backend == "fused"


def assert_identical(outcome, other, places=slice(None)):
    for name in ("weights", "iterations", "status", "rate", "snapshots"):
        np.testing.assert_array_equal(getattr(outcome, name), getattr(other, name)[places])


def subset(runs, places):
    return Runs(**{field.name: getattr(runs, field.name)[places] for field in fields(Runs)})


@pytest.mark.parametrize(
    ("d", "K"), [(1, 1), (16, 17), (17, 16), (20, 20), (50, 10), (33, 31), (65, 2), (128, 32)]
)
def test_every_tiling_agrees_with_the_reference(fused, d, K):
    # Subsets of 33, 32 and 32 labeled rows end just beyond a tile and exactly on one.
    rows, runs = problem(d, K, trial=[1], N=97, M=110)
    for tiling in range(len(gpu.TILINGS[gpu.blocks(d, K)])):
        assert_agrees(fused(rows, runs, SHORT, tiling=tiling), rows, runs, SHORT)


@pytest.mark.parametrize(
    ("data", "variant"),
    [
        pytest.param({"M": 0}, {}, id="no unlabeled rows"),
        pytest.param({"beta": 0.6}, {}, id="momentum"),
        pytest.param({"signed": True}, {}, id="signs"),
        pytest.param({}, {"relabel": False}, id="frozen labels"),
        pytest.param({"N": 37, "M": 2}, {"batches": "full"}, id="full batches"),
        pytest.param({}, {"steps": 1}, id="one step"),
        pytest.param({}, {"steps": 1, "relabel": False}, id="one step with frozen labels"),
        pytest.param({}, {"max_iterations": 1}, id="one iteration"),
        pytest.param({"sigmoid": True, "eta": 8}, {"activation": "sigmoid"}, id="sigmoid"),
        pytest.param(
            {"sigmoid": True, "binary": True, "eta": 2},
            {"activation": "sigmoid", "labels": "binary"},
            id="binary labels",
        ),
        pytest.param(
            {"sigmoid": True, "binary": True, "eta": 2, "beta": 0.3, "unlabeled_scale": 1.5},
            {"activation": "sigmoid", "labels": "binary", "relabel": False, "batches": "full"},
            id="all at once",
        ),
    ],
)
def test_every_variant_agrees_with_the_reference(fused, data, variant):
    rows, runs = problem(**data)
    options = replace(SHORT, **variant)
    assert_agrees(fused(rows, runs, options), rows, runs, options)


@pytest.mark.parametrize("variant", [v for v in support.VARIANTS if v.startswith(("decay", "hard", "soft"))])
def test_decay_hard_labels_and_thresholds_agree_with_the_reference(fused, variant):
    task = support.problem(**support.VARIANTS[variant])
    assert_agrees(fused(*task), *task)


def test_a_warm_up_and_a_limit_on_growth_agree_with_the_reference(fused):
    rows, runs, options = support.problem(**support.HARD, trial=0, growth_limit=[1e4, 0.5])
    warm = replace(runs, M=0, lam=1.0), replace(options, tol=-1)
    outcome = fused(rows, *warm)
    assert outcome.status.tolist() == [Status.HIT_MAX_ITERATIONS, Status.DIVERGED]
    assert_agrees(outcome, rows, *warm)
    runs = replace(runs, w0=outcome.weights)
    assert_agrees(fused(rows, runs, options), rows, runs, options)


def test_saturated_sigmoids_do_not_diverge(fused):
    rows, runs = problem(sigmoid=True, binary=True)
    runs = replace(runs, w0=1e6 * runs.w0)
    options = replace(SHORT, activation="sigmoid", labels="binary", tol=1e-4)
    outcome = fused(rows, runs, options)
    assert np.isfinite(outcome.weights).all()
    assert_agrees(outcome, rows, runs, options)


def test_each_run_stops_by_itself_and_its_later_checkpoints_hold_its_final_weights(fused):
    rows, runs = problem(trial=0, eta=[1e-3, 0.5, 2.0])
    options = replace(SHORT, max_iterations=8, tol=0.02, checkpoints=(0, 1, 2, 7, 8, 50))
    outcome = fused(rows, runs, options)
    assert_agrees(outcome, rows, runs, options)
    assert len(set(outcome.iterations)) == 3
    assert (outcome.iterations[0], outcome.status[0]) == (1, Status.CONVERGED)
    np.testing.assert_array_equal(outcome.snapshots[:, 0], runs.w0)
    np.testing.assert_array_equal(outcome.snapshots[:, -1], outcome.weights)


def test_growth_and_overflow_diverge_without_harming_other_runs(fused):
    rows, runs = problem(trial=0, signed=True, eta=[0.5, 1e3, 1e38])
    options = replace(SHORT, checkpoints=(0, 1, 3))
    outcome = fused(rows, runs, options)
    assert outcome.status.tolist() == [Status.HIT_MAX_ITERATIONS, Status.DIVERGED, Status.DIVERGED]
    assert_agrees(outcome, rows, runs, options)


def test_checkpoints_before_a_divergence_are_kept(fused):
    rows, runs = problem(trial=[0], beta=20.0)
    options = replace(SHORT, max_iterations=20, checkpoints=(1, 20))
    outcome = fused(rows, runs, options)
    assert outcome.status[0] == Status.DIVERGED
    assert np.isfinite(outcome.snapshots[0]).all(axis=(1, 2)).tolist() == [True, False]
    assert_agrees(outcome, rows, runs, options)


def test_mixed_cells_share_a_launch_and_no_result_depends_on_the_launch(fused):
    rows, runs = problem(signed=True, **MIXED)
    options = replace(SHORT, max_iterations=2, checkpoints=(1,))
    together = fused(rows, runs, options)
    assert_agrees(together, rows, runs, options)
    assert_identical(fused(rows, runs, options, one_run_a_launch=True), together)
    assert_identical(fused(rows, subset(runs, [4, 2]), options), together, [4, 2])


def test_rows_beyond_a_runs_prefix_are_never_used(fused):
    rows, runs = problem(trial=0, N=[10, 11, 10], M=[7, 7, 8])
    rows.x[0, 10] = rows.y[0, 10] = rows.x_unlabeled[0, 7] = np.nan
    options = replace(SHORT, relabel=False)
    outcome = fused(rows, runs, options)
    assert outcome.status.tolist() == [Status.HIT_MAX_ITERATIONS, Status.DIVERGED, Status.DIVERGED]
    assert_agrees(outcome, rows, runs, options)


def test_no_runs_give_an_empty_outcome(fused):
    rows, runs = problem()
    assert fused(rows, subset(runs, []), SHORT).weights.shape == (0, 7, 3)


def test_a_launch_that_does_not_fit_after_all_is_halved(fused):
    rows, runs = problem(trial=[0, 1, 2], N=3, M=40)
    assert_agrees(fused(rows, runs, SHORT, largest=2000), rows, runs, SHORT)


@pytest.mark.parametrize("budget", [0, 30_000, 60_000, 10**9])
def test_launches_cover_every_run_once_within_the_memory_budget(budget):
    rows, runs = problem(20, 5, **{name: 3 * values for name, values in MIXED.items()})
    options = replace(SHORT, checkpoints=(0, 1))
    batches = list(gpu.launches(runs, options, budget))
    assert sorted(np.concatenate(batches)) == list(range(18))
    assert (len(batches) == 1) == (budget == 10**9)
    for batch in batches:
        arguments = gpu.kernel_arguments(rows, runs, options, batch, "cpu")
        held = sum(value.nbytes for value in arguments.values() if isinstance(value, torch.Tensor))
        assert held <= budget or len(batch) == 1


def test_long_runs_start_first_and_a_trials_runs_of_like_length_are_neighbours():
    _, runs = problem(trial=[0, 1, 0, 1, 0, 1], N=10, M=[0, 0, 600, 600, 700, 700])
    (order,) = gpu.launches(runs, SHORT, 10**9)
    assert order.tolist() == [4, 2, 5, 3, 0, 1]


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.delenv("TRITON_CACHE_DIR", raising=False)
    monkeypatch.delenv("TRITON_HOME", raising=False)
    monkeypatch.setenv("SELFTRAIN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_kernels_go_to_the_projects_cache_and_other_users_of_triton_are_unaffected(cache):
    before = triton.knobs.cache.dir
    with caches.for_triton():
        assert Path(triton.knobs.cache.dir) == cache / "triton"
    assert triton.knobs.cache.dir == before
    assert "TRITON_CACHE_DIR" not in os.environ


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_folder(cache):
    cache.write_text("A file in the way stops even root, which permissions would not.")
    with caches.for_triton():
        folder = Path(triton.knobs.cache.dir)
        assert folder.is_dir()
    assert not folder.exists()


def test_the_users_own_choice_of_cache_is_kept(cache, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "mine"))
    with caches.for_triton():
        assert Path(triton.knobs.cache.dir) == tmp_path / "mine"
    assert not cache.exists()
