import subprocess
import sys

import numpy as np
import pytest
import torch

from selftrain import tensor_init
from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.tensor.limits import doubts, refusal

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


@pytest.fixture
def data(draw):
    return draw(2, 6, 2, 200)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tensors_give_tensors_and_inputs_are_left_alone(data, dtype):
    x, y = data.x.astype(dtype), data.y.astype(dtype)
    tensors = torch.tensor(x, requires_grad=True), torch.tensor(y)
    x.flags.writeable = y.flags.writeable = False
    expected, found = tensor_init(x, y, 2, rounds=1), tensor_init(*tensors, 2, rounds=1)
    assert (expected.weights.shape, expected.weights.dtype) == ((2, 6, 2), np.float32)
    assert torch.equal(found.weights, torch.from_numpy(expected.weights))
    assert torch.equal(found.signs, torch.ones(2, 2))
    assert found.weights.requires_grad_().requires_grad
    np.testing.assert_array_equal(tensors[0].detach(), x)
    np.testing.assert_array_equal(tensors[1], y)


def test_one_trial_needs_no_trial_axis(data):
    together = tensor_init(data.x, data.y, 2, rounds=1)
    alone = tensor_init(data.x[1], data.y[1], 2, rounds=1)
    np.testing.assert_allclose(alone.weights, together.weights[1], atol=1e-3, strict=True)


def test_memory_layout_changes_nothing(data):
    expected = tensor_init(data.x, data.y, 2, rounds=1, device="cpu")
    found = tensor_init(np.asfortranarray(data.x), np.asfortranarray(data.y), 2, rounds=1, device="cpu")
    np.testing.assert_array_equal(found.weights, expected.weights)


def test_each_trial_follows_its_own_seed(draw):
    data = draw(2, 10, 4, 80)
    shared, mixed = (
        tensor_init(data.x, data.y, 4, rounds=0, seed=seed, device="cpu").weights for seed in (5, [5, 2**100])
    )
    assert (shared == mixed).all((1, 2)).tolist() == [True, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"K": 7}, "K = 7 is more than d = 6"),
        ({"K": 0}, "K = 0"),
        ({"K": 2.5}, "K = 2.5"),
        ({"x": np.ones((2, 7, 6)), "y": np.ones((2, 7))}, "N = 7 is at most d"),
        ({"signed": True, "activation": "sigmoid"}, "signed = True"),
        ({"activation": "tanh"}, "activation = 'tanh'"),
        ({"y": np.ones((2, 200, 1))}, r"y has shape \(2, 200, 1\)"),
        ({"x": np.ones(3)}, r"x has shape \(3,\)"),
        ({"y": np.full((2, 200), np.nan)}, r"y\[0, 0\] = nan"),
        ({"x": np.full((2, 200, 6), np.inf)}, r"x\[0, 0, 0\] = inf"),
        ({"y": np.full((2, 200), "a")}, "real numbers"),
        ({"delta": 0}, "delta = 0"),
        ({"rounds": -1}, "rounds = -1"),
        ({"seed": -1}, "seed = -1"),
        ({"seed": [1, 2, 3]}, r"seed has shape \(3,\)"),
        ({"device": "tpu"}, "device = 'tpu'"),
    ],
)
def test_mistakes_are_named(data, change, message):
    with pytest.raises(UserError, match=message):
        tensor_init(**{"x": data.x, "y": data.y, "K": 2} | change)


@pytest.mark.parametrize(("K", "N", "message"), [(4, 40, "K = 4 is at least 0.8"), (2, 19, "N = 19 is less")])
def test_weak_sizes_warn(draw, K, N, message):
    data = draw(1, 5, K, N)
    with pytest.warns(UserWarning, match=message):
        tensor_init(data.x, data.y, K, rounds=0)


def test_limits_begin_exactly_at_their_thresholds():
    assert refusal(10, 10, 12) is None
    assert refusal(10, 11, 12)
    assert refusal(10, 10, 11)
    assert [len(doubts(10, K, N, "relu")) for K, N in [(7, 140), (7, 139), (8, 160), (8, 159)]] == [
        0,
        1,
        1,
        2,
    ]


def test_limits_import_neither_numpy_nor_torch():
    program = "import sys, selftrain.tasks.teacher_student.tensor.limits; "
    program += "print({'numpy', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
