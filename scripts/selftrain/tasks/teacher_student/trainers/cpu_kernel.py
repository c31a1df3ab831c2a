"""One whole run of Algorithm 1 on one CPU thread. `cpu_tiles` describes the layout of the arrays."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from selftrain.core.status import Status
from selftrain.tasks.teacher_student.trainers.cpu_tiles import (
    TALLEST,
    apply_sigmoid,
    backward_panel,
    differentiate,
    forward_panel,
    pseudo_label,
    weigh_by_confidence,
)
from selftrain.tasks.teacher_student.trainers.cpu_vectors import LANES

CHUNK = 256 // LANES  # vectors of rows in hand at once: few enough that their z stays in the first cache

# The kernel allocates nothing, so it needs no reference counts.
FLAGS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INTERNAL: dict[str, Any] = FLAGS | {"no_cpython_wrapper": True}
helper = njit(**INTERNAL, forceinline=True)
routine = njit(**INTERNAL, forceinline=False)
# Numba compiles a function's callees again inside it. Pasting the source saves one such round.
inlined = njit(**FLAGS, inline="always")


class KernelSettings(NamedTuple):
    """One run's scalars."""

    N: int
    M: int
    unlabeled_scale: float
    lam: float
    eta: float
    beta: float
    weight_decay: float
    threshold: float
    growth_limit: float
    steps: int
    subsets: int  # `steps` for disjoint batches and 1 for full ones
    max_iterations: int
    tol: float
    sigmoid: bool
    binary: bool
    hard: bool
    relabel: bool


class Workspace(NamedTuple):
    """One thread's memory, reused from run to run."""

    x: np.ndarray  # (vectors, ≥ d, LANES): subset after subset, each with its unlabeled rows first
    y: np.ndarray  # (vectors, LANES): labels and pseudo-labels
    share: np.ndarray  # (vectors, LANES): a row's weight in the risk, λ/nₜ or (1 − λ)/mₜ
    z: np.ndarray  # (CHUNK, K′, LANES)
    g: np.ndarray  # (CHUNK, LANES)
    v: np.ndarray  # (K,): the signs over K
    w: np.ndarray  # (d, K′), like the four below
    teacher: np.ndarray  # W as the iteration began
    gradient: np.ndarray
    velocity: np.ndarray
    step: np.ndarray  # η·vⱼ, and 0 in the spare column


def workspace(d: int, K: int, rows: int, subsets: int) -> Workspace:
    """Memory for any run with at most `rows` = N + M."""
    vectors, even = subsets * ((rows // subsets + 2) // LANES + 1), K + K % 2
    # An odd stride spreads a feature's vectors over the cache; a power of two would put them in one set.
    data = [(vectors, d | 1, LANES), (vectors, LANES), (vectors, LANES)]
    shapes = [*data, (CHUNK, even, LANES), (CHUNK, LANES), (K,), *[(d, even)] * 5]
    return Workspace._make(map(_aligned, shapes))


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Float32 zeros on cache lines of their own: no vector straddles two, and no two threads share one."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 32, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)


@helper
def _pieces(total: int, size: int) -> int:
    """⌈total / size⌉."""
    return (total + size - 1) // size


@helper
def _pack(
    x: np.ndarray, y: np.ndarray, x_unlabeled: np.ndarray, run: KernelSettings, space: Workspace, stride: int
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


@routine
def _forward(
    x: np.ndarray, w: np.ndarray, v: np.ndarray, z: np.ndarray, g: np.ndarray, sigmoid: bool
) -> None:
    """z = x·W and g = g(W; x), in the fewest panels of neurons, as even as possible."""
    neuron = 0
    for panels_left in range(_pieces(len(v), TALLEST), 0, -1):
        height = _pieces(len(v) - neuron, panels_left)
        forward_panel(x, w, v, z, g, neuron, height)
        neuron += height
    if sigmoid:
        for at in range(len(x)):
            apply_sigmoid(z, v, g, at)


@routine
def _backward(x: np.ndarray, gradient: np.ndarray, z: np.ndarray) -> None:
    """gradient += xᵀ·z."""
    pair, pairs = 0, z.shape[1] // 2
    for panels_left in range(_pieces(pairs, TALLEST), 0, -1):
        height = _pieces(pairs - pair, panels_left)
        backward_panel(x, gradient, z, pair, height)
        pair += height


@inlined
def _add_gradient(run: KernelSettings, space: Workspace, stride: int, t: int, fresh: bool) -> None:
    """Add ∇fₜ, but for the factors vⱼ. If `fresh`, label the subset's rows first, while they are in cache."""
    subset = t % run.subsets
    n, m = _pieces(run.N - subset, run.subsets), _pieces(run.M - subset, run.subsets)
    z, g, v, base, end = space.z, space.g, space.v, subset * stride, _pieces(m + n, LANES)
    # At the first step the student is its own teacher, so soft labels have no residual. They are then
    # needed only if a later step or iteration reads them.
    exact = fresh and t == 0 and not run.hard
    start = m // LANES if exact and run.relabel and run.subsets == run.steps else 0
    while start < end:
        stop = min(start + CHUNK, end)
        x, y = space.x[base + start : base + stop], space.y[base + start : base + stop]
        share = space.share[base + start : base + stop]
        if fresh and start * LANES < m:
            unlabeled = min(stop, _pieces(m, LANES)) - start
            _forward(x[:unlabeled], space.teacher, v, z, g, run.sigmoid)
            for at in range(unlabeled):
                rows = m - (start + at) * LANES
                pseudo_label(g, y, at, rows, run.hard)
                if run.threshold > 0:
                    weight = np.float32((1 - run.lam) / m)
                    weigh_by_confidence(g, share, at, rows, np.float32(run.threshold), weight)
        if not (exact and stop * LANES <= m):
            _forward(x, space.w, v, z, g, run.sigmoid)
            for at in range(len(x)):
                differentiate(z, g, y, share, len(v), at, run.sigmoid, run.binary)
            _backward(x, space.gradient, z)
        start = stop


@helper
def _descend(space: Workspace, beta: np.float32, shrink: np.float32) -> None:
    """W ← W − η∇f − shrink·W + β(W − W_previous), leaving the gradient at zero for the next step."""
    w, velocity, gradient, step = space.w.flat, space.velocity.flat, space.gradient.flat, space.step.flat
    for i in range(space.w.size):
        move = beta * velocity[i] - step[i] * gradient[i] - shrink * w[i]
        w[i] += move
        velocity[i], gradient[i] = move, 0


@njit(**INTERNAL, fastmath={"reassoc"})
def _norms(w: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """‖w‖ and ‖w − other‖, in float64 so that their squares cannot overflow."""
    size = distance = 0.0
    for i in range(w.size):
        value, difference = np.float64(w.flat[i]), np.float64(w.flat[i] - other.flat[i])
        size += value * value
        distance += difference * difference
    return np.sqrt(size), np.sqrt(distance)


@helper
def _start(w0: np.ndarray, signs: np.ndarray, eta: float, space: Workspace) -> None:
    """Set W, v and the step sizes, and wipe what a diverged run may have left in the spare column."""
    d, K = w0.shape
    for i in range(d):
        space.w[i, -1] = 0
        for j in range(K):
            space.w[i, j], space.v[j], space.step[i, j] = w0[i, j], signs[j] / K, eta * signs[j] / K


@helper
def _keep(w: np.ndarray, target: np.ndarray, diverged: bool) -> None:
    for i in range(target.shape[0]):
        for j in range(target.shape[1]):
            target[i, j] = np.nan if diverged else w[i, j]


@njit(**FLAGS, nogil=True)
def train_one(
    x: np.ndarray,
    y: np.ndarray,
    x_unlabeled: np.ndarray,
    w0: np.ndarray,
    signs: np.ndarray,
    checkpoints: np.ndarray,
    kept: np.ndarray,
    run: KernelSettings,
    space: Workspace,
) -> tuple[int, int, float]:
    """Return the iterations, status and rate. `kept`, (checkpoints + 1, d, K), gets the final W last."""
    w, teacher = space.w, space.teacher
    stride = _pieces(_pieces(run.N, run.subsets) + _pieces(run.M, run.subsets), LANES)
    _pack(x, y, x_unlabeled, run, space, stride)
    _start(w0, signs, run.eta, space)

    size = _norms(w, w)[0]
    limit = run.growth_limit * size
    status, iteration, saved = Status.HIT_MAX_ITERATIONS.value, 0, 0
    first = last = 0.0
    while status == Status.HIT_MAX_ITERATIONS.value and iteration < run.max_iterations:
        while saved < len(checkpoints) and checkpoints[saved] <= iteration:
            _keep(w, kept[saved], False)
            saved += 1

        for i in range(w.size):
            teacher.flat[i], space.velocity.flat[i] = w.flat[i], 0
        for t in range(run.steps):
            _add_gradient(run, space, stride, t, (run.relabel or iteration == 0) and t < run.subsets)
            _descend(space, np.float32(run.beta), np.float32(run.eta * run.weight_decay))
        iteration += 1

        size_before = size
        size, distance = _norms(w, teacher)
        last = distance / size_before
        first = last if iteration == 1 else first
        if not size <= limit:
            status = Status.DIVERGED.value
        elif last <= run.tol:
            status = Status.CONVERGED.value

    for place in range(saved, len(kept)):
        _keep(w, kept[place], status == Status.DIVERGED.value)
    if iteration <= 1 or status == Status.DIVERGED.value:
        return iteration, status, np.nan
    return iteration, status, (last / first) ** (1 / (iteration - 1))
