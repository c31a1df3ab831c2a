import re

import numpy as np
import pytest
import torch
from tasks.teacher_student.trainers.support import VARIANTS, assert_close, problem

from selftrain import self_train
from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.trainers import cpu

ROWS, RUNS, _ = problem()
ARRAYS = {"w0": RUNS.w0, "x": ROWS.x, "y": ROWS.y, "x_unlabeled": ROWS.x_unlabeled}
SETTINGS = {"lam": 0.6, "eta": 0.5, "steps": 4, "max_iterations": 3, "device": "cpu"}


def train(**changes):
    return self_train(**ARRAYS | SETTINGS | changes)


def converted(convert):
    return {name: convert(array) for name, array in ARRAYS.items()}


def spoiled(name, value):
    array = ARRAYS[name].astype(np.float64)
    array[1, 2] = value
    return {name: array}


@pytest.mark.parametrize("backend", ["fused", "reference"])
@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "prefixes and scales"])
def test_every_setting_reaches_the_trainer(variant, backend):
    rows, runs, options = problem(**{"lam": [0.3, 0.9], "eta": [0.5, 0.2]} | VARIANTS[variant])
    settings = {name: value for name, value in vars(options).items() if name != "checkpoints"}
    settings |= {
        name: getattr(runs, name) for name in ("lam", "eta", "beta", "signs", "weight_decay", "threshold")
    }
    result = self_train(runs.w0, rows.x, rows.y, rows.x_unlabeled, device="cpu", backend=backend, **settings)
    expected = cpu.train(rows, runs, options)
    assert result.backend == backend
    assert_close(type(expected)(**vars(result), snapshots=expected.snapshots), expected, runs)


@pytest.mark.parametrize("backend", ["fused", "reference"])
@pytest.mark.parametrize(
    "convert",
    [
        np.copy,
        np.asfortranarray,
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: np.broadcast_to(array, array.shape),
        lambda array: array.astype(">f4"),
    ],
    ids=["plain", "column-major", "negative strides", "read-only", "big-endian"],
)
def test_memory_layout_changes_nothing_and_inputs_are_left_alone(convert, backend):
    arrays = converted(convert)
    np.testing.assert_array_equal(train(**arrays, backend=backend).weights, train(backend=backend).weights)
    np.testing.assert_equal(arrays, ARRAYS)


def test_integers_are_computed_in_float32():
    result = train(**converted(lambda array: np.rint(array).astype(int)))
    np.testing.assert_array_equal(result.weights, train(**converted(np.rint)).weights, strict=True)


def test_tensors_give_tensors_without_gradients():
    tensors = converted(lambda array: torch.tensor(array, requires_grad=True))
    result, expected = train(**tensors, lam=torch.tensor([0.5, 0.25])), train(lam=[0.5, 0.25])
    for name in ("weights", "iterations", "status", "rate"):
        assert isinstance(getattr(expected, name), np.ndarray)
        np.testing.assert_array_equal(getattr(result, name).numpy(), getattr(expected, name))
    np.testing.assert_array_equal(tensors["w0"].detach(), ARRAYS["w0"])


def test_half_precision_tensors_are_widened():
    assert train(**converted(lambda array: torch.tensor(array).bfloat16())).weights.dtype == torch.float32


def test_float64_is_kept_unless_the_fused_kernel_is_demanded():
    wide = converted(np.float64)
    kept, narrowed = train(**wide), train(**wide, backend="fused")
    assert (kept.weights.dtype, kept.backend) == (np.float64, "reference")
    assert "float64" in kept.fallback
    np.testing.assert_array_equal(narrowed.weights, train().weights, strict=True)


def test_no_unlabeled_rows_keeps_lam():
    supervised = train(x_unlabeled=None, lam=1, eta=0.25).weights
    np.testing.assert_array_equal(train(x_unlabeled=np.empty((2, 0, 7)), lam=0.5).weights, supervised)


def test_one_row_of_signs_serves_every_trial():
    np.testing.assert_array_equal(train(signs=[1, -1, 1]).weights, train(signs=[[1, -1, 1]] * 2).weights)


def test_full_batches_need_no_row_for_each_step():
    assert np.isfinite(train(steps=100, batches="full").weights).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"w0": RUNS.w0[0]}, "w0 has shape (7, 3)"),
        ({"w0": RUNS.w0[:, :, :0]}, "w0 has shape (2, 7, 0)"),
        ({"w0": RUNS.w0 * [[[1]], [[0]]]}, "w0[1] is all zeros"),
        ({"x": ROWS.x[:, :, :6]}, "x has shape (2, 23, 6)"),
        ({"x": [[1], [1, 2]]}, "x is not a rectangular array"),
        ({"x": ROWS.x * 1j}, "x must hold real numbers"),
        ({"x": ROWS.x[:, :0], "y": ROWS.y[:, :0], "batches": "full"}, "N = 0"),
        ({"y": ROWS.y[:, 1:]}, "y has shape (2, 22)"),
        ({"x_unlabeled": ROWS.x_unlabeled[:1]}, "x_unlabeled has shape (1, 71, 7)"),
        ({"x_unlabeled": ROWS.x_unlabeled[:, :3]}, "M = 3 is less than steps = 4"),
        (spoiled("y", np.nan), "y[1, 2] = nan"),
        (spoiled("x_unlabeled", np.inf), "x_unlabeled[1, 2, 0] = inf"),
        (spoiled("x", 1e300) | {"backend": "fused"}, "x[1, 2, 0] = 1e+300 is not a finite float32"),
        ({"steps": 24}, "N = 23 is less than steps = 24"),
        ({"steps": 2.5}, "steps = 2.5"),
        ({"max_iterations": 0}, "max_iterations = 0"),
        ({"lam": 0}, "lam = 0.0"),
        ({"lam": [0.5, 1.5]}, "lam = 1.5"),
        ({"lam": [0.5] * 3}, "lam has shape (3,)"),
        ({"eta": "auto"}, "eta must hold real numbers, but is 'auto'"),
        ({"eta": -1}, "eta = -1.0"),
        ({"eta": np.nan}, "eta = nan"),
        ({"beta": 1}, "beta = 1.0"),
        ({"tol": -1}, "tol = -1"),
        ({"signs": [1, 0, 1]}, "signs = 0"),
        ({"signs": [1, 1]}, "signs has shape (2,)"),
        ({"signs": [1, -1, 1], "activation": "sigmoid"}, "signs holds -1"),
        ({"labels": "binary"}, "Use activation = 'sigmoid'"),
        ({"labels": "binary", "activation": "sigmoid"} | spoiled("y", -1), "outside [0, 1]"),
        ({"activation": "tanh"}, "activation = 'tanh'"),
        ({"relabel": "no"}, "relabel = 'no'"),
        ({"batches": None}, "batches = None"),
        ({"backend": "fast"}, "backend = 'fast'"),
        ({"device": "tpu"}, "device = 'tpu'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_refused_by_name(changes, message):
    with pytest.raises(UserError, match=re.escape(message)):
        train(**changes)
