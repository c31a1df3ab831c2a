"""Runs a shard's batches, and stores each as a part as soon as it is done."""

import json
import os
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from selftrain.core.batch import Batch, Cell, Output
from selftrain.core.devices import gpu_failure, overlapped, resolve_device, sharing
from selftrain.core.errors import UserError, warn
from selftrain.core.files import Digests
from selftrain.core.mappings import from_pairs
from selftrain.core.syntax import load
from selftrain.core.task import STAGES
from selftrain.core.user_code import loader, tracker
from selftrain.pipeline.jobs.edit_guard import EditGuard, changed_under_run
from selftrain.pipeline.store.ended import ended_units
from selftrain.pipeline.store.index import KEPT, scan, trial_set
from selftrain.pipeline.store.parts import gather, write_part

_RECORDED = {name: name for name in ("numpy", "scipy", "numba", "torch", "triton", "sklearn", "pandas")}
_RECORDED |= {"transformers": "transformers", "sentence-transformers": "sentence_transformers"}


def compute(
    stage: str,
    shard: dict[str, Any],
    work: Path,
    results: Path,
    progress: Callable[[float], Any] | None = None,
) -> Iterator[float]:
    """Yield the estimated seconds of each batch, once it is stored."""
    if shard["threads"]:
        os.environ["OMP_NUM_THREADS"] = str(shard["threads"])
    worker = _Worker(stage, shard, work, results)
    worker.progress = progress
    with ExitStack() as stack:
        if shard["lent_gpus"]:
            worker.lend(stack)
        elif shard["device"] != "cpu":
            worker.take(stack, stack.enter_context(_claimed(shard["gpus"], work)))
        if shard["own_code"]:
            worker.watch(stack)
        print(f"{stage}: {len(shard['batches'])} batches on {worker.device_name}", flush=True)
        calls = [partial(worker.run, *entry) for entry in shard["batches"]]
        if worker.device == "cuda" and shard["in_flight"] > 1:
            yield from overlapped(calls, shard["in_flight"])
        else:
            yield from (call() for call in calls)
    if seconds := sum(worker.kernel_seconds):
        print(f"seconds in the kernel: {seconds:.3f}")


class _Worker:
    """One job's state. Several threads may `run` batches at once."""

    def __init__(self, stage: str, shard: dict[str, Any], work: Path, results: Path) -> None:
        self.stage = stage
        self.shard = shard
        self.work = work
        self.store = results / "store"
        self.digests = Digests(results)
        self.code_folder = Path(shard["code_folder"])
        self.indexes = {
            name: scan(self.store, name).usable(self.code_folder, self.digests)
            for name in STAGES[: STAGES.index(stage) + 1]
        }
        self.stored = self.indexes[stage].coverage()  # by an earlier attempt at this job
        self.loaded: dict[str, str] = {}  # by the user's code, so far
        self.guard: EditGuard | None = None
        self.device = self.device_name = "cpu"
        self.fallback: tuple[str, ...] = ()  # why the GPU was left
        self.shown: set[str] = set()
        self.progress: Callable[[float], Any] | None = None
        self.kernel_seconds: list[float] = []

    def take(self, stack: ExitStack, index: int) -> None:
        """Make a GPU the current one, if it works."""
        device, problem = resolve_device(self.shard["device"], index)
        if device == "cpu":
            return self._leave_gpu(problem)
        cuda = sys.modules["torch"].cuda
        stack.enter_context(cuda.device(index))
        if self.shard["gpus"].count(index) > 1:
            stack.enter_context(sharing(self.work / f"gpu-{index}.turn"))
        self.device = "cuda"
        self.device_name = f"cuda ({cuda.get_device_name()})"

    def lend(self, stack: ExitStack) -> None:
        """Let a user's code see only the job's own GPUs. On a cluster, the scheduler has done that."""
        self.device_name = "cuda"
        if indexes := self.shard["gpus"]:
            claimed = [
                stack.enter_context(_claimed(indexes, self.work)) for _ in range(self.shard["lent_gpus"])
            ]
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            names = [visible.split(",")[index].strip() if visible else str(index) for index in claimed]
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(names)

    def watch(self, stack: ExitStack) -> None:
        """Have what the user's code loads recorded, and its inputs guarded."""
        record = stack.enter_context(tracker.watched(self.code_folder, self.own_files()))
        references = self.shard["own_code"]
        lists = {self.work / "mentions" / f"{name.partition(':')[0]}.json" for name in references}
        ours = [f"{self.shard['experiment']} {name}" for name in references]
        with tracker.paused():
            self.loaded, self.guard = record.loaded, EditGuard(sorted(lists), ours, record, self.digests)

    def own_files(self) -> list[Path]:
        """The user's modules that are in the units' keys, which must still be as they were planned."""
        paths: list[Path] = []
        for reference, key in self.shard["own_code"].items():
            code = loader.find(reference, self.code_folder)
            if code.key != key:
                raise UserError(f"{reference} has been edited since this run was planned. Run again.")
            paths += code.files.values()
        return paths

    def _check_files(self, bundle: dict[str, Any]) -> None:
        for path, digest in bundle["files"].items():
            if not os.path.exists(path) or self.digests(path) != digest:
                raise changed_under_run(path)
        self.own_files()

    def _leave_gpu(self, reason: str) -> None:
        self.fallback = self.fallback or (f"Work meant for a GPU ran on the CPU: {reason}",)
        self.device = "cpu"
        self._say(self.fallback)

    def run(self, name: str, start: int, stop: int, seconds: float) -> float:
        with tracker.paused():
            bundle = json.loads((self.work / "bundles" / f"{name}.json").read_text(), object_hook=from_pairs)
            if not any(trial_set(start, stop) & ~self.stored.get(key, 0) for key in bundle["keys"]):
                return seconds
            self._check_files(bundle)
            batch, loaded = self._batch(bundle, range(start, stop))
            batch = replace(batch, kept=self.store / KEPT, progress=self.progress)
        compute = partial(self._computed, bundle["function"], batch)
        batch, output = self.guard.computed(compute, bundle["files"]) if self.guard else compute()
        with tracker.paused():
            self._check_files(bundle)
            if not self.work.is_dir():
                raise UserError("A newer run has taken over this folder.")
            record = _record(output, self._where(batch.device))
            write_part(
                self.store / self.stage,
                bundle["keys"],
                batch.trials,
                output.arrays,
                record,
                loaded | batch.loaded,
            )
            _clear_checkpoints(batch)
        self.kernel_seconds.append(output.kernel_seconds)
        self._say((f"backend: {output.backend}",) if output.backend else (), to_user=False)
        self._say(output.notes, to_user=batch.device == "cuda" and output.backend == "reference")
        return seconds

    def _batch(self, bundle: dict[str, Any], trials: range) -> tuple[Batch, dict[str, str]]:
        """The batch, and the user's files that were loaded for what it takes from the store."""
        stored: dict[str, Any] = {}
        loaded: dict[str, str] = {}
        for stage in bundle["upstream"][0]:
            keys = [upstream[stage] for upstream in bundle["upstream"]]
            index = self.indexes[stage].holding(keys, trials.stop)
            stored[stage] = gather(index, keys, trials)
            loaded |= index.loaded()
        cells = [
            Cell(own, {stage: stored[stage][key] for stage, key in upstream.items()})
            for own, upstream in zip(bundle["own"], bundle["upstream"], strict=True)
        ]
        twins = self.indexes[self.stage].holding(set().union(*bundle["twins"]), trials.stop)
        loaded |= twins.loaded()
        # A part names one device, so what another has computed is computed again.
        ended = [
            units
            for units, record in ended_units(twins, bundle["twins"], bundle["limits"], trials)
            if record["device"] == self._where(self.device)
        ]
        batch = Batch(
            self.shard["seed"],
            trials,
            self.device,
            bundle["shared"],
            cells,
            scratch=self.store / "checkpoints",
            keys=tuple(bundle["keys"]),
            loaded=self.loaded if self.shard["own_code"].keys() & bundle["uses"] else {},
            or_cpu=self.shard["device"] == "auto",
            memo=self.work / "memo",
            ended=ended,
        )
        return batch, loaded

    def _where(self, device: str) -> str:
        """The device as a part's record names it."""
        return self.device_name if device == "cuda" or self.shard["lent_gpus"] else "cpu"

    def _computed(self, function: str, batch: Batch) -> tuple[Batch, Output]:
        """The batch as it was computed in the end, and its output."""
        if batch.device == "cuda":
            try:
                return batch, load(function)(batch)
            except RuntimeError as error:
                reason = gpu_failure(error)
                if not reason:
                    raise
                if not batch.or_cpu:
                    raise UserError(f"The GPU failed: {reason}\nOr set device: auto or cpu.") from None
            self._leave_gpu(reason)
            batch = replace(batch, device="cpu")
        output = load(function)(batch)
        return batch, replace(output, notes=(*output.notes, *self.fallback))

    def _say(self, lines: tuple[str, ...], *, to_user: bool = True) -> None:
        """Each line once: as a warning, or else only in the job's log."""
        for line in set(lines) - self.shown:
            self.shown.add(line)
            if to_user:
                warn(line)
            else:
                print(line, flush=True)


def _clear_checkpoints(batch: Batch) -> None:
    for path in batch.scratch.glob("*-*-*") if batch.scratch else ():
        key, trial, _ = path.name.split("-", 2)
        if key in batch.keys and int(trial) in batch.trials:
            path.unlink(missing_ok=True)


@contextmanager
def _claimed(indexes: list[int], work: Path) -> Iterator[int]:
    """The first entry of `indexes` that no other job of this run holds. A cluster job sees only its own.

    A claim is a file made exclusively, which needs no locks. That of a killed job is taken over.
    """
    for place, index in enumerate(indexes):
        claim = work / f"gpu-{place}.claim"
        with suppress(OSError, ValueError):
            if not psutil.pid_exists(int(claim.read_text())):
                claim.unlink()
        try:
            with claim.open("x") as file:
                file.write(str(os.getpid()))
        except FileExistsError:
            continue
        try:
            yield index
        finally:
            claim.unlink(missing_ok=True)
        return
    yield next(iter(indexes), 0)


def _record(output: Output, device: str) -> dict[str, Any]:
    versions = {
        name: str(sys.modules[module].__version__)
        for name, module in _RECORDED.items()
        if module in sys.modules
    }
    return {
        "labels": output.labels,
        "backend": output.backend,
        "notes": list(output.notes),
        "device": device,
        "bound_to_device": output.bound_to_device,
        "versions": versions | {"python": platform.python_version()},
    }
