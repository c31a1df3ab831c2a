import numpy as np
import pytest
import torch
from scipy import integrate, special, stats

from selftrain.tasks.teacher_student.tensor import moments
from selftrain.tasks.teacher_student.tensor.sigmoid import third_hermite_coefficient

d, K, N = 4, 2, 1500


@pytest.fixture
def rows(draw):
    data = draw(1, d, K, N)
    return moments.MomentRows.of(torch.from_numpy(data.x).mT, torch.from_numpy(data.y)[:, None])


@pytest.fixture
def V():
    return torch.from_numpy(np.linalg.qr(np.random.default_rng(0).normal(size=(1, d, K))).Q)


def hermite_moment(weights, z, order):
    """mean(weights·He(z)) by definition: an entry is a product of one polynomial a coordinate."""
    moment = np.empty((len(z),) * order)
    for index in np.ndindex(moment.shape):
        factors = [special.eval_hermitenorm(index.count(i), z[i]) for i in range(len(z))]
        moment[index] = np.mean(weights * np.prod(factors, axis=0))
    return moment


@pytest.mark.parametrize("restricted", [False, True])
def test_second_moment_minimises_the_ridge_objective(rows, V, restricted):
    Q, e = moments.second_moment(rows, rows.nonlinear(rows.y), V if restricted else None)
    z, y = rows.z[0].T, rows.y[0, 0]
    P, unknowns = ((V @ V.mT)[0], d * K) if restricted else (torch.eye(d).double(), d * (d + 1) / 2)

    def objective(free):
        Q = P @ free + free @ P - P @ free @ P
        rest = y - ((z @ Q) * z).sum(1) / 2
        affine = torch.cat([torch.ones(N, 1), z], dim=1)
        residual = rest - affine @ (affine.pinverse() @ rest)
        return (residual**2).mean() + 0.15 * unknowns / N / 2 * (Q**2).sum(), residual

    slope = torch.func.grad(objective, has_aux=True)
    gradient, residual = slope(Q[0])
    assert gradient.norm() < 1e-3 * slope(0 * Q[0])[0].norm()
    torch.testing.assert_close(e[0, 0], residual)
    torch.testing.assert_close(Q[0], P @ Q[0] + Q[0].T @ P - P @ Q[0] @ P)


def test_fourth_moment_follows_its_definition(rows):
    expected = hermite_moment(rows.y[0, 0].numpy(), rows.z[0].numpy(), 4)
    found = moments.fourth_moment(rows.y, rows.z)[0]
    np.testing.assert_allclose(found, expected.reshape(d * d, d * d), atol=1e-10)


def test_third_moment_follows_its_definition(rows, V):
    r = rows.nonlinear(rows.y)
    M3 = hermite_moment(r[0, 0].numpy(), rows.z[0].numpy(), 3)
    projected = np.einsum("abc,bj,ck->ajk", M3, V[0], V[0]).reshape(d, K * K)
    np.testing.assert_allclose(moments.third_moment(r, rows.z, V)[0], projected, atol=1e-10)
    gram = np.einsum("abc,ebc->ae", M3, M3)
    np.testing.assert_allclose(moments.third_moment_gram(r, rows.z)[0], gram, atol=1e-10)


@pytest.mark.parametrize("length", [0.1, 1, 4, 30, 200])
def test_sigmoid_coefficient_agrees_with_adaptive_quadrature(length):
    def integrand(t):
        return (special.expit(length * t) - 0.5) * (t**3 - 3 * t) * stats.norm.pdf(t)

    expected = 2 * integrate.quad(integrand, 0, 12, points=[1 / length], epsabs=1e-12)[0]
    found = third_hermite_coefficient(torch.tensor(length, dtype=torch.float64))
    assert found.item() == pytest.approx(expected, rel=1e-6)
