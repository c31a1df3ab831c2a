"""Choice of the trainer. Each is imported only when chosen, since torch and numba take seconds to load."""

import os
import shutil
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from selftrain.errors import UserError
from selftrain.teacher_student.trainers.problem import Options, Outcome, Rows, Runs

BACKENDS = ("auto", "reference", "fused")
LARGEST_FUSED_D = 128
LARGEST_FUSED_K = 32


def train(rows: Rows, runs: Runs, options: Options, *, device: str, backend: str = "auto") -> Outcome:
    """Train on `device`, "cpu" or "cuda". "auto" takes the fused kernel wherever it applies."""
    if backend not in BACKENDS:
        raise UserError(f"backend = {backend!r} is not one of 'auto', 'reference' and 'fused'.")
    obstacle = "" if backend == "reference" else _obstacle(rows, runs, device)
    if obstacle and backend == "fused":
        raise UserError(f"backend = 'fused', but {obstacle}.\nUse backend = 'auto' or 'reference'.")
    if obstacle or backend == "reference":
        from selftrain.teacher_student.trainers import reference

        return replace(reference.train(rows, runs, options, device), fallback=obstacle)
    if device == "cpu":
        from selftrain.teacher_student.trainers import cpu

        return cpu.train(rows, runs, options)
    from selftrain.teacher_student.trainers import gpu

    return gpu.train(rows, runs, options, device)


def _obstacle(rows: Rows, runs: Runs, device: str) -> str:
    """Why no fused kernel can take this problem, or "" if one can."""
    _, d, K = runs.w0.shape
    if d > LARGEST_FUSED_D:
        return f"d = {d} is above the fused kernels' limit of {LARGEST_FUSED_D}"
    if K > LARGEST_FUSED_K:
        return f"K = {K} is above the fused kernels' limit of {LARGEST_FUSED_K}"
    if np.float64 in (rows.x.dtype, runs.w0.dtype):
        return "the input is float64 and the fused kernels compute in float32"
    if device != "cpu" and find_spec("triton") is None:
        return "Triton, which the GPU kernel needs, is not installed"
    if device != "cpu" and not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton finds no C compiler, which it needs to launch the GPU kernel"
    return ""
