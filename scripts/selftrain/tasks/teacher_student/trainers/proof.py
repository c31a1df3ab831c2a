"""The GPU kernel trains only after it has agreed with the reference on this kind of GPU.

Its tiling is the fastest that agrees. Both findings are cached, under all that shapes the machine code.
A failure is not, so a mended machine needs no cache cleared.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from selftrain.core import caches
from selftrain.core.devices import GpuFailure
from selftrain.core.errors import first_line
from selftrain.core.gpus import triton_obstacle
from selftrain.tasks.teacher_student.trainers import probes
from selftrain.tasks.teacher_student.trainers.problem import Options, Outcome, Runs, TrainingRows

Tiling = tuple[int, int]  # rows a tile, and warps
_REPORT = "Upgrade torch and Triton, and report it if that does not help"


class WrongNumbers(GpuFailure):
    """The kernel ran, and disagreed with the reference."""


def train(rows: TrainingRows, runs: Runs, options: Options, device: str) -> Outcome:
    """`gpu.train`, with a proven tiling. Raises `GpuFailure` if there is none."""
    _, d, K = runs.w0.shape
    tiling = proven_tiling(d, K, options, device)
    from selftrain.tasks.teacher_student.trainers import gpu

    return gpu.train(rows, runs, options, device, tiling)


def proven_tiling(d: int, K: int, options: Options, device: str, *, remembered: bool = True) -> Tiling:
    shaping = ("activation", "labels", "pseudo_labels", "relabel", "batches")
    variant = Options(**{name: getattr(options, name) for name in shaping})
    hardware = torch.cuda.get_device_name(device), torch.cuda.get_device_capability(device)
    proof = _search(d, K, variant, device, hardware, remembered)
    if isinstance(proof, GpuFailure):
        raise type(proof)(*proof.args)
    return proof


@cache
def _search(
    d: int, K: int, variant: Options, device: str, hardware: Any, remembered: bool
) -> Tiling | GpuFailure:
    if obstacle := triton_obstacle():
        return GpuFailure(obstacle)
    import triton

    from selftrain.tasks.teacher_student.trainers import gpu

    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    setup = hardware, torch.__version__, triton.__version__, triton.knobs.runtime.interpret, sources

    def recalled(question: Any, find: Callable[[], Any], keep: Callable[[Any], bool]) -> Any:
        entry = "gpu-kernel-" + hashlib.sha256(repr((setup, question)).encode()).hexdigest()[:32]
        if remembered and (known := caches.read(entry)):
            return json.loads(known)
        answer = find()
        if keep(answer):
            caches.write(entry, json.dumps(answer).encode())
        return answer

    candidates = gpu.TILINGS[gpu.blocks(d, K)]
    if triton.knobs.runtime.interpret:  # whose times say nothing
        candidates = candidates[:1]
    if len(candidates) > 1:
        timed = recalled(
            gpu.blocks(d, K),
            lambda: [_seconds(d, K, variant, device, tiling) for tiling in candidates],
            keep=lambda times: bool(np.isfinite(times).any()),
        )
        candidates = [candidates[place] for place in np.argsort(timed, kind="stable")]
    failures: list[GpuFailure] = []
    for tiling in candidates:
        trainer = partial(gpu.train, device=device, tiling=tiling)
        try:
            check = partial(probes.disagreement, trainer, d, K, variant)
            fault = recalled((d, K, variant, tiling), check, keep=lambda fault: not fault)
            if not fault:
                return tiling
            failures.insert(0, WrongNumbers(f"the GPU kernel is wrong on {hardware[0]}: {fault}. {_REPORT}."))
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # from the compiler, the assembler or the driver
            reason = first_line(getattr(error, "error_message", None) or error).rstrip(".")
            remedy = "Triton supports capability 8.0 and up" if hardware[1] < (8, 0) else _REPORT
            failures.append(GpuFailure(f"the GPU kernel does not run on {hardware[0]}: {reason}. {remedy}."))
    return failures[0]


def _seconds(d: int, K: int, variant: Options, device: str, tiling: Tiling) -> float:
    """The time for enough runs of the paper's N and M to fill a large GPU several times."""
    from selftrain.tasks.teacher_student.trainers import gpu

    options = replace(variant, max_iterations=100, tol=-1.0, batches="disjoint")
    rows, runs = probes.problem(d, K, options, N=np.full(2048, 300), M=np.full(2048, 1000))
    runs = replace(runs, eta=runs.eta / 100)
    try:  # the first launch compiles
        return min(gpu.train(rows, runs, options, device, tiling).kernel_seconds for _ in range(3))
    except torch.OutOfMemoryError:
        raise
    except Exception:  # the check says why, if no other tiling serves
        return np.inf
