"""Runs a shard's batches, and stores each as a part as soon as it is done."""

import fcntl
import json
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from selftrain.batch import Batch, Cell, Output
from selftrain.devices import resolve_device, visible_gpus
from selftrain.errors import UserError
from selftrain.pipeline.files import Digests
from selftrain.pipeline.parts import gather, write_part
from selftrain.pipeline.store import scan, trial_set
from selftrain.task import STAGES, load

_NO_CUDA = "Jobs meant for a GPU ran on the CPU, as torch found no CUDA. Install a CUDA build of torch."
_RECORDED = ("numpy", "scipy", "numba", "torch", "triton", "sklearn", "pandas")


def compute(stage: str, shard: dict[str, Any], work: Path, results: Path) -> Iterator[float]:
    """Yield the estimated seconds of each batch, once it is stored."""
    if shard["pick_gpu"]:
        _claim_gpu(work)
    device = resolve_device(shard["device"])
    print(f"{stage}: {len(shard['batches'])} batches on {_device_name(device)}", flush=True)
    store, digests = results / "store", Digests(results)
    earlier = {name: scan(store, name) for name in STAGES[: STAGES.index(stage)]}
    stored = scan(store, stage).coverage()  # by an earlier attempt at this job
    said: set[str] = set()
    kernel_seconds = 0.0
    for name, start, stop, seconds in shard["batches"]:
        bundle = json.loads((work / "bundles" / f"{name}.json").read_text())
        trials = range(start, stop)
        if any(trial_set(start, stop) & ~stored.get(key, 0) for key in bundle["keys"]):
            found = [
                gather(index, [keys[i] for keys in bundle["upstream"]], trials)
                for i, index in enumerate(earlier.values())
            ]
            cells = [
                Cell(own, {before: found[i][keys[i]] for i, before in enumerate(earlier)})
                for own, keys in zip(bundle["own"], bundle["upstream"], strict=True)
            ]
            files = _unchanged_files(bundle, digests)
            batch = Batch(
                shard["seed"],
                trials,
                device,
                bundle["shared"],
                cells,
                files,
                store / "checkpoints",
                tuple(bundle["keys"]),
                Path(shard["folder"]),
            )
            output: Output = load(bundle["function"])(batch)
            if shard["device"] == "auto" and device == "cpu":
                output = replace(output, notes=(*output.notes, _NO_CUDA))
            _unchanged_files(bundle, digests)
            if not work.is_dir():
                raise UserError("A newer run has taken over this folder.")
            write_part(store / stage, bundle["keys"], trials, output.arrays, _record(output, device))
            _clear_checkpoints(batch)
            kernel_seconds += output.kernel_seconds
            for line in {f"backend: {output.backend}" if output.backend else "", *output.notes} - said - {""}:
                print(line, flush=True)
                said.add(line)
        yield seconds
    if kernel_seconds:
        print(f"seconds in the kernel: {kernel_seconds:.3f}")


def _clear_checkpoints(batch: Batch) -> None:
    for path in batch.scratch.glob("*-*-*") if batch.scratch else ():
        key, trial, _ = path.name.split("-", 2)
        if key in batch.keys and int(trial) in batch.trials:
            path.unlink(missing_ok=True)


def _unchanged_files(bundle: dict[str, Any], digests: Digests) -> dict[str, Path]:
    for path, digest in bundle["files"].values():
        if not os.path.exists(path) or digests(path) != digest:
            raise UserError(
                f"{path}: has changed since this run was planned. Run again to use it as it is now."
            )
    return {role: Path(path) for role, (path, _) in bundle["files"].items()}


def _claim_gpu(work: Path) -> None:
    """Keep to one GPU that no other job of this run is using."""
    for number, gpu in enumerate(visible_gpus()):
        descriptor = os.open(work / f"gpu-{number}.lock", os.O_RDWR | os.O_CREAT, 0o666)  # held until exit
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu
            return


def _device_name(device: str) -> str:
    return f"cuda ({sys.modules['torch'].cuda.get_device_name()})" if device == "cuda" else "cpu"


def _record(output: Output, device: str) -> dict[str, Any]:
    versions = {name: str(sys.modules[name].__version__) for name in _RECORDED if name in sys.modules}
    return {
        "labels": output.labels,
        "backend": output.backend,
        "notes": list(output.notes),
        "device": _device_name(device),
        "versions": versions | {"python": platform.python_version()},
    }
