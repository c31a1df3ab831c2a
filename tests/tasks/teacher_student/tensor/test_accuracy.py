"""The median error of 20 trials. With `-s`, prints the table in docs/reference/tensor-initialization.md."""

import numpy as np
import pytest
import torch

from selftrain import relative_error, tensor_init
from selftrain.tasks.teacher_student.tensor import relu
from selftrain.tasks.teacher_student.tensor.algebra import lengths, top_eigenvectors, unit
from selftrain.tasks.teacher_student.tensor.decomposition import fit_directions, orthogonal_directions
from selftrain.tasks.teacher_student.tensor.moments import MomentRows

TRIALS = 20


@pytest.mark.parametrize(
    ("activation", "binary", "d", "K", "N", "rounds", "limit"),
    [
        ("relu", False, 20, 5, 300, 0, 0.65),
        ("relu", False, 20, 5, 300, 5, 0.3),
        ("relu", False, 20, 5, 1000, 0, 0.4),
        ("relu", False, 20, 5, 1000, 5, 0.02),
        ("relu", False, 50, 10, 1500, 0, 0.5),
        ("relu", False, 50, 10, 1500, 5, 0.15),
        ("sigmoid", False, 10, 3, 1000, 0, 0.5),
        ("sigmoid", False, 10, 3, 1000, 5, 0.05),
        ("sigmoid", True, 10, 3, 10_000, 0, 0.4),
        ("sigmoid", True, 10, 3, 10_000, 5, 0.4),
    ],
)
def test_the_teacher_is_recovered(draw, activation, binary, d, K, N, rounds, limit):
    data = draw(TRIALS, d, K, N, activation=activation, binary=binary)
    found = tensor_init(data.x, data.y, K, rounds=rounds, activation=activation, seed=range(TRIALS))
    error = np.median(relative_error(found.weights, data.w))
    print(f"\n{activation}, {binary=}, {d=}, {K=}, {N=}, {rounds=}: {error:.2g}")
    assert error < limit
    assert (found.signs == 1).all()


def test_signs_are_recovered(draw):
    data = draw(TRIALS, 20, 5, 1000, signed=True)
    found = tensor_init(data.x, data.y, 5, signed=True, seed=range(TRIALS))
    # Each true neuron is paired with its nearest estimate, without regard to signs.
    nearest = np.linalg.norm(data.w[..., None] - found.weights[:, :, None], axis=1).argmin(2)
    right = (np.take_along_axis(found.signs, nearest, 1) == data.signs).all(1).sum()
    error = np.median(relative_error(found.weights, data.w, signs=found.signs, true_signs=data.signs))
    print(f"\nsigned, d=20, K=5, N=1000, rounds=5: {error:.2g}, every sign right in {right} trials")
    assert right >= 18
    assert error < 0.02


def test_exact_moments_give_the_exact_teacher(draw):
    data = draw(TRIALS, 20, 5, 300)
    w = torch.from_numpy(data.w)
    u, a = unit(w), lengths(w)[:, 0] / 5
    M2 = torch.einsum("tj,taj,tbj->tab", a, u, u)
    V = top_eigenvectors(M2, 5)
    T = torch.einsum("tj,taj,tbj,tcj,tdj->tabcd", a, *[V.mT @ u] * 4).reshape(TRIALS, 25, 25)
    gaussian = torch.from_numpy(np.random.default_rng(0).normal(size=(TRIALS, 4, 5, 5)))
    U = fit_directions(T, V.mT @ M2 @ V, orthogonal_directions(T, gaussian), steps=500)
    rows = MomentRows.of(torch.from_numpy(data.x).mT, torch.from_numpy(data.y)[:, None])
    found = relu.networks(rows, V[:, None] @ U, signed=False).best()
    error = np.median(relative_error(found.weights.numpy(), data.w))
    print(f"\nexact moments, d=20, K=5: {error:.2g}")
    assert error < 1e-5


@pytest.mark.parametrize(("activation", "delta"), [("relu", 0.01), ("relu", 30.0), ("sigmoid", 0.5)])
def test_inputs_of_another_scale_give_the_same_teacher(draw, activation, delta):
    data = draw(10, 10, 3, 1000, delta=delta, activation=activation)
    found = tensor_init(data.x, data.y, 3, delta=delta, activation=activation)
    assert np.median(relative_error(found.weights, data.w)) < 0.05


def test_more_rounds_never_raise_the_labeled_loss(draw):
    data = draw(10, 20, 5, 200)
    fits = [tensor_init(data.x, data.y, 5, rounds=rounds).weights for rounds in (0, 1, 3)]
    losses = np.array([((np.maximum(data.x @ w, 0).mean(2) - data.y) ** 2).mean(1) for w in fits])
    assert (losses[1:] <= losses[:-1] * (1 + 1e-5)).all()
    assert losses[-1].sum() < losses[0].sum()
