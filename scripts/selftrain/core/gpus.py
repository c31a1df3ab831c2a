"""Which GPUs torch can really compute on, and why it cannot on the others.

Only torch knows. It takes seconds to load, and a process that has used CUDA cannot be forked, so the planner
asks through `survey`, which runs `examine` in a process of its own and remembers the answer.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from selftrain.core import caches
from selftrain.core.errors import first_line

_OLDER_WHEEL = "install torch's cu126 wheel (pytorch.org/get-started)"
_DECISIVE = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CC", "PATH", "PYTHONPATH", "TRITON_INTERPRET")


@dataclass(frozen=True)
class Gpu:
    index: int  # torch's, among the visible GPUs
    name: str
    capability: int  # 90 for sm_90
    free: float  # bytes
    uuid: str = ""


@dataclass(frozen=True)
class Survey:
    """Reasons are single lines that end with the remedy."""

    usable_gpus: tuple[Gpu, ...] = ()  # those that work, freest first
    problem: str = ""  # why a GPU is left out; empty also where the machine has none
    triton: str = ""  # why Triton cannot launch kernels
    shareable: bool = False  # whether two processes may be on a GPU at once


def has_driver() -> bool:
    """Whether there may be a GPU, which is worth loading torch to find out."""
    return shutil.which("nvidia-smi") is not None or os.path.exists("/dev/nvidiactl")


def survey(*, remembered: bool = True) -> Survey:
    """What `examine` finds, without loading torch here. Only an answer without faults is remembered."""
    listed = _listed()
    spec = find_spec("torch")
    installed = [spec.origin, os.stat(spec.origin).st_mtime_ns] if spec and spec.origin else []
    setup = [[row[:2] for row in listed], installed, [os.environ.get(name) for name in _DECISIVE]]
    entry = "gpus-" + hashlib.sha256(repr(setup).encode() + Path(__file__).read_bytes()).hexdigest()[:32]
    if remembered and listed and (known := caches.read(entry)):
        return _parsed(known, listed)
    start = "import sys; sys.path.insert(0, sys.argv[1]); import selftrain.core.gpus as c; c.report()"
    command = [sys.executable, "-P", "-c", start, str(Path(__file__).parents[2])]
    try:
        done = subprocess.run(command, capture_output=True, timeout=300, stdin=subprocess.DEVNULL)
        answer = done.stdout.splitlines()[-1]
        result = _parsed(answer, listed)
    except subprocess.TimeoutExpired:
        return Survey(problem="torch did not answer within five minutes. Check the driver with nvidia-smi.")
    except (IndexError, ValueError):
        last_line = (
            done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit {done.returncode}"
        )
        return Survey(
            problem=f"torch crashed while starting CUDA ({last_line}). Reinstall torch or the driver."
        )
    if listed and result.usable_gpus and not result.problem and not result.triton:
        caches.write(entry, answer)
    return result


def report() -> None:
    result = examine()
    print("\n" + json.dumps(asdict(replace(result, triton=triton_obstacle() if result.usable_gpus else ""))))


def _parsed(answer: bytes, listed: list[list[str]]) -> Survey:
    record = json.loads(answer)
    free = {row[0]: int(row[2]) * 2**20 for row in listed if row[2:] and row[2].isdecimal()}
    usable_gpus = [Gpu(**gpu | {"free": free.get(gpu["uuid"], gpu["free"])}) for gpu in record["usable_gpus"]]
    usable_gpus.sort(key=lambda gpu: -gpu.free)
    return Survey(
        tuple(usable_gpus), record["problem"], record["triton"], {row[-1] for row in listed} == {"Default"}
    )


def _listed() -> list[list[str]]:
    """The UUID, driver, free MiB and compute mode of every GPU in the machine, usable or not."""
    columns = "uuid,driver_version,memory.free,compute_mode"
    query = ["nvidia-smi", f"--query-gpu={columns}", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ") for line in done.stdout.splitlines()]


def examine(*, only: int | None = None) -> Survey:
    """Run one tiny kernel on each visible GPU, or `only` on one; -1 stands for the current GPU."""
    import torch

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if not torch.cuda.is_available():
            return Survey(problem=_why_unavailable(torch, [first_line(w.message) for w in caught]))
        usable_gpus, problems = [], []
        for index in range(max(torch.cuda.device_count(), 1)) if only is None else [only]:
            try:
                with torch.cuda.device(index):
                    usable_gpus.append(_tried(torch, index))
            except Exception as error:  # a driver can fail in many ways
                problems.append(_why_failed(torch, index, first_line(error)))
    return Survey(tuple(usable_gpus), next(iter(problems), ""))


def _tried(torch: Any, index: int) -> Gpu:
    if (torch.ones(8, device="cuda") * 2).sum().item() != 16:
        raise RuntimeError("it adds up wrongly")
    major, minor = torch.cuda.get_device_capability()
    gpu = Gpu(index, torch.cuda.get_device_name(), 10 * major + minor, torch.cuda.mem_get_info()[0])
    with suppress(Exception):  # it only serves to look up the free memory
        gpu = replace(gpu, uuid=f"GPU-{torch.cuda.get_device_properties().uuid}")
    return gpu


def _why_unavailable(torch: Any, warned: list[str]) -> str:
    ours = f"torch {torch.__version__}"
    if not warned and not (torch.version.cuda or torch.version.hip):
        return f"{ours} is a CPU build. Install a CUDA build of torch (pytorch.org/get-started)."
    try:
        torch.cuda.init()
    except Exception as error:
        warned.append(first_line(error))
    reason = next(iter(warned), "it gives no reason").partition(". Please")[0].rstrip(".")
    if "too old" in reason or "insufficient" in reason:
        remedy = f"Update the driver (CUDA 13 needs 580 or later), or {_OLDER_WHEEL}"
    elif (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        remedy = f"Check CUDA_VISIBLE_DEVICES={visible!r}: CUDA's list ends at the first invalid entry"
    else:
        remedy = "Check the driver with nvidia-smi"
    return f"{ours} cannot start CUDA: {reason}. {remedy}."


def _why_failed(torch: Any, index: int, reason: str) -> str:
    name = "the GPU"
    capability = (0, 0)
    with suppress(Exception):
        place = None if index < 0 else index
        name, capability = torch.cuda.get_device_name(place), torch.cuda.get_device_capability(place)
    if "no kernel image" not in reason:
        remedy = "See with nvidia-smi whether it is full or taken"
    else:
        way_out = _OLDER_WHEEL if capability < (7, 5) else "install a newer torch"
        remedy = f"This build has no code for capability {capability[0]}.{capability[1]}: {way_out}"
    return f"torch {torch.__version__} cannot compute on {name}: {reason.rstrip('.')}. {remedy}."


def triton_obstacle() -> str:
    """Why Triton cannot launch a kernel on the current GPU, or "". Its driver builds a C module first."""
    if find_spec("triton") is None:
        return "Triton, which the GPU kernel needs, is not installed. Install it with: pip install triton"
    try:
        import triton

        if not triton.knobs.runtime.interpret:
            with caches.for_triton():
                triton.runtime.driver.active.get_current_target()
    except Exception as error:
        compiler = os.environ.get("CC")
        if compiler and not shutil.which(compiler):
            remedy = f"CC={compiler!r} must be the name of one program, such as gcc"
        elif not (compiler or shutil.which("gcc") or shutil.which("clang")):
            remedy = "Install a C compiler, such as gcc"
        elif not Path(sysconfig.get_path("include"), "Python.h").exists():
            remedy = "Install Python's headers (python3-dev), as Python.h is missing"
        else:
            remedy = "It needs a C compiler, Python.h (python3-dev) and the driver's libcuda.so.1"
        kind = "its C module does not compile" if isinstance(error, subprocess.CalledProcessError) else ""
        return f"Triton cannot start: {kind or first_line(error).rstrip('.!')}. {remedy}."
    return ""
