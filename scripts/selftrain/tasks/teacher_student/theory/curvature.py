"""The curvature of the ReLU population risk, and the step size that follows from it (Zhang et al.)."""

import math

LARGEST_SCALE = math.sqrt(2 - 2 / math.pi)  # ρ(δ) > 0 only for δ below this


def rho(delta: float) -> float:
    """ρ(δ) of eq. 73 for ReLU. It is negative above `LARGEST_SCALE`, and is returned as it is."""
    if not 0 < delta < math.inf:
        raise ValueError(f"delta = {delta} should be positive and finite.")
    # ReLU's slope is 0 or 1, so J_r = H_r and σ_K drops out.
    H0 = 1 / 2
    H1 = delta / math.sqrt(2 * math.pi)
    H2 = delta**2 / 2
    return min(H0 - H0**2 - H1**2, H2 - H1**2 - H2**2, H0 * H2 - H1**2)


def mu(lam: float, delta: float, delta_tilde: float) -> float:
    """μ = (λδ² + (1−λ)δ̃²)/(λρ(δ) + (1−λ)ρ(δ̃)), eq. 55. A ValueError where a weighted ρ is not positive."""
    variance, floor = _mixed(lam, delta, delta_tilde)
    return variance / floor


def hessian_bounds(
    *, K: int, kappa: float, gamma: float, lam: float, delta: float, delta_tilde: float
) -> tuple[float, float]:
    """(γ_min, γ_max), between which the Hessian's eigenvalues lie near W* (eqs 44–45)."""
    variance, floor = _mixed(lam, delta, delta_tilde)
    return floor / (12 * kappa**2 * gamma * K**2), 7 * variance / K


def proof_step(lowest: float, highest: float) -> float:
    """η = 1/(√γ_max + √γ_min)², chosen before eq. 46. The arguments are `hessian_bounds`."""
    return 1 / (math.sqrt(highest) + math.sqrt(lowest)) ** 2


def proof_momentum(lowest: float, highest: float) -> float:
    """β = (1 − √(ηγ_min))², the best momentum for `proof_step` (eqs 42–43). A step contracts by √β."""
    return (1 - math.sqrt(proof_step(lowest, highest) * lowest)) ** 2


def _mixed(lam: float, delta: float, delta_tilde: float) -> tuple[float, float]:
    """The λ-weighted means of δ² and of ρ(δ)."""
    if not 0 < lam <= 1:
        raise ValueError(f"lam = {lam} should be in (0, 1].")
    for name, weight, scale in (("delta", lam, delta), ("delta_tilde", 1 - lam, delta_tilde)):
        if not 0 < scale < math.inf:
            raise ValueError(f"{name} = {scale} should be positive and finite.")
        if weight and rho(scale) <= 0:
            raise ValueError(
                f"{name} = {scale:g} gives ρ = {rho(scale):.3g} ≤ 0, so μ is undefined. "
                f"ρ is positive only below {LARGEST_SCALE:.3f}."
            )
    return lam * delta**2 + (1 - lam) * delta_tilde**2, lam * rho(delta) + (1 - lam) * rho(delta_tilde)
