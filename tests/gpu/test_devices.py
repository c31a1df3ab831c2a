"""Keeping a GPU busy, and carrying on when it is short of memory or its kernel fails."""

import fcntl
import threading
import warnings
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from standin.fake_cuda import CALLS, cuda
from tasks.teacher_student.trainers.support import assert_close, problem

import selftrain
from selftrain.core.devices import GpuFailure, on_gpu, overlapped, sharing, turn
from selftrain.tasks.teacher_student.tensor import estimate
from selftrain.tasks.teacher_student.trainers import proof, reference
from selftrain.tasks.teacher_student.trainers.problem import Options


def test_the_host_prepares_and_measures_other_batches_while_one_is_on_the_gpu():
    meeting, threads, queued = threading.Barrier(3, timeout=60), [], iter(range(3))

    def step(meets):
        if meets:
            meeting.wait()

    def batch():
        number = next(queued)  # in the order in which they are prepared
        step(number == 2)
        on_gpu(lambda: (threads.append(threading.current_thread()), step(number == 1)))
        step(number == 0)
        return number

    assert sorted(overlapped([batch] * 3, 3)) == [0, 1, 2]
    assert threads == [threading.current_thread()] * 3


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failure_on_the_gpu_ends_every_helper(error):
    def fail():
        raise error

    before = threading.active_count()
    with pytest.raises(error):
        list(overlapped([lambda: on_gpu(fail)] * 20, 3))
    assert threading.active_count() == before


def test_a_job_that_shares_a_gpu_holds_it_only_for_its_turn(tmp_path):
    with sharing(tmp_path / "turn"), (tmp_path / "turn").open() as other_job:
        with turn(), pytest.raises(BlockingIOError):
            fcntl.flock(other_job, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(other_job, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_the_reference_halves_a_batch_that_does_not_fit():
    rows, runs, options = problem(trial=[0, 1, 2, 3, 4])
    with cuda(largest=2 * rows.x_unlabeled[0].nbytes):
        assert torch.cuda.is_available()
        found = reference.train(rows, runs, options, "cuda")
    assert_close(found, reference.train(rows, runs, options), runs)


def test_tensor_initialization_halves_its_batch_and_switches_tf32_off(monkeypatch):
    x = np.random.default_rng(0).normal(size=(4, 2000, 4)).astype(np.float32)
    y, solve, seen = np.maximum(x[..., :2], 0).mean(2), estimate._solve, []
    expected = selftrain.tensor_init(x, y, 2, rounds=0, device="cpu").weights

    def watched(x, *rest, **how):
        seen.append((len(x), x.is_cuda, torch.backends.cuda.matmul.fp32_precision))
        return solve(x, *rest, **how)

    monkeypatch.setattr(estimate, "_solve", watched)
    monkeypatch.setattr(estimate, "gpu_batch_size", lambda d, K, N: 3)
    with cuda(largest=200_000), ExitStack() as stack:
        matmul = torch.backends.cuda.matmul
        stack.callback(setattr, matmul, "fp32_precision", matmul.fp32_precision)
        matmul.fp32_precision = "tf32"
        found = selftrain.tensor_init(x, y, 2, rounds=0, device="cuda").weights
    assert seen[0] == (3, True, "ieee") and seen[-1][0] == 1
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(("device", "backend"), [("auto", "fused"), ("cuda", "reference")])
def test_self_train_without_triton_leaves_the_gpu_only_under_auto(monkeypatch, device, backend):
    monkeypatch.setattr("selftrain.core.gpus.has_driver", lambda: True)
    monkeypatch.setattr("selftrain.core.gpus.find_spec", lambda _: None)
    proof._search.cache_clear()
    rows, runs, _ = problem()
    with cuda(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        CALLS.clear()
        result = selftrain.self_train(
            runs.w0, *vars(rows).values(), lam=0.5, eta=0.1, max_iterations=2, device=device
        )
    proof._search.cache_clear()
    assert (result.backend, CALLS["matmul"] > 0) == (backend, device == "cuda")
    assert "pip install triton" in (result.fallback or str(caught[0].message))


@pytest.fixture
def tilings(machine, monkeypatch):
    """A kernel whose tilings are the reference: (32, 2) is fastest, then (16, 2). Some may be made faulty."""
    pytest.importorskip("triton")
    from selftrain.tasks.teacher_student.trainers import gpu

    kernel = SimpleNamespace(launched=[], wrong=set(), broken=set())

    def train(rows, runs, options, device, tiling):
        kernel.launched.append(tiling)
        if tiling in kernel.broken:
            raise RuntimeError("out of resource: shared memory\nReduce the block sizes.")
        if len(runs.N) > 100:
            return SimpleNamespace(kernel_seconds={(32, 2): 1, (16, 2): 2}.get(tiling, 3))
        outcome = reference.train(rows, runs, options)
        outcome.weights[1, -1, -1] += 0.01 * (tiling in kernel.wrong)
        return outcome

    def choose():
        proof._search.cache_clear()  # as in a new process
        kernel.launched.clear()
        with cuda():
            return proof.proven_tiling(50, 10, Options(), "cuda")

    monkeypatch.setattr(gpu, "train", train)
    monkeypatch.setattr(proof, "triton_obstacle", lambda: "")
    kernel.choose = choose
    yield kernel
    proof._search.cache_clear()


def test_the_fastest_tiling_is_chosen_once(tilings):
    assert tilings.choose() == (32, 2) and len(set(tilings.launched)) == 3
    assert tilings.choose() == (32, 2) and not tilings.launched


def test_a_tiling_that_is_wrong_or_does_not_compile_is_passed_over(tilings):
    tilings.wrong, tilings.broken = {(32, 2)}, {(16, 2)}
    assert tilings.choose() == (32, 4)


def test_a_failure_is_explained_and_not_remembered(tilings):
    tilings.broken = {(32, 2), (16, 2), (32, 4)}
    with pytest.raises(GpuFailure, match=r"does not run on stand-in 0: out of resource: shared memory\. Upg"):
        tilings.choose()
    tilings.broken = set()
    assert tilings.choose() == (32, 2)
