"""The numbers that Zhang et al.'s theorems read."""

import math
from dataclasses import dataclass
from functools import cached_property

from selftrain.tasks.teacher_student.theory.curvature import mu
from selftrain.tasks.teacher_student.theory.weights import effective_weight


def n_star(*, d: int, K: int, kappa: float, gamma: float, mu: float, log_q: float = 1.0) -> float:
    """N* = κ²γK³μ²·d·log q, the order of the labels that supervised learning needs (eq. 54)."""
    return kappa**2 * gamma * K**3 * mu**2 * d * log_q


@dataclass(frozen=True, kw_only=True)
class Regime:
    """One setting. The paper leaves `c`, `theta` and `log_q` unstated, so results are orders of growth."""

    d: int
    K: int
    N: int
    M: int
    lam: float
    kappa: float
    gamma: float
    delta: float = 1.0
    delta_tilde: float = 1.0
    init_radius: float | None = None  # ‖W⁰ − W*‖_F/‖W*‖_F, if known
    c: float = 1.0  # c(κ)
    theta: float = 1.0  # the factor in Θ(·) and ≳
    log_q: float = 1.0

    def __post_init__(self) -> None:
        least = {"d": 1, "K": 1, "N": 1, "M": 0, "kappa": 1, "gamma": 1, "init_radius": 0}
        for name, bound in least.items():
            value = getattr(self, name)
            if value is not None and not value >= bound:
                raise ValueError(f"{name} = {value} should be at least {bound}.")
        if not 0 < self.lam <= 1:
            raise ValueError(f"lam = {self.lam} should be in (0, 1].")
        for name in ("delta", "delta_tilde", "c", "theta", "log_q"):
            value = getattr(self, name)
            if not 0 < value < math.inf:
                raise ValueError(f"{name} = {value} should be positive and finite.")

    @cached_property
    def mu(self) -> float:
        return mu(self.lam, self.delta, self.delta_tilde)

    @property
    def lam_hat(self) -> float:
        return effective_weight(self.lam, self.delta, self.delta_tilde)

    @property
    def n_star(self) -> float:
        return n_star(d=self.d, K=self.K, kappa=self.kappa, gamma=self.gamma, mu=self.mu, log_q=self.log_q)

    @property
    def amplification(self) -> float:
        """μ√K, which multiplies any mismatch between λ̂ and p. It is at least 11."""
        return self.mu * math.sqrt(self.K)
