"""Curriculum labeling: each round trains anew on a larger share of the pool, the surest rows first."""

from collections.abc import Callable
from typing import Any

import numpy as np


def curriculum(
    x: np.ndarray, y: np.ndarray, pool: np.ndarray, teacher: Any, fit: Callable[..., Any], rounds: int = 5
) -> Any:
    model = teacher
    for number in range(1, rounds + 1):
        probabilities = model.predict_proba(pool)
        surest = np.argsort(-probabilities.max(axis=1), kind="stable")[: len(pool) * number // rounds]
        model = fit(np.concatenate([x, pool[surest]]), np.append(y, probabilities[surest].argmax(axis=1)))
    return model
