"""Algorithm 1 of Zhang et al. in plain torch: the definition against which the fused kernels are tested."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from selftrain.core.devices import in_halves
from selftrain.core.status import Status
from selftrain.tasks.teacher_student.precision import reproducible
from selftrain.tasks.teacher_student.trainers.problem import Options, Outcome, Runs, TrainingRows

VARIANCE_FLOOR = 1e-6  # of g(1 − g), in the cross-entropy's gradient
GPU_BATCH_ELEMENTS = 2**28


def forward(w: Tensor, v: Tensor, x: Tensor, activation: str) -> tuple[Tensor, Tensor]:
    """The neurons' outputs φ(wⱼ·x), (runs, rows, K), and g = Σⱼ vⱼφ(wⱼ·x), (runs, rows, 1).

    `v` is the signs over K, (runs, 1, K).
    """
    hidden = torch.relu(x @ w) if activation == "relu" else torch.sigmoid(x @ w)
    return hidden, (hidden * v).sum(2, keepdim=True)


def gradient(w: Tensor, v: Tensor, x: Tensor, y: Tensor, options: Options, kept: Tensor | int = 1) -> Tensor:
    """∇ over W of the mean over rows of `kept` times ½(y − g)², or times the cross-entropy; (runs, d, K)."""
    hidden, g = forward(w, v, x, options.activation)
    residual = (g - y) * kept
    if options.labels == "binary":
        residual = residual / (g * (1 - g)).clamp(min=VARIANCE_FLOOR)
    slope = hidden > 0 if options.activation == "relu" else hidden * (1 - hidden)
    return x.mT @ (residual * slope) * v / x.shape[1]


def train(rows: TrainingRows, runs: Runs, options: Options, device: str = "cpu") -> Outcome:
    """Run every entry of `runs`, in float64 if the rows or starts are, and otherwise in float32."""
    count, d, K = runs.w0.shape
    dtype = np.result_type(np.float32, rows.x, runs.w0)
    outcome = Outcome(
        weights=np.empty((count, d, K), dtype),
        iterations=np.empty(count, np.int32),
        status=np.empty(count, np.int8),
        rate=np.empty(count),
        snapshots=np.empty((count, len(options.checkpoints), d, K), dtype),
        backend="reference",
    )
    with torch.inference_mode(), reproducible(device):
        for batch in _batches(runs, device):
            in_halves(lambda some: _train_batch(rows, runs, options, some, outcome, device), batch)
    return outcome


def _train_batch(
    rows: TrainingRows, runs: Runs, options: Options, batch: np.ndarray, outcome: Outcome, device: str
) -> None:
    """Train the runs in `batch`, which share N and M, and fill their places in `outcome`."""

    def tensor(values: np.ndarray) -> Tensor:
        # Always a copy into torch's own memory: BLAS rounds differently at different alignments.
        return torch.tensor(np.ascontiguousarray(values, outcome.weights.dtype), device=device)

    def subsets(values: Tensor) -> list[Tensor]:
        T = options.steps
        return [values] * T if options.batches == "full" else [values[:, t::T] for t in range(T)]

    trial, N, M = runs.trial[batch], runs.N[batch[0]], runs.M[batch[0]]
    settings = runs.lam, runs.eta, runs.beta, runs.weight_decay, runs.threshold, runs.unlabeled_scale
    lam, eta, beta, decay, threshold, scale = (tensor(values[batch, None, None]) for values in settings)
    w = tensor(runs.w0[batch])
    v = tensor(runs.signs[batch, None]) / w.shape[2]
    x, y = subsets(tensor(rows.x[trial, :N])), subsets(tensor(rows.y[trial, :N, None]))
    pool = tensor(rows.x_unlabeled[trial, :M]) * scale
    x_unlabeled = subsets(pool)

    limit = torch.tensor(runs.growth_limit[batch], device=device) * _norm(w)
    status = torch.full((len(batch),), Status.HIT_MAX_ITERATIONS, device=device)
    iterations = torch.zeros_like(status)
    running = torch.ones_like(status, dtype=torch.bool)
    first = last = torch.zeros_like(limit)
    kept = {0: w}

    for iteration in range(1, options.max_iterations + 1):
        if options.relabel or iteration == 1:
            g = forward(w, v, pool, options.activation)[1]
            pseudo_labels = subsets((g > 0.5).to(g.dtype) if options.pseudo_labels == "hard" else g)
            confident = subsets(torch.maximum(g, 1 - g) >= threshold)
        before = previous = w
        for t in range(options.steps):
            descent = lam * gradient(w, v, x[t], y[t], options) + decay * w
            if M > 0:
                descent += (1 - lam) * gradient(w, v, x_unlabeled[t], pseudo_labels[t], options, confident[t])
            w, previous = w - eta * descent + beta * (w - previous), w

        last = torch.where(running, _norm(w - before) / _norm(before), last)
        first = last if iteration == 1 else first
        iterations += running
        status = torch.where(running & (last <= options.tol), Status.CONVERGED, status)
        status = torch.where(running & ~(_norm(w) <= limit), Status.DIVERGED, status)
        w = torch.where(running[:, None, None], w, before)
        w = torch.where(status[:, None, None] == Status.DIVERGED, torch.nan, w)
        running = status == Status.HIT_MAX_ITERATIONS
        if iteration in options.checkpoints:
            kept[iteration] = w
        if not running.any():
            break

    rate = (last / first) ** (1 / (iterations - 1).double())
    rate = torch.where((iterations > 1) & (status != Status.DIVERGED), rate, torch.nan)
    outcome.weights[batch] = w.cpu().numpy()
    outcome.iterations[batch] = iterations.cpu().numpy()
    outcome.status[batch] = status.cpu().numpy()
    outcome.rate[batch] = rate.cpu().numpy()
    for place, checkpoint in enumerate(options.checkpoints):
        outcome.snapshots[batch, place] = kept.get(checkpoint, w).cpu().numpy()


def _norm(w: Tensor) -> Tensor:
    """Each run's Frobenius norm, in float64 so that its square cannot overflow."""
    return torch.linalg.vector_norm(w, dim=(1, 2), dtype=torch.float64)


def _batches(runs: Runs, device: str) -> Iterator[np.ndarray]:
    """Indices of runs of one shape. A CPU takes them singly, since batched BLAS rounds by position."""
    _, d, K = runs.w0.shape
    for N, M in sorted(set(zip(runs.N.tolist(), runs.M.tolist(), strict=True))):
        alike = np.flatnonzero(np.equal(runs.N, N) & np.equal(runs.M, M))
        size = 1 if device == "cpu" else max(1, GPU_BATCH_ELEMENTS // ((N + M + K) * (d + K)))
        yield from np.split(alike, range(size, len(alike), size))
