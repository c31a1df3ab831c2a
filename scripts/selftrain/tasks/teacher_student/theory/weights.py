"""The weight λ of the labeled term."""

import math


def paper_weight(N: int, K: int, d: int) -> float:
    """λ = √(N/(2Kd)), the choice in Zhang et al.'s experiments, capped at 1."""
    return min(1.0, math.sqrt(N / (2 * K * d)))


def effective_weight(lam: float, delta: float, delta_tilde: float) -> float:
    """The labeled term's share of the curvature, λ̂ (Zhang et al., eq. 54)."""
    labeled = lam * delta**2
    return labeled / (labeled + (1 - lam) * delta_tilde**2)
