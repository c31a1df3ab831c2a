"""`two_gaussians`: fresh rows in every trial, and an exact risk for linear models."""

import numpy as np
from scipy.special import ndtr, ndtri

from selftrain.core.streams import normal
from selftrain.semi_supervised.sizes import GAUSSIAN_INPUTS, GAUSSIAN_MEAN


def draw(key: np.ndarray, count: int, *, alternate: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Rows (count, d) and their classes, which `alternate` or are a fair coin's."""
    z = normal(key, (count, GAUSSIAN_INPUTS + 1))
    y = (np.arange(count) % 2 if alternate else z[:, -1] > 0).astype(np.int32)
    z[:, 0] += GAUSSIAN_MEAN * (2 * y - 1)
    return z[:, :-1].astype(np.float32), y


def exact_recall(weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Each class's recall under the logits x·weights + bias, with weights (d, 2)."""
    w = weights[:, 1].astype(float) - weights[:, 0]
    b = float(bias[1]) - float(bias[0])
    if not w.any() or np.isinf(b):
        return np.array([b <= 0, b > 0], float)
    return ndtr((GAUSSIAN_MEAN * w[0] + np.array([-b, b])) / np.linalg.norm(w))


def weights_with_risk(risk: float) -> np.ndarray:
    """Weights (d, 2) whose boundary is turned away from the best one until it errs with this probability."""
    cosine = -ndtri(risk) / GAUSSIAN_MEAN
    weights = np.zeros((GAUSSIAN_INPUTS, 2), np.float32)
    weights[:2, 1] = cosine, np.sqrt(1 - cosine**2)
    return weights
