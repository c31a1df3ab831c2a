import numpy as np
import pytest
import torch

from selftrain import relative_error
from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.tensor import estimate as module
from selftrain.tasks.teacher_student.tensor.blocks import fill_blocks

ACTIVATIONS = ["relu", "sigmoid"]


def estimate(x, y, trials, K=3, **changes):
    settings = {"delta": 1.0, "rounds": 1, "activation": "relu", "signed": False, "device": "cpu"}
    return module.estimate(x[trials], y[trials], K, seeds=trials, slots=trials, **settings | changes)


@pytest.mark.parametrize("kind", [{}, {"signed": True}, {"activation": "sigmoid"}])
@pytest.mark.parametrize("trials", [[7], [12, 2, 5], [3, 3]])
def test_a_trial_is_bit_identical_in_any_company(draw, kind, trials):
    data = draw(13, 7, 3, 101, **kind)
    everything = estimate(data.x, data.y, list(range(13)), **kind)
    for part, whole in zip(estimate(data.x, data.y, trials, **kind), everything, strict=True):
        np.testing.assert_array_equal(part, whole[trials], strict=True)


def test_threads_change_nothing_and_are_restored(draw):
    data, before, found = draw(1, 20, 5, 2000), torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            found.append(estimate(data.x, data.y, [0], K=5)[0])
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    np.testing.assert_array_equal(*found)


def test_blocks_are_as_few_as_the_seats_allow():
    assert fill_blocks([0, 1, 5, 7, 10], 5) == [{0: 0, 1: 1, 2: 3}, {0: 2}, {0: 4}]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_degenerate_trials_give_usable_weights_and_spare_their_neighbour(draw, activation):
    data = draw(8, 7, 3, 101, activation=activation)
    x, y = data.x, data.y
    y[1], y[2], y[3] = 0, 0.5, x[3, :, 0]
    x[4], x[5, :, 0], x[6, :, 1], x[7] = 0, 1, x[6, :, 0], x[7, 0]
    weights, signs = estimate(x, y, list(range(8)), activation=activation, signed=activation == "relu")
    assert np.isfinite(weights).all()
    assert (np.linalg.norm(weights, axis=1) > 0).all()
    assert (np.abs(signs) == 1).all()
    alone, _ = estimate(x, y, [0], activation=activation, signed=activation == "relu")
    np.testing.assert_array_equal(weights[:1], alone)


@pytest.mark.parametrize(("d", "K", "N"), [(1, 1, 3), (4, 4, 6), (5, 1, 50)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_smallest_allowed_sizes_run(draw, d, K, N, activation):
    data = draw(3, d, K, N, activation=activation)
    weights, signs = estimate(data.x, data.y, [0, 1, 2], K, activation=activation)
    assert (weights.shape, signs.shape) == ((3, d, K), (3, K))
    assert np.isfinite(weights).all()


def test_overflow_names_the_trial(draw):
    data = draw(3, 7, 3, 101)
    data.y[2] *= 1e60
    with pytest.raises(UserError, match="float32 in trial 2"):
        estimate(data.x, data.y, [0, 2])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_gpu_recovers_the_teacher_too(draw, activation):
    data = draw(20, 10, 3, 1000, activation=activation)
    weights, _ = estimate(data.x, data.y, list(range(20)), rounds=5, activation=activation, device="cuda")
    assert np.median(relative_error(weights, data.w)) < 0.05
