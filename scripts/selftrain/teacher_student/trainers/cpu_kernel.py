"""One whole run of Algorithm 1 on one CPU thread. `cpu_tiles` describes the layout of the arrays."""

from typing import NamedTuple

import numpy as np
from numba import njit

from selftrain.status import Status
from selftrain.teacher_student.trainers.cpu_tiles import (
    TALLEST,
    WIDTHS,
    backward_tile,
    differentiate,
    forward_tile,
    pseudo_label,
)
from selftrain.teacher_student.trainers.cpu_vectors import LANES

GROWTH_LIMIT = 1e4  # a run has diverged once ‖W‖ exceeds this many times ‖W⁰‖
CHUNK = 256 // LANES  # vectors of rows in hand at once: few enough that their z stays in the first cache

# The kernel allocates nothing, so it needs no reference counts.
FLAGS = {"_nrt": False, "error_model": "numpy", "boundscheck": False, "no_cfunc_wrapper": True}
helper = njit(**FLAGS, no_cpython_wrapper=True, forceinline=True)


class Settings(NamedTuple):
    """One run's scalars."""

    N: int
    M: int
    unlabeled_scale: float
    lam: float
    eta: float
    beta: float
    steps: int
    subsets: int  # `steps` for disjoint batches and 1 for full ones
    max_iterations: int
    tol: float
    sigmoid: bool
    binary: bool
    relabel: bool


class Workspace(NamedTuple):
    """One thread's memory, reused from run to run."""

    x: np.ndarray  # (vectors, ≥ d, LANES): subset after subset, each with its unlabeled rows first
    y: np.ndarray  # (vectors, LANES): labels and pseudo-labels
    share: np.ndarray  # (vectors, LANES): a row's weight in the risk, λ/nₜ or (1 − λ)/mₜ
    z: np.ndarray  # (CHUNK, K, LANES)
    v: np.ndarray  # (K,): the signs over K
    w: np.ndarray  # (d·K,) in panels, like the four below
    teacher: np.ndarray  # W as the iteration began
    gradient: np.ndarray
    velocity: np.ndarray
    step: np.ndarray  # η·vⱼ
    place: np.ndarray  # (d·K,) integers: where each weight of a (d, K) matrix lies in the panels


def workspace(d: int, K: int, rows: int, subsets: int) -> Workspace:
    """Memory for any run with at most `rows` = N + M."""
    vectors = subsets * ((rows // subsets + 2) // LANES + 1)
    # An odd stride spreads a feature's vectors over the cache; a power of two would put them in one set.
    shapes = [(vectors, d | 1, LANES), (vectors, LANES), (vectors, LANES), (CHUNK, K, LANES), (K,)]
    height = panel_height.py_func(K)
    place = np.empty((d, K), np.int64)
    for neuron in range(0, K, height):
        panel = place[:, neuron : neuron + height]
        panel[:] = neuron * d + np.arange(panel.size).reshape(panel.shape)
    return Workspace._make([*map(_aligned, shapes + [(d * K,)] * 5), place.ravel()])


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Float32 zeros on cache lines of their own: no vector straddles two, and no two threads share one."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 32, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)


@helper
def panel_height(K: int) -> int:
    """Neurons in each panel but the last: the fewest panels, as even as possible."""
    panels = (K + TALLEST - 1) // TALLEST
    return (K + panels - 1) // panels


@helper
def _pieces(total: int, size: int) -> int:
    """⌈total / size⌉."""
    return (total + size - 1) // size


@helper
def _pack(
    x: np.ndarray, y: np.ndarray, x_unlabeled: np.ndarray, run: Settings, space: Workspace, stride: int
) -> None:
    """Transpose each subset's rows into vectors, and pad its last vector with rows that weigh nothing."""
    for t in range(run.subsets):
        n, m = _pieces(run.N - t, run.subsets), _pieces(run.M - t, run.subsets)
        for slot in range(stride * LANES):
            at, lane = t * stride + slot // LANES, slot % LANES
            if slot < m:
                source, row, scale = x_unlabeled, t + slot * run.subsets, run.unlabeled_scale
                label, share = 0.0, (1 - run.lam) / m
            elif slot < m + n:
                source, row, scale = x, t + (slot - m) * run.subsets, 1.0
                label, share = y[row], run.lam / n
            else:
                source, row, scale, label, share = x, 0, 0.0, 0.0, 0.0
            space.y[at, lane], space.share[at, lane] = label, share
            for i in range(x.shape[1]):
                space.x[at, i, lane] = source[row, i] * np.float32(scale)


@njit(**FLAGS, no_cpython_wrapper=True)
def _forward(x: np.ndarray, w: np.ndarray, z: np.ndarray, d: int, height: int) -> None:
    """z = x·W."""
    K, width = z.shape[1], WIDTHS[height]
    at = 0
    while at < len(x):
        neuron = 0
        while neuron < K:
            forward_tile(x, w, z, d, at, neuron, min(height, K - neuron), min(width, len(x) - at))
            neuron += height
        at += width


@njit(**FLAGS, no_cpython_wrapper=True)
def _backward(x: np.ndarray, gradient: np.ndarray, z: np.ndarray, d: int, height: int) -> None:
    """gradient += xᵀ·z."""
    K, width = z.shape[1], WIDTHS[height]
    feature = 0
    while feature < d:
        neuron = 0
        while neuron < K:
            backward_tile(
                x, gradient, z, d, feature, neuron, min(height, K - neuron), min(width, d - feature)
            )
            neuron += height
        feature += width


@helper
def _add_gradient(run: Settings, space: Workspace, d: int, stride: int, t: int, fresh: bool) -> None:
    """Add ∇fₜ, but for the factors vⱼ. If `fresh`, label the subset's rows first, while they are in cache."""
    subset, height = t % run.subsets, panel_height(len(space.v))
    n, m = _pieces(run.N - subset, run.subsets), _pieces(run.M - subset, run.subsets)
    z, base, end = space.z, subset * stride, _pieces(m + n, LANES)
    # At the first step the student is its own teacher, so unlabeled rows have no residual. Their labels
    # are then needed only if a later step or iteration reads them.
    start = m // LANES if fresh and t == 0 and run.relabel and run.subsets == run.steps else 0
    while start < end:
        stop = min(start + CHUNK, end)
        x, y = space.x[base + start : base + stop], space.y[base + start : base + stop]
        share = space.share[base + start : base + stop]
        if fresh and start * LANES < m:
            unlabeled = min(stop, _pieces(m, LANES)) - start
            _forward(x[:unlabeled], space.teacher, z, d, height)
            for at in range(unlabeled):
                pseudo_label(z, space.v, y, at, m - (start + at) * LANES, run.sigmoid)
        if not (fresh and t == 0 and stop * LANES <= m):
            _forward(x, space.w, z, d, height)
            for at in range(len(x)):
                differentiate(z, space.v, y, share, at, run.sigmoid, run.binary)
            _backward(x, space.gradient, z, d, height)
        start = stop


@helper
def _descend(space: Workspace, beta: np.float32) -> None:
    """W ← W − η∇f + β(W − W_previous), leaving the gradient at zero for the next step."""
    w, velocity, gradient, step = space.w, space.velocity, space.gradient, space.step
    for i in range(len(w)):
        velocity[i] = beta * velocity[i] - step[i] * gradient[i]
        w[i] += velocity[i]
        gradient[i] = 0


@njit(**FLAGS, no_cpython_wrapper=True, fastmath={"reassoc"})
def _norms(w: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """‖w‖ and ‖w − other‖, in float64 so that their squares cannot overflow."""
    size = distance = 0.0
    for i in range(len(w)):
        value, difference = np.float64(w[i]), np.float64(w[i] - other[i])
        size += value * value
        distance += difference * difference
    return np.sqrt(size), np.sqrt(distance)


@njit(**FLAGS, nogil=True)
def train_one(
    x: np.ndarray,
    y: np.ndarray,
    x_unlabeled: np.ndarray,
    w0: np.ndarray,
    signs: np.ndarray,
    checkpoints: np.ndarray,
    kept: np.ndarray,
    run: Settings,
    space: Workspace,
) -> tuple[int, int, float]:
    """Return the iterations, status and rate. `kept`, (checkpoints + 1, d·K), gets the final W last."""
    d, K = x.shape[1], len(signs)
    w, teacher, place = space.w, space.teacher, space.place
    stride = _pieces(_pieces(run.N, run.subsets) + _pieces(run.M, run.subsets), LANES)
    _pack(x, y, x_unlabeled, run, space, stride)
    for j in range(K):
        space.v[j] = signs[j] / K
    for i in range(d * K):
        w[place[i]], space.step[place[i]] = w0[i], run.eta * signs[i % K] / K

    size = _norms(w, w)[0]
    limit = GROWTH_LIMIT * size
    status, iteration, saved = Status.HIT_MAX_ITERATIONS.value, 0, 0
    first = last = 0.0
    while True:
        stopped = status != Status.HIT_MAX_ITERATIONS.value or iteration >= run.max_iterations
        while saved < len(kept) and (
            stopped or (saved < len(checkpoints) and checkpoints[saved] <= iteration)
        ):
            for i in range(d * K):
                kept[saved, i] = np.nan if status == Status.DIVERGED.value else w[place[i]]
            saved += 1
        if stopped:
            break

        for i in range(d * K):
            teacher[i], space.velocity[i] = w[i], 0
        for t in range(run.steps):
            _add_gradient(run, space, d, stride, t, (run.relabel or iteration == 0) and t < run.subsets)
            _descend(space, np.float32(run.beta))
        iteration += 1

        size_before = size
        size, distance = _norms(w, teacher)
        last = distance / size_before
        first = last if iteration == 1 else first
        if not size <= limit:
            status = Status.DIVERGED.value
        elif last <= run.tol:
            status = Status.CONVERGED.value

    if iteration <= 1 or status == Status.DIVERGED.value:
        return iteration, status, np.nan
    return iteration, status, (last / first) ** (1 / (iteration - 1))
