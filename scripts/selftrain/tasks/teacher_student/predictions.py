"""How far a student's predictions are from its teacher's, on rows distributed as the labeled ones are."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import ndtri

from selftrain.core.streams import uniform
from selftrain.tasks.teacher_student.inputs import Inputs
from selftrain.tasks.teacher_student.metrics import generalization_error

POINTS = 2**13  # quasi-random, for built-in inputs
FRESH_ROWS = 2**15  # from a user's sampler
_BITS = 30


def prediction_errors(trials: list[Inputs], w: np.ndarray, signs: np.ndarray) -> dict[str, np.ndarray]:
    """`generalization_error`, and with binary labels `excess_risk`: (cells, trials), NaN where diverged.

    `w` is (cells, trials, d, width), and `signs` (cells, trials, width).
    """
    settings, kind = trials[0].settings, trials[0].kind
    gaussian = kind not in ("mixture", "own")
    binary = settings["labels"] == "binary"
    squared, excess = np.full((2, *w.shape[:2]), np.nan)
    for place, inputs in enumerate(trials) if binary or not gaussian else ():
        cells = np.flatnonzero(np.isfinite(w[:, place]).all(axis=(1, 2)))
        outputs = _outputs(inputs, w[cells, place], signs[cells, place])
        truth = next(outputs)
        side = truth > 0
        margin = 2 * np.abs(truth)
        for cell, g in zip(cells, outputs, strict=True):
            if not gaussian:
                gap = (g - truth).astype(np.float64)
                squared[cell, place] = gap @ gap / len(g)
            if binary:
                excess[cell, place] = margin @ (side != (g > 0)) / len(g)
    if gaussian:
        squared = _closed_form(trials, w, signs)
    return {"generalization_error": squared} | ({"excess_risk": excess} if binary else {})


def _closed_form(trials: list[Inputs], w: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Gaussian rows are a linear map of isotropic ones, and the map can be moved into the weights."""
    settings = trials[0].settings
    teachers = np.stack([inputs.teacher for inputs in trials])
    if trials[0].kind != "isotropic":
        w = np.stack([inputs.loadings(w[:, place]) for place, inputs in enumerate(trials)], axis=1)
        teachers = np.stack([inputs.loadings(inputs.teacher) for inputs in trials])
    trial = np.tile(np.arange(len(trials)), len(w))
    return generalization_error(
        w.reshape(-1, *w.shape[2:]),
        teachers[trial],
        signs=signs.reshape(len(trial), -1),
        true_signs=np.stack([inputs.signs for inputs in trials])[trial],
        delta=settings["delta"],
        activation=settings["activation"],
    ).reshape(w.shape[:2])


def _outputs(inputs: Inputs, w: np.ndarray, signs: np.ndarray) -> Iterator[np.ndarray]:
    """g on one set of rows: the teacher's, and then each student's. For sigmoids it is g − ½."""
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
    rows = np.ascontiguousarray(inputs.settings["delta"] * rows, np.float32)
    relu = inputs.settings["activation"] == "relu"
    for weights, top in zip((teacher, *w), (inputs.signs, *signs), strict=True):
        # σ(z) − ½ = tanh(z/2)/2
        z = np.ascontiguousarray(weights.T / (1 if relu else 2), np.float32) @ rows[: len(weights)]
        yield top / len(z) @ np.maximum(z, 0, out=z) if relu else top / (2 * len(z)) @ np.tanh(z, out=z)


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
