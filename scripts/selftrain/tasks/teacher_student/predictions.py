"""How far a student's predictions are from its teacher's, on rows distributed as the labeled ones are."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from selftrain.core.streams import uniform
from selftrain.tasks.teacher_student.inputs import Inputs
from selftrain.tasks.teacher_student.metrics import generalization_error

POINTS = 2**13  # quasi-random, for built-in inputs
FRESH_ROWS = 2**15  # from a user's sampler
_BITS = 30


def prediction_errors(
    inputs: list[Inputs], trial: np.ndarray, w: np.ndarray, signs: np.ndarray
) -> dict[str, np.ndarray]:
    """`generalization_error`, and with binary labels `excess_risk`, for each run; NaN where it diverged.

    `trial` (runs,) are positions in `inputs`, `w` is (runs, d, width), and `signs` (runs, width).
    """
    is_gaussian = inputs[0].kind not in ("mixture", "own")
    is_binary = inputs[0].settings["labels"] == "binary"
    squared, excess = np.full((2, len(w)), np.nan)
    if is_binary or not is_gaussian:
        is_finite = np.isfinite(w).all(axis=(1, 2))
        for position in np.unique(trial[is_finite]):
            runs = np.flatnonzero(is_finite & (trial == position))
            squared[runs], excess[runs] = _on_points(inputs[position], w[runs], signs[runs])
    if is_gaussian:
        squared = _closed_form(inputs, trial, w, signs)
    return {"generalization_error": squared} | ({"excess_risk": excess} if is_binary else {})


def _closed_form(inputs: list[Inputs], trial: np.ndarray, w: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Gaussian rows are a linear map of isotropic ones, and the map can be moved into the weights."""
    teachers = np.stack([each.teacher for each in inputs])
    if inputs[0].kind != "isotropic":
        teachers = np.stack([each.loadings(each.teacher) for each in inputs])
        loadings = np.empty((len(w), teachers.shape[1], w.shape[2]))
        for position, each in enumerate(inputs):
            loadings[trial == position] = each.loadings(w[trial == position])
        w = loadings
    return generalization_error(
        w,
        teachers[trial],
        signs=signs,
        true_signs=np.stack([each.signs for each in inputs])[trial],
        delta=inputs[0].settings["delta"],
        activation=inputs[0].settings["activation"],
    )


def _on_points(inputs: Inputs, w: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """(2, students): the mean of (g − g*)², and the excess risk, over one set of rows."""
    from selftrain.tasks.teacher_student.prediction_kernel import compared  # numba is slow to import

    if inputs.kind == "own":
        rows = inputs.draw("test", inputs.stream("test"), FRESH_ROWS).T
        teacher = inputs.teacher
    else:
        # Two networks see z only in the span of their neurons, so few dimensions need to be integrated over.
        K = len(inputs.signs)
        ours = inputs.loadings(w)
        teacher = inputs.loadings(inputs.teacher)
        both = np.concatenate([np.broadcast_to(teacher, (len(w), *teacher.shape)), ours], axis=2)
        w = _in_span(both)[..., K:]
        teacher = _in_span(teacher)
        rows = _points(inputs, w.shape[1])
    is_sigmoid = inputs.settings["activation"] == "sigmoid"
    return compared(inputs.settings["delta"] * rows, teacher, inputs.signs, w, signs, is_sigmoid)


def _in_span(loadings: np.ndarray) -> np.ndarray:
    """The same loadings with z in a basis of their columns. A later column changes no earlier one."""
    return np.concatenate([loadings[..., :1, :], np.linalg.qr(loadings[..., 1:, :], mode="r")], axis=-2)


def _points(inputs: Inputs, dimensions: int) -> np.ndarray:
    """(ξ, z) at Sobol's points, whose bits each trial flips at random, so that its estimate is unbiased."""
    flips = (uniform(inputs.stream("test"), (dimensions, 1)) * 2**_BITS).astype(np.int64)
    points = ndtri(((_sobol(dimensions) ^ flips) + 0.5) / 2**_BITS)
    if inputs.kind == "mixture":
        points[0] = np.sign(points[0])
    return points


@cache
def _sobol(dimensions: int) -> np.ndarray:
    from scipy.stats.qmc import Sobol

    return (Sobol(dimensions, scramble=False, bits=_BITS).random(POINTS).T * 2**_BITS).astype(np.int64)
