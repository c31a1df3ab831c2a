"""The arithmetic of the analyses, on arrays (…, points, samples)."""

import numpy as np

EXPONENTS = np.arange(-1, 4, 0.01) + 0.005  # never 0, where M^−p is constant


def line(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Intercept, slope and R² of the least-squares line of y on x."""
    dx = x - x.mean()
    dy = y - y.mean(axis=-2, keepdims=True)
    slope = dx @ dy / (dx @ dx)
    spread = (dy**2).sum(axis=-2)
    return (
        y.mean(axis=-2) - slope * x.mean(),
        slope,
        slope**2 * (dx @ dx) / np.where(spread > 0, spread, np.nan),
    )


def exponent(M: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The p in [−1, 4] for which a + b·M^−p fits best. Curves (curves, points, samples) share p only."""
    shapes = (M / M.min())[:, None] ** -EXPONENTS
    shapes -= shapes.mean(axis=0)
    shapes /= np.linalg.norm(shapes, axis=0)
    explained = sum((curve.T @ shapes) ** 2 for curve in y - y.mean(axis=1, keepdims=True))
    return np.where(np.max(explained, axis=-1) > 1e-24, EXPONENTS[np.argmax(explained, axis=-1)], np.nan)


def crossing(N: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The N at which a share first reaches one half, by interpolation. NaN unless the sweep brackets it."""
    after = np.argmax(share >= 0.5, axis=-2, keepdims=True)
    before = np.maximum(after - 1, 0)
    low, high = (np.take_along_axis(share, at, axis=-2) for at in (before, after))
    rise = np.where(after > 0, high - low, np.nan)
    return (N[before] + (0.5 - low) / rise * (N[after] - N[before]))[..., 0, :]


def least(means: np.ndarray) -> np.ndarray:
    """The position of the least mean, where NaN is the worst."""
    return np.argmin(np.where(np.isnan(means), np.inf, means), axis=-2)
