import math

import numpy as np
import pytest
from scipy import integrate, stats

from selftrain import bounds

MU = 1 / (1 / 4 - 1 / (2 * math.pi))


@pytest.mark.parametrize("delta", [0.1, 0.9, 1.0, 1.1, 1.5, 3.0])
def test_rho_agrees_with_quadrature(delta):
    density = stats.norm(scale=delta).pdf
    H = [integrate.quad(lambda z, r=r: z**r * density(z), 0, 12 * delta)[0] for r in range(3)]
    terms = H[0] - H[0] ** 2 - H[1] ** 2, H[2] - H[1] ** 2 - H[2] ** 2, H[0] * H[2] - H[1] ** 2
    assert bounds.rho(delta) == pytest.approx(min(terms))


def test_rho_changes_sign_and_mu_is_then_undefined():
    assert bounds.rho(1) == pytest.approx(0.0908, abs=5e-5)
    assert bounds.rho(1.167) > 0 > bounds.rho(1.168)
    assert bounds.rho(bounds.LARGEST_SCALE) == pytest.approx(0, abs=1e-15)
    with pytest.raises(ValueError, match=r"delta_tilde = 1\.2 .* μ is undefined"):
        bounds.mu(0.5, 1, 1.2)
    assert bounds.mu(1, 1, 3) == pytest.approx(MU)


def test_mu_is_constant_up_to_unit_scale_and_grows_beyond():
    assert bounds.mu(0.3, 0.2, 0.9) == pytest.approx(MU)
    assert bounds.mu(0.3, 1, 1.1) == pytest.approx(1.147 / (0.3 / MU + 0.7 * 0.046398), rel=1e-4)


def test_kappa_and_gamma_come_from_the_singular_values():
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(7, 3)))[0]
    weights = np.stack([basis * [2, 6, 3], 5 * basis])
    assert bounds.kappa(weights) == pytest.approx([3, 1])
    assert bounds.gamma(weights) == pytest.approx([4.5, 1])


@pytest.mark.parametrize(
    ("weights", "words"),
    [(np.ones((2, 3)), "K ≤ d"), (np.ones((3, 2)), "dependent"), (np.full((2, 1), np.nan), "finite")],
)
def test_a_teacher_without_a_condition_number_is_refused(weights, words):
    with pytest.raises(ValueError, match=words):
        bounds.kappa(weights)


def test_the_hessian_bounds_enclose_a_sampled_spectrum():
    d, K = 6, 3
    w = np.random.default_rng(1).uniform(-1, 1, (d, K))
    x = np.random.default_rng(2).normal(size=(50_000, d))
    jacobian = ((x @ w > 0)[:, :, None] * x[:, None, :]).reshape(len(x), -1) / K
    spectrum = np.linalg.eigvalsh(jacobian.T @ jacobian / len(x))
    kappa, gamma = bounds.kappa(w), bounds.gamma(w)
    lowest, highest = bounds.hessian_bounds(K=K, kappa=kappa, gamma=gamma, lam=0.5, delta=1, delta_tilde=1)
    assert lowest < spectrum[0] < spectrum[-1] < highest
    assert (lowest, highest) == pytest.approx((1 / (108 * MU * kappa**2 * gamma), 7 / 3))


def test_the_proofs_momentum_is_the_best_for_their_step():
    eta, beta = bounds.proof_step(0.01, 4), bounds.proof_momentum(0.01, 4)

    def radius(b):
        return max(abs(np.roots([1, -(1 + b - eta * h), b])).max() for h in (0.01, 1, 4))

    assert eta == pytest.approx(1 / 2.1**2)
    assert radius(beta) == pytest.approx(math.sqrt(beta))
    assert radius(beta) < min(radius(beta - 0.01), radius(beta + 0.01))


def test_the_convergence_point_minimises_the_weighted_quadratic_risk():
    w_true, w0 = np.random.default_rng(3).normal(size=(2, 4, 2))
    w = bounds.convergence_point(w_true, w0, bounds.effective_weight(0.3, 2, 0.5))
    assert 0.3 * 4 * (w - w_true) + 0.7 * 0.25 * (w - w0) == pytest.approx(np.zeros((4, 2)))
