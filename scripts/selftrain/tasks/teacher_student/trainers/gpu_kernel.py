"""Algorithm 1 as one Triton program a run, stopping rule included.

Weights are held transposed, (neurons, inputs), and padded with zeros to powers of two. The padding needs no
masks: a padded neuron has a top-layer weight of zero, so it neither adds to g nor moves, and a padded row or
column of x is zero, so it adds nothing to the gradient. No program reads memory that the launch writes.

With neurons first, a product has at most 32 rows, so that every GPU from sm_80 on takes the same warp-level
matrix instructions, which need less padding than the newer 64-row ones.
"""

import triton
import triton.language as tl

from selftrain.core.status import Status

CONVERGED = tl.constexpr(Status.CONVERGED.value)
DIVERGED = tl.constexpr(Status.DIVERGED.value)
# A run that is still going when its iterations are spent needs no change of status.
RUNNING = tl.constexpr(Status.HIT_MAX_ITERATIONS.value)

VARIANCE_FLOOR = tl.constexpr(1e-6)
SECTOR = tl.constexpr(8)  # floats in the 32 bytes that a GPU fetches at once


@triton.jit
def _norm(w: tl.tensor) -> tl.tensor:
    """The Frobenius norm, in float64 so that its square cannot overflow."""
    wide = w.to(tl.float64)
    return tl.sqrt(tl.sum(tl.sum(wide * wide, axis=1), axis=0))


@triton.jit
def _activations(w: tl.tensor, x: tl.tensor, SIGMOID: tl.constexpr, PRECISION: tl.constexpr) -> tl.tensor:
    """φ(wⱼ·xᵢ), of shape (neurons, rows)."""
    z = tl.dot(w, tl.trans(x), input_precision=PRECISION)
    return tl.sigmoid(z) if SIGMOID else tl.maximum(z, 0.0)


@triton.jit
def _add_gradient(
    gradient: tl.tensor,
    w: tl.tensor,
    top: tl.tensor,
    teacher: tl.tensor,
    x_ptr: tl.tensor,
    y_ptr: tl.tensor,
    sectors: tl.tensor,
    total: tl.tensor,
    first: tl.tensor,
    stride: tl.tensor,
    scale: tl.tensor,
    share: tl.tensor,
    threshold: tl.tensor,
    LABELED: tl.constexpr,
    BLOCK_D: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    SIGMOID: tl.constexpr,
    BINARY: tl.constexpr,
    HARD: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """Add `share` times the gradient of the mean loss on rows first, first + stride, … below `total`.

    Labeled rows take their targets from `y_ptr`; the others are scaled, and labeled by `teacher`.
    """
    count = (total - first + stride - 1) // stride
    weight = share / tl.maximum(count, 1).to(tl.float32)
    # As a product, the width is known to be aligned, which lets the compiler load four floats at once.
    width = sectors * SECTOR
    column = tl.arange(0, BLOCK_D)[None, :]
    for start in range(0, count, BLOCK_ROWS):
        member = start + tl.arange(0, BLOCK_ROWS)
        present = member < count
        row = (first + member * stride).to(tl.int64)
        x = tl.load(
            x_ptr + row[:, None] * width + column, mask=present[:, None] & (column < width), other=0.0
        )
        if LABELED:
            y = tl.load(y_ptr + row, mask=present, other=0.0)
        else:
            x *= scale
            y = tl.sum(top * _activations(teacher, x, SIGMOID, PRECISION), axis=0)
        hidden = _activations(w, x, SIGMOID, PRECISION)
        g = tl.sum(top * hidden, axis=0)
        residual = weight * (g - ((y > 0.5).to(tl.float32) if HARD else y))
        if BINARY:
            if not LABELED:
                residual = tl.where(tl.maximum(y, 1.0 - y) < threshold, 0.0, residual)
            residual /= tl.maximum(g * (1.0 - g), VARIANCE_FLOOR)
        slope = hidden * (1.0 - hidden) if SIGMOID else (hidden > 0.0).to(tl.float32)
        gradient = tl.dot(top * slope * residual[None, :], x, gradient, input_precision=PRECISION)
    return gradient


@triton.jit(do_not_specialize=["sectors", "steps", "stride", "slots"])
def train_runs(
    x_ptr: tl.tensor,  # (labeled rows of all trials, sectors · SECTOR)
    y_ptr: tl.tensor,  # (labeled rows of all trials,)
    x_unlabeled_ptr: tl.tensor,  # (unlabeled rows of all trials, sectors · SECTOR)
    w0_ptr: tl.tensor,  # (runs, BLOCK_K, BLOCK_D)
    top_ptr: tl.tensor,  # (runs, BLOCK_K): vⱼ/K
    spans_ptr: tl.tensor,  # (runs, 4) int64: first labeled row, N, first unlabeled row, M
    settings_ptr: tl.tensor,  # (runs, 8): λ, 1 − λ, η, β, unlabeled scale, decay, threshold, growth limit
    stops_ptr: tl.tensor,  # (slots,) int32: ascending iterations at which W is kept; the last ends the run
    kept_ptr: tl.tensor,  # out, (runs, slots, BLOCK_K, BLOCK_D)
    endings_ptr: tl.tensor,  # out, (runs, 2) int32: iterations, status
    changes_ptr: tl.tensor,  # out, (runs, 2): relative change of W in the first and in the last iteration
    sectors: tl.tensor,
    steps: tl.tensor,
    stride: tl.tensor,  # between the rows of one batch: `steps` for disjoint batches, 1 for full ones
    slots: tl.tensor,
    tol: tl.tensor,
    BLOCK_D: tl.constexpr,
    BLOCK_K: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    SIGMOID: tl.constexpr,
    BINARY: tl.constexpr,
    HARD: tl.constexpr,
    RELABEL: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Train run `program_id(0)`. Arrays are contiguous, and float32 unless marked."""
    run = tl.program_id(0).to(tl.int64)
    first_labeled = tl.load(spans_ptr + 4 * run)
    N = tl.load(spans_ptr + 4 * run + 1).to(tl.int32)
    first_unlabeled = tl.load(spans_ptr + 4 * run + 2)
    M = tl.load(spans_ptr + 4 * run + 3).to(tl.int32)
    x_ptr += first_labeled * sectors * SECTOR
    y_ptr += first_labeled
    x_unlabeled_ptr += first_unlabeled * sectors * SECTOR

    settings_ptr += 8 * run
    lam = tl.load(settings_ptr)
    lam_unlabeled = tl.load(settings_ptr + 1)
    eta = tl.load(settings_ptr + 2)
    beta = tl.load(settings_ptr + 3)
    scale = tl.load(settings_ptr + 4)
    decay = tl.load(settings_ptr + 5)
    threshold = tl.load(settings_ptr + 6)

    neuron = tl.arange(0, BLOCK_K)[:, None]
    entry = neuron * BLOCK_D + tl.arange(0, BLOCK_D)[None, :]
    top = tl.load(top_ptr + run * BLOCK_K + neuron)
    w0 = tl.load(w0_ptr + run * BLOCK_K * BLOCK_D + entry)

    w = w0
    norm = _norm(w0)
    largest_norm = tl.load(settings_ptr + 7) * norm
    iteration = tl.full((), 0, tl.int32)
    status = tl.full((), RUNNING, tl.int32)
    first_change = tl.full((), 0.0, tl.float32)
    change = tl.full((), 0.0, tl.float32)

    for slot in range(slots):
        stop = tl.load(stops_ptr + slot)
        while (iteration < stop) & (status == RUNNING):
            before = w
            previous = w
            teacher = before if RELABEL else w0
            for step in range(steps):
                first = step % stride
                # Fresh soft labels are the student's own outputs, so their gradient is exactly zero.
                unlabeled = tl.where(step == 0, 0, M) if RELABEL and not HARD else M
                gradient = decay * w
                gradient = _add_gradient(
                    gradient, w, top, teacher, x_ptr, y_ptr, sectors, N, first, stride, scale, lam,
                    threshold, True, BLOCK_D, BLOCK_ROWS, SIGMOID, BINARY, False, PRECISION,
                )  # fmt: skip
                gradient = _add_gradient(
                    gradient, w, top, teacher, x_unlabeled_ptr, y_ptr, sectors, unlabeled, first, stride,
                    scale, lam_unlabeled, threshold, False, BLOCK_D, BLOCK_ROWS, SIGMOID, BINARY, HARD,
                    PRECISION,
                )  # fmt: skip
                moved = w - eta * gradient + beta * (w - previous)
                previous = w
                w = moved

            change = (_norm(w - before) / norm).to(tl.float32)
            norm = _norm(w)
            first_change = tl.where(iteration == 0, change, first_change)
            iteration += 1
            status = tl.where(change <= tol, CONVERGED, status)
            # A norm that is NaN fails this comparison too.
            status = tl.where(norm <= largest_norm, status, DIVERGED)

        kept = tl.where(status == DIVERGED, float("nan"), w)
        tl.store(kept_ptr + (run * slots + slot) * BLOCK_K * BLOCK_D + entry, kept)

    tl.store(endings_ptr + 2 * run, iteration)
    tl.store(endings_ptr + 2 * run + 1, status)
    tl.store(changes_ptr + 2 * run, first_change)
    tl.store(changes_ptr + 2 * run + 1, change)
