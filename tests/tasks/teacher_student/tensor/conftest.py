from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from selftrain.core.streams import normal, stream_key, uniform


def _draw(trials, d, K, N, *, delta=1.0, activation="relu", signed=False, binary=False):
    def each(draw, purpose, shape):
        return np.stack([draw(stream_key(0, trial, purpose), shape) for trial in range(trials)])

    w = 5 * each(uniform, "teacher", (d, K)) - 2.5
    signs = np.sign(each(normal, "signs", K)) if signed else np.ones((trials, K))
    x = delta * each(normal, "rows", (N, d))
    hidden = np.maximum(x @ w, 0) if activation == "relu" else expit(x @ w)
    y = (hidden * signs[:, None]).mean(2)
    if binary:
        y = (each(uniform, "labels", N) < y).astype(float)
    return SimpleNamespace(x=x, y=y, w=w, signs=signs)


@pytest.fixture
def draw():
    """Draws teachers w and signs, with their rows x and labels y."""
    return _draw
