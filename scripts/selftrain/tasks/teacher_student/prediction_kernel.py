"""Compares many students with their teacher on one set of points, a block of points at a time."""

import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit, types

from selftrain.tasks.teacher_student import compiled

BLOCK = 256  # points, so that their coordinates and outputs stay in the first cache

SATURATION = np.float32(10)  # beyond which tanh is 1 in float32
SERIES = np.array([1 / math.factorial(power) for power in range(6, 0, -1)], np.float32)  # of (eᵘ − 1)/u
HALVINGS = 4

_FLAGS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


def compared(
    points: np.ndarray,
    teacher: np.ndarray,
    true_signs: np.ndarray,
    students: np.ndarray,
    signs: np.ndarray,
    is_sigmoid: bool,
) -> np.ndarray:
    """(2, students): the means of (g − g*)², and of |2g* − 1| where g and g* lie on two sides of ½.

    `points` is (dimensions, a multiple of `BLOCK`), `teacher` (≤ dimensions, K), and `students`
    (students, ≤ dimensions, width). The arithmetic is float32, and no student's depends on the others.
    """
    blocks = points.reshape(len(points), -1, BLOCK).swapaxes(0, 1)
    scale = 0.5 if is_sigmoid else 1.0  # σ(z) − ½ = tanh(z/2)/2, which is exact near zero
    arrays = (
        blocks,
        scale * teacher.T,
        scale * true_signs / len(true_signs),
        scale * students.mT,
        scale * signs / signs.shape[1],
    )
    sums = np.zeros((2, len(students)))
    space = np.empty((3, BLOCK), np.float32)
    kernel()(*(np.ascontiguousarray(array, np.float32) for array in arrays), is_sigmoid, space, sums)
    return sums / points.shape[1]


@cache
def kernel() -> Callable[..., None]:
    vector, matrix, cube = (types.Array(types.float32, axes, "C") for axes in (1, 2, 3))
    signature = cube, matrix, vector, cube, matrix, types.boolean, matrix, types.float64[:, ::1]
    return compiled.entry_point(
        _add_errors, signature, compiled.entry_name("predictions", [sys.modules[__name__]])
    )


@njit(**_FLAGS, fastmath={"contract"}, forceinline=True)
def _tanh(x: np.float32) -> np.float32:
    """To rounding near 0, and near ±1, where only the last digits tell the sign of opposed neurons."""
    one, two = np.float32(1), np.float32(2)
    size = abs(x)
    u = (SATURATION if size > SATURATION else size) * np.float32(2 / 2**HALVINGS)
    series = SERIES[0]
    for i in range(1, len(SERIES)):
        series = series * u + SERIES[i]
    rise = series * u  # eᵘ − 1, and after the loop e^(2|x|) − 1
    for _ in range(HALVINGS):
        rise *= rise + two
    share = one / (rise + two)
    return np.copysign(rise * share if size < one else one - two * share, x)


@njit(**_FLAGS, fastmath={"contract"})
def _outputs(
    x: np.ndarray, w: np.ndarray, v: np.ndarray, is_sigmoid: bool, z: np.ndarray, g: np.ndarray
) -> None:
    """g = Σⱼ vⱼφ(wⱼ·x) on a block of points, where φ is tanh or the ReLU."""
    zero = np.float32(0)
    for point in range(BLOCK):
        g[point] = zero
    for j in range(len(v)):
        for point in range(BLOCK):
            z[point] = zero
        for i in range(w.shape[1]):
            weight = w[j, i]
            if weight != 0:  # as are half of a triangular basis
                for point in range(BLOCK):
                    z[point] += weight * x[i, point]
        top = v[j]
        if is_sigmoid:
            for point in range(BLOCK):
                g[point] += top * _tanh(z[point])
        else:
            for point in range(BLOCK):
                g[point] += top * (z[point] if z[point] > zero else zero)


@njit(**_FLAGS, fastmath={"contract", "reassoc"}, nogil=True)
def _add_errors(
    blocks: np.ndarray,
    teacher: np.ndarray,
    true_top: np.ndarray,
    students: np.ndarray,
    tops: np.ndarray,
    is_sigmoid: bool,
    space: np.ndarray,
    sums: np.ndarray,
) -> None:
    z, truth, g = space[0], space[1], space[2]
    zero = np.float32(0)
    for block in range(len(blocks)):
        _outputs(blocks[block], teacher, true_top, is_sigmoid, z, truth)
        for student in range(len(students)):
            _outputs(blocks[block], students[student], tops[student], is_sigmoid, z, g)
            squared = 0.0  # in float64, where it cannot overflow
            margins = zero
            for point in range(BLOCK):
                gap = np.float64(g[point] - truth[point])
                squared += gap * gap
                margins += abs(truth[point]) if (g[point] > zero) != (truth[point] > zero) else zero
            sums[0, student] += squared
            sums[1, student] += 2 * margins
