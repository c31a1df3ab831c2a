"""Problems for the GPU trainer's tests, and the work that they hand to other processes."""

import multiprocessing
import os
import re
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
import triton
from standin.fake_cuda import cuda
from triton.backends.compiler import GPUTarget

from selftrain.tasks.teacher_student.trainers import gpu
from selftrain.tasks.teacher_student.trainers.problem import Runs, TrainingRows


def worker(**environment):
    """A fresh process. Triton reads TRITON_INTERPRET once, on import, so one process cannot do both modes."""
    pool = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))
    with mock.patch.dict(os.environ, environment):
        pool.submit(int).result()  # the first job starts the process
    return pool


def problem(d=7, K=3, *, sigmoid=False, binary=False, signed=False, **settings):
    """Runs that start near their teachers. Each setting of `Runs` is one value or a list with one a run."""
    defaults = {"trial": [0, 1], "N": 23, "M": 31, "unlabeled_scale": 1, "lam": 0.6, "eta": 0.5, "beta": 0}
    chosen = defaults | settings
    columns = dict(zip(chosen, map(np.array, np.broadcast_arrays(*chosen.values())), strict=True))
    trial = columns["trial"]
    trials = trial.max() + 1

    rng = np.random.default_rng(0)
    truth = rng.uniform(-1, 1, (trials, d, K))
    signs = np.ones((trials, K))
    if signed:
        signs[(np.arange(trials)[:, None] + np.arange(K)) % 2 == 0] = -1
    x = rng.normal(size=(trials, columns["N"].max(), d))
    x_unlabeled = rng.normal(size=(trials, columns["M"].max(), d))
    hidden = 1 / (1 + np.exp(-x @ truth)) if sigmoid else np.maximum(x @ truth, 0)
    y = (hidden * signs[:, None]).mean(axis=2)
    if binary:
        y = rng.random(y.shape) < y
    w0 = truth + 0.3 * rng.normal(size=truth.shape)
    rows = TrainingRows(*(values.astype(np.float32) for values in (x, y, x_unlabeled)))
    return rows, Runs(w0=w0[trial].astype(np.float32), signs=signs[trial], **columns)


def train(rows, runs, options, real, one_run_a_launch=False, tiling=0, **faults):
    """On a `real` GPU or on the stand-in, with one of the shape's tilings."""
    chosen = gpu.TILINGS[gpu.blocks(*runs.w0.shape[1:])][tiling]
    limits = {"MEMORY_SHARE": 0, "UPLOAD_FLOATS": 0} if one_run_a_launch else {}
    # The interpreter computes with NumPy, which would warn of the overflows that some tests provoke.
    with (
        mock.patch.dict(vars(gpu), limits),
        np.errstate(all="ignore"),
        nullcontext() if real else cuda(**faults),
    ):
        assert torch.cuda.is_available()
        return gpu.train(rows, runs, options, "cuda", chosen)


def compile_for(capability, rows, runs, options, tiling=0):
    """Compile what a launch on such a GPU would, from the launch's own arguments, and report on it."""
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
            get_current_device=lambda: capability,  # Triton keeps one target for each device
            get_current_stream=lambda device: 0,
        )
    )
    count, d, K = runs.w0.shape
    chosen = gpu.TILINGS[gpu.blocks(d, K)][tiling]
    constants, compiler_options = gpu.specialization(d, K, options, capability, chosen)
    arguments = gpu.kernel_arguments(rows, runs, options, np.arange(count), "cpu")
    kernel = gpu.train_runs.warmup(**arguments, **constants, **compiler_options, grid=(count,))
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "kernel.cubin")
        cubin.write_bytes(kernel.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return SimpleNamespace(
        key=kernel.hash,
        shared_bytes=kernel.metadata.shared,
        spilled_bytes=int(re.search(r"STACK:(\d+)", usage)[1]),
        precisions=set(re.findall(r"inputPrecision = (\w+)", kernel.asm["ttir"])),
        tensor_cores="mma.sync" in kernel.asm["ptx"],
    )
