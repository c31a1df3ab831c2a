"""The conclusions of Zhang et al.'s Theorems 1–3. Distances are in units of ‖W⁰ − W*‖."""

import math

import numpy as np
from numpy.typing import ArrayLike

from selftrain.tasks.teacher_student.theory.conditions import check_choice, general_choice
from selftrain.tasks.teacher_student.theory.regime import Regime


def convergence_point(w_true: ArrayLike, w0: ArrayLike, lam_hat: float) -> np.ndarray:
    """W^[λ̂] = λ̂W* + (1−λ̂)W⁰, for weights (…, d, K) whose neurons are in the same order."""
    return lam_hat * np.asarray(w_true) + (1 - lam_hat) * np.asarray(w0)


def few_labels_rate(r: Regime) -> float:
    """Theorem 1's contraction in one iteration, (1 + Θ(μ(1−λ̂)/√M))·λ̂ (eq. 10)."""
    return _inflation(r) * r.lam_hat


def few_labels_distance(r: Regime, iterations: int) -> float:
    """Theorem 1's bound on ‖W^L − W^[λ̂]‖ after L iterations (eq. 10)."""
    return _power(few_labels_rate(r), iterations) * r.lam_hat + _inflation(r) * (1 - r.lam_hat)


def few_labels_error(r: Regime) -> float:
    """Theorem 1's bound on ‖W^L − W*‖ for large L (eq. 11)."""
    return _inflation(r) * 2 * (1 - r.lam_hat)


def recovery_rate(r: Regime) -> float:
    """Theorem 2's contraction in one iteration, the bracket of eq. 15."""
    sampling = r.c * (r.lam_hat / math.sqrt(r.N) + _unlabeled_noise(r))
    return (1 + sampling) * r.amplification * (1 - r.lam_hat)


def recovery_error(r: Regime, iterations: int) -> float:
    """Theorem 2's bound on ‖W^L − W*‖ after L iterations (eq. 15)."""
    return _power(recovery_rate(r), iterations)


def general_step(r: Regime, distance: float, choice: tuple[float, float] | None = None) -> float:
    """Theorem 3's bound on ‖W − W^[p]‖ one iteration after it was `distance` (eq. 57), at (p, ε̃)."""
    p, epsilon = choice or general_choice(r)
    check_choice(p, epsilon)
    return (1 - p + r.amplification * abs(r.lam_hat - p) + epsilon * distance) / (1 - epsilon)


def general_limit(r: Regime, choice: tuple[float, float] | None = None) -> float:
    """The fixed point of `general_step`."""
    p, epsilon = choice or general_choice(r)
    return general_step(r, 0, (p, epsilon)) * (1 - epsilon) / (1 - 2 * epsilon)


def _unlabeled_noise(r: Regime) -> float:
    """(1−λ̂)/√M, which is 0 when the unlabeled term has no weight."""
    if r.M == 0:
        return 0.0 if r.lam_hat == 1 else math.inf
    return (1 - r.lam_hat) / math.sqrt(r.M)


def _inflation(r: Regime) -> float:
    return 1 + r.theta * r.mu * _unlabeled_noise(r)


def _power(rate: float, iterations: int) -> float:
    if iterations < 0:
        raise ValueError(f"iterations = {iterations} should be at least 0.")
    try:
        return rate**iterations
    except OverflowError:
        return math.inf
