"""How well conditioned a teacher is (Zhang et al., Appendix C)."""

import numpy as np
from numpy.typing import ArrayLike


def kappa(w_true: ArrayLike) -> np.ndarray:
    """κ = σ₁/σ_K, from weights (…, d, K) to (…)."""
    return _ratios(w_true).max(axis=-1)


def gamma(w_true: ArrayLike) -> np.ndarray:
    """γ = Πᵢ σᵢ/σ_K, from weights (…, d, K) to (…). Infinite where it exceeds float64."""
    with np.errstate(over="ignore"):
        return _ratios(w_true).prod(axis=-1)


def _ratios(w_true: ArrayLike) -> np.ndarray:
    weights = np.asarray(w_true, dtype=np.float64)
    if weights.ndim < 2 or not 1 <= weights.shape[-1] <= weights.shape[-2]:
        raise ValueError(f"w_true has shape {weights.shape}, but should be (…, d, K) with 1 ≤ K ≤ d.")
    if not np.isfinite(weights).all():
        raise ValueError("w_true should be finite.")
    sigma = np.linalg.svd(weights, compute_uv=False)
    if np.any(sigma[..., -1] <= sigma[..., 0] * weights.shape[-2] * np.finfo(np.float64).eps):
        raise ValueError("w_true has linearly dependent columns, so σ_K = 0 and κ and γ are undefined.")
    return sigma / sigma[..., -1:]
