"""Rough costs of teacher–student units, fitted on one core of a recent x86 server."""

from functools import cache
from glob import glob
from typing import Any

from selftrain.core import caches
from selftrain.core.task import Cost, Runtime
from selftrain.tasks.teacher_student.tensor.limits import block_size
from selftrain.tasks.teacher_student.trainers.limits import beyond_gpu_kernel

CPU_FLOPS, GPU_FLOPS = 6e10, 1e13
SECONDS_A_NORMAL = 3e-8
POINT_SECONDS = 1e-5  # for one neuron on the points over which predictions are compared
TYPICAL_ITERATIONS = 400  # where the stopping rule can end a trial
LANES = 264  # two programs on each of an H100's 132 multiprocessors. Like GPU_FLOPS, it is not measured.

_TRAIN, _TRAINERS = "selftrain.tasks.teacher_student.train", "selftrain.tasks.teacher_student.trainers"
_TENSOR = Runtime(("selftrain.tasks.teacher_student.starts.moments",), 1.3)
_KERNEL = Runtime((_TRAIN, f"{_TRAINERS}.cpu:kernel"), 1.0)
_GPU = Runtime((_TRAIN, f"{_TRAINERS}.proof", f"{_TRAINERS}.gpu"), 4.0, timed=False, threaded=True)
_ON_POINTS = ("scipy.stats", "selftrain.tasks.teacher_student.prediction_kernel:kernel")
COMPILE_SECONDS = 9.0


def drawing(settings: dict[str, Any]) -> Cost:
    weights = settings["d"] * settings["K"]
    return Cost(2e-4 + weights * SECONDS_A_NORMAL, 32 * weights, 4 * weights + 100)


def tensor(settings: dict[str, Any]) -> Cost:
    d, K, N = settings["d"], settings["K"], settings["N"]
    seconds = (1 + 0.4 * settings["init_rounds"]) * (0.007 + 2.2e-8 * N * d * K)
    block = block_size(d, K, N)
    working = 24 * block * (N * (d + K**2) + d * d + K**4)
    return Cost(seconds, 8 * N * d, 4 * (d + 1) * K, block=block, overhead=working, runtime=_TENSOR)


def training(settings: dict[str, Any], gpu: bool) -> Cost:
    d = settings["d"]
    K = settings["student_width"] or settings["K"]
    N = settings["N"]
    M = settings.get("M", 0)
    limit = settings.get("max_iterations", 1000)
    stops = settings.get("tol", 1e-4) > 0 and settings.get("relabel", True)
    sweeps = settings.get("steps", 10) if settings["batches"] == "full" else 1
    iterations = min(limit, TYPICAL_ITERATIONS) if stops else limit
    row = 2 * (d + 8) * (K + 1)
    flops = sweeps * iterations * (row * (2 * N + 3 * M) + 1e5)
    flops += sweeps * settings.get("warmup", 0) * (row * 2 * N + 1e5)
    if settings["activation"] == "sigmoid":
        flops *= 1.5
    fused = not (gpu and beyond_gpu_kernel(d, K))
    if not fused:
        flops *= 5
    snapshots = 40 if settings.get("history") else 0
    seconds = 1e-4 * (1 + snapshots / 4) + flops / (GPU_FLOPS if gpu else CPU_FLOPS)
    sampled = settings["labels"] == "binary" or settings["inputs"] == "mixture"  # are its metrics
    seconds += sampled * POINT_SECONDS * K
    disk = 48 + 8 * snapshots + (8 * (d + 1) * K if settings.get("save_weights") else 0)
    # Drawing a trial's rows in float64, and packing them for the kernel, take a few more copies.
    rows = 4 * (N + M) * (d + 1)
    working = 4 * d * K * (32 + 3 * snapshots)
    runtime = _GPU._replace(triton=fused) if gpu else _kernel()
    if sampled:
        runtime = runtime._replace(preload=(*runtime.preload, *_ON_POINTS), seconds=runtime.seconds + 1)
    return Cost(
        seconds,
        rows,
        disk,
        gpu,
        overhead=6 * rows + 8 * (N + M) * K,
        working=working,
        setup=2e-4 + (N + M) * d * SECONDS_A_NORMAL + sampled * 80 * POINT_SECONDS * K,
        lanes=LANES if gpu and fused else 1,
        runtime=runtime,
    )


def with_own_sampler(cost: Cost, settings: dict[str, Any]) -> Cost:
    """A user's code shares no job and no process with other work, and draws the rows for the metrics too."""
    fresh = 2**15 * settings["d"]
    runtime = cost.runtime._replace(timed=False, threaded=False, alone=True)
    return cost._replace(
        seconds=cost.seconds + 10 * fresh * settings["K"] / CPU_FLOPS,
        setup=cost.setup + fresh * SECONDS_A_NORMAL,
        overhead=cost.overhead + 28 * fresh,
        runtime=runtime,
    )


@cache
def _kernel() -> Runtime:
    folder = caches.folder()
    compiled = folder and glob("cpu-kernel-*", root_dir=folder)
    return _KERNEL if compiled else _KERNEL._replace(seconds=COMPILE_SECONDS)
