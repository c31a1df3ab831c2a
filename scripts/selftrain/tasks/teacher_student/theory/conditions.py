"""The hypotheses of Zhang et al.'s Theorems 1–3, as inequalities."""

import math
from dataclasses import dataclass
from typing import Literal

from selftrain.tasks.teacher_student.theory.regime import Regime


@dataclass(frozen=True)
class Condition:
    """`have relation needed`. `have` is None where it is not known."""

    equation: int
    name: str
    have: float | None
    relation: Literal["<=", ">=", ">"]
    needed: float

    @property
    def met(self) -> bool | None:
        if self.have is None:
            return None
        if self.relation == ">":
            return self.have > self.needed
        # The best p and ε̃ lie on the edge of an inequality, where rounding must not decide.
        if math.isclose(self.have, self.needed, rel_tol=1e-12):
            return True
        return self.have < self.needed if self.relation == "<=" else self.have > self.needed


def few_labels_conditions(r: Regime, p: float | None = None) -> list[Condition]:
    """Theorem 1 (eqs 6–9), at p in (1/2, 1]. The default is `few_labels_choice`."""
    p = few_labels_choice(r) if p is None else p
    if not 1 / 2 < p <= 1:
        raise ValueError(f"p = {p} should be in (1/2, 1].")
    width = (2 * p - 1) / r.amplification
    lowest = max(1 / r.K, p - width)
    return [
        Condition(6, "start close to W*", r.init_radius, "<=", _radius(r) / p),
        Condition(7, "enough labels N", r.N, ">=", lowest**2 * r.n_star),
        Condition(7, "N at most N*", r.N, "<=", r.n_star),
        Condition(8, "λ̂ above 1/2", r.lam_hat, ">", 1 / 2),
        Condition(8, "λ̂ large enough", r.lam_hat, ">=", lowest),
        Condition(8, "λ̂ small enough", r.lam_hat, "<=", min(math.sqrt(r.N / r.n_star), p + width)),
        Condition(9, "enough unlabeled M", r.M, ">=", _unlabeled(r) / (2 * p - 1) ** 2),
    ]


def recovery_conditions(r: Regime) -> list[Condition]:
    """Theorem 2 (eqs 12–14)."""
    lowest = 1 - 1 / r.amplification
    return [
        Condition(12, "enough labels N", r.N, ">=", lowest**2 * r.n_star),
        Condition(12, "N at most N*", r.N, "<=", r.n_star),
        Condition(13, "λ̂ large enough", r.lam_hat, ">=", lowest),
        Condition(13, "λ̂ small enough", r.lam_hat, "<=", math.sqrt(r.N / r.n_star)),
        Condition(14, "start close to W*", r.init_radius, "<=", _radius(r)),
        Condition(14, "enough unlabeled M", r.M, ">=", _unlabeled(r)),
    ]


def general_conditions(r: Regime, choice: tuple[float, float] | None = None) -> list[Condition]:
    """Theorem 3 (eqs 53–56), at `choice` = (p, ε̃). The default is `general_choice`."""
    p, epsilon = choice or general_choice(r)
    check_choice(p, epsilon)
    margin = 2 * (1 - epsilon) * p - r.amplification * abs(p - r.lam_hat)
    share = ((1 - r.lam_hat) / epsilon) ** 2
    return [
        # The statement has no condition on W⁰, but its proof needs one through Lemma 1.
        Condition(6, "start close to W*", r.init_radius, "<=", _radius(r) / p),
        Condition(53, "2(1−ε̃)p − μ√K|p−λ̂|", margin, ">=", 1),
        # Printed as an equality. More labels only shrink the error terms of the proof.
        Condition(54, "enough labels N", r.N, ">=", r.lam_hat**2 * r.n_star),
        Condition(56, "enough unlabeled M", r.M, ">=", r.theta * share * r.n_star if share else 0),
    ]


def few_labels_choice(r: Regime) -> float:
    """A p that meets Theorem 1's conditions, if any p does.

    Eq. 9 eases as p grows, so this is the largest p that eqs 6 and 8 allow, or failing that eq. 8 alone.
    """
    s = r.amplification
    least = (s * r.lam_hat + 1) / (s + 2)
    most = min(1.0, (s * r.lam_hat - 1) / (s - 2))
    if most <= 1 / 2:
        return 1.0
    p = min(most, _largest_p(r))
    return p if p >= least and p > 1 / 2 else most


def general_choice(r: Regime) -> tuple[float, float]:
    """A (p, ε̃) that meets Theorem 3's conditions, if any does.

    Eq. 56 eases as ε̃ grows, and eq. 53 allows the largest ε̃ at the p nearest to λ̂.
    """
    for p in (min(r.lam_hat, _largest_p(r)), r.lam_hat):
        if p <= 1 / 2:
            continue
        epsilon = 1 - (1 + r.amplification * abs(p - r.lam_hat)) / (2 * p)
        if epsilon > 0:
            # ε̃ reaches the excluded 1/2 only at λ̂ = 1, where any ε̃ will do.
            return p, epsilon if epsilon < 1 / 2 else 1 / 4
    return r.lam_hat, 1 / 4


def check_choice(p: float, epsilon: float) -> None:
    if not 0 < p <= 1:
        raise ValueError(f"p = {p} should be in (0, 1].")
    if not 0 < epsilon < 1 / 2:
        raise ValueError(f"epsilon = {epsilon} should be in (0, 1/2).")


def _radius(r: Regime) -> float:
    return 1 / (r.c * r.mu**2 * r.K**1.5)


def _largest_p(r: Regime) -> float:
    return _radius(r) / r.init_radius if r.init_radius else math.inf


def _unlabeled(r: Regime) -> float:
    return r.c * r.mu**2 * (1 - r.lam_hat) ** 2 * r.K**3 * r.d * r.log_q
