import subprocess
import sys
from functools import partial
from itertools import permutations

import numpy as np
import pytest
import torch
from scipy.special import expit

from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.metrics import generalization_error, matching, relative_error

METRICS = [relative_error, generalization_error, partial(generalization_error, activation="sigmoid")]
ACTIVATIONS = {"relu": lambda t: np.maximum(t, 0), "sigmoid": expit}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_relative_error_is_the_least_over_all_orders(rng):
    w, w_true = rng.normal(size=(2, 30, 3, 5))
    distances = [np.linalg.norm(w[:, :, order] - w_true, axis=(1, 2)) for order in permutations(range(5))]
    expected = np.min(distances, axis=0) / np.linalg.norm(w_true, axis=(1, 2))
    np.testing.assert_allclose(relative_error(w, w_true), expected, rtol=1e-12)


def test_neurons_match_within_a_sign_unless_the_counts_differ(rng):
    w, w_true = rng.normal(size=(2, 60, 3, 4))
    signs, true_signs = rng.choice([-1, 1], size=(2, 60, 4))
    assert 0 < (signs.sum(1) == true_signs.sum(1)).sum() < 60
    found = relative_error(w, w_true, signs=signs, true_signs=true_signs)
    for t in range(60):
        orders = [list(order) for order in permutations(range(4))]
        allowed = [order for order in orders if (signs[t, order] == true_signs[t]).all()] or orders
        least = min(np.linalg.norm(w[t][:, order] - w_true[t]) for order in allowed)
        assert found[t] == pytest.approx(least / np.linalg.norm(w_true[t]), rel=1e-12)


def test_matching_undoes_a_shuffle(rng):
    w_true = rng.normal(size=(8, 6, 5))
    w = np.stack([teacher[:, rng.permutation(5)] for teacher in w_true])
    np.testing.assert_array_equal(np.take_along_axis(w, matching(w, w_true)[:, None], axis=2), w_true)
    assert (relative_error(w, w_true) == 0).all()


def test_a_tiny_error_is_not_lost_to_cancellation(rng):
    w_true = rng.normal(size=(50, 10))
    assert relative_error(w_true * (1 + 1e-10), w_true) == pytest.approx(1e-10, rel=1e-4, abs=0)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("delta", [0.3, 1.0, 30.0])
def test_generalization_error_agrees_with_monte_carlo(rng, activation, delta):
    w, w_true = rng.normal(size=(2, 6, 3))
    signs, true_signs = np.array([1, -1, 1]), np.array([1, 1, 1])
    x, phi = delta * rng.normal(size=(300_000, 6)), ACTIVATIONS[activation]
    squares = ((phi(x @ w) @ signs - phi(x @ w_true) @ true_signs) / 3) ** 2
    found = generalization_error(
        w, w_true, signs=signs, true_signs=true_signs, delta=delta, activation=activation
    )
    assert abs(found - squares.mean()) < 4 * squares.std() / np.sqrt(len(squares))


@pytest.mark.parametrize("length", [0.1, 1, 10, 100])
@pytest.mark.parametrize("distance", [1e-3, 0.5])
def test_sigmoid_error_agrees_with_a_dense_integral_however_steep(rng, length, distance):
    w_true = length * np.array([[1, 0.6], [0, -0.8]])
    w = w_true + distance * length * rng.normal(size=(2, 2))
    # Polar coordinates, with radii even in their logarithm, resolve the sigmoid's edge at every scale.
    angle, radius = np.arange(4000) * 2 * np.pi / 4000, np.exp(np.arange(-9, 2.3, 0.1))
    x = radius[:, None, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    squares = (expit(x @ w) - expit(x @ w_true)).mean(2) ** 2
    expected = 0.1 * (radius**2 * np.exp(-(radius**2) / 2)) @ squares.mean(1)
    assert generalization_error(w, w_true, activation="sigmoid") == pytest.approx(expected, rel=1e-5, abs=0)


def test_relu_error_of_a_dead_student_is_half_the_teachers_variance():
    assert generalization_error(np.zeros((2, 1)), [[3.0], [4.0]], delta=2) == pytest.approx(50)


@pytest.mark.parametrize("metric", METRICS)
def test_the_teacher_itself_has_no_error(rng, metric):
    w_true = rng.normal(size=(20, 50, 10))
    values = metric(w_true[:, :, ::-1], w_true)
    assert ((values >= 0) & (values < 1e-13)).all()


@pytest.mark.parametrize("metric", METRICS)
def test_a_trial_does_not_depend_on_its_batch_or_layout(rng, metric):
    w, w_true = rng.normal(size=(2, 300, 51, 7)).astype(np.float32)
    together = metric(w, w_true)
    np.testing.assert_array_equal([metric(w[t], w_true[t]) for t in range(0, 300, 7)], together[::7])
    np.testing.assert_array_equal(metric(np.asfortranarray(w[::-3]), w_true[::-3]), together[::-3])


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("metric", METRICS)
def test_only_the_trials_that_are_not_finite_give_nan(rng, metric):
    w, w_true = rng.normal(size=(2, 4, 5, 3))
    w[1, 0, 0], w[2, 1, 1], w[3] = np.nan, np.inf, 1e38 * w[3]
    assert np.isfinite(metric(w, w_true)).tolist() == [True, False, False, True]
    assert np.isnan(metric(w, w_true)[1:3]).all()
    assert np.isinf(w[2, 1, 1])


@pytest.mark.parametrize("metric", METRICS)
def test_one_teacher_serves_any_number_of_students(rng, metric):
    w = rng.normal(size=(4, 5, 3))
    np.testing.assert_array_equal(metric(w, w[0]), metric(w, np.stack([w[0]] * 4)))
    assert metric(w[:0], w[0]).shape == (0,)


@pytest.mark.parametrize("metric", [*METRICS, matching])
@pytest.mark.parametrize("shape", [(4, 5, 3), (5, 3)])
def test_tensors_give_tensors(rng, metric, shape):
    w, w_true = rng.normal(size=(2, *shape))
    found = metric(torch.tensor(w, requires_grad=True), torch.tensor(w_true), signs=torch.ones(3))
    assert isinstance(found, torch.Tensor)
    np.testing.assert_array_equal(found.numpy(), metric(w, w_true), strict=True)


def test_arrays_do_not_import_torch():
    program = "import sys, selftrain; selftrain.relative_error([[1]], [[2]]); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": np.ones(5)}, r"w has shape \(5,\)"),
        ({"w": np.ones((4, 3, 5))}, "must agree"),
        ({"w": np.ones((2, 5, 3))}, "must agree"),
        ({"w": np.full((4, 5, 3), "a")}, "real numbers"),
        ({"signs": np.ones(4)}, r"signs has shape \(4,\)"),
        ({"true_signs": [1, 0, 1]}, "true_signs holds 0"),
        ({"delta": 0}, "delta = 0"),
        ({"activation": "tanh"}, "activation = 'tanh'"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(UserError, match=message):
        generalization_error(**{"w": np.ones((4, 5, 3)), "w_true": np.ones((4, 5, 3))} | change)
