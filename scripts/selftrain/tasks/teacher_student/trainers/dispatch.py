"""Choice of the trainer. Each is imported only when chosen, since torch and numba take seconds to load."""

from dataclasses import replace
from functools import partial

import numpy as np

from selftrain.core.devices import GpuFailure, on_gpu
from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.trainers.limits import beyond_gpu_kernel
from selftrain.tasks.teacher_student.trainers.problem import Options, Outcome, Runs, TrainingRows

BACKENDS = ("auto", "reference", "fused")


def train(
    rows: TrainingRows,
    runs: Runs,
    options: Options,
    *,
    device: str,
    warmup: int = 0,
    backend: str = "auto",
    or_cpu: bool = False,
) -> Outcome:
    """Train on `device`, "cpu" or "cuda". The backend "auto" takes the fused kernel wherever it applies.

    `warmup` iterations on the labeled rows alone, with λ = 1, come before those that the outcome counts.
    Where the GPU kernel fails, the reference trains on the GPU. If the caller would rather go to the CPU,
    `or_cpu` raises `GpuFailure` instead.
    """
    trainer = partial(_train, rows, device=device, backend=backend, or_cpu=or_cpu)
    if not warmup:
        return trainer(runs, options)
    labeled_only, positions = replace(runs, M=0, lam=1.0, unlabeled_scale=1.0, threshold=0.0).distinct()
    warm = trainer(labeled_only, replace(options, max_iterations=warmup, tol=-1, checkpoints=()))
    start = warm.weights[positions]
    # The limit on ‖W‖ stays where the start put it. A run that has diverged is NaN, and so ends at once.
    limit = runs.growth_limit * norms(runs.w0) / np.maximum(norms(start), 1e-20)
    outcome = trainer(replace(runs, w0=start, growth_limit=limit), options)
    return replace(outcome, kernel_seconds=warm.kernel_seconds + outcome.kernel_seconds)


def norms(w: np.ndarray) -> np.ndarray:
    """Each run's Frobenius norm, in float64."""
    return np.sqrt(np.square(w.reshape(len(w), -1), dtype=np.float64).sum(axis=1))


def _train(
    rows: TrainingRows, runs: Runs, options: Options, device: str, backend: str, or_cpu: bool
) -> Outcome:
    if backend not in BACKENDS:
        raise UserError(f"backend = {backend!r} is not one of 'auto', 'reference' and 'fused'.")
    obstacle = "" if backend == "reference" else _obstacle(rows, runs, device)
    if backend != "reference" and not obstacle:
        if device == "cpu":
            from selftrain.tasks.teacher_student.trainers import cpu

            return cpu.train(rows, runs, options)
        from selftrain.tasks.teacher_student.trainers import proof

        try:
            return on_gpu(partial(proof.train, rows, runs, options, device))
        except GpuFailure as failure:
            if or_cpu:
                raise
            obstacle = str(failure).rstrip(".")
    if backend == "fused":
        raise UserError(f"backend = 'fused', but {obstacle}.\nUse backend = 'auto' or 'reference'.")
    from selftrain.tasks.teacher_student.trainers import reference

    plain = partial(reference.train, rows, runs, options, device)
    return replace(plain() if device == "cpu" else on_gpu(plain), fallback=obstacle)


def _obstacle(rows: TrainingRows, runs: Runs, device: str) -> str:
    """Why no fused kernel is made for this problem, or "" if one is."""
    if np.float64 in (rows.x.dtype, runs.w0.dtype):
        return "the input is float64 and the fused kernels compute in float32"
    return "" if device == "cpu" else beyond_gpu_kernel(*runs.w0.shape[1:])
