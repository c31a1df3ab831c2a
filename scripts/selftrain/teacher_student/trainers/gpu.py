"""The fused GPU trainer's host side: it packs runs into launches of `gpu_kernel.train_runs`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from selftrain import caches
from selftrain.status import Status
from selftrain.teacher_student.trainers.gpu_kernel import SECTOR, train_runs
from selftrain.teacher_student.trainers.problem import Options, Outcome, Rows, Runs

MEMORY_SHARE = 0.5  # of the free memory, for one launch; the rest is for copies and for other processes
INTERPRETER_BYTES = 2**30

# (padded d, padded K) -> (rows a tile, warps). Chosen from the compiler's reports: no register is spilled
# inside the loops over rows, and shared memory stays within the 99 KB of consumer cards.
TILINGS = {
    (16, 16): (32, 1),
    (16, 32): (32, 2),
    (32, 16): (32, 4),
    (32, 32): (16, 2),
    (64, 16): (32, 4),
    (64, 32): (32, 4),
    (128, 16): (16, 4),
    (128, 32): (16, 8),
}


def train(rows: Rows, runs: Runs, options: Options, device: str = "cuda") -> Outcome:
    """Run every entry of `runs` in float32. `device` may be "cpu" only under TRITON_INTERPRET=1."""
    count, d, K = runs.w0.shape
    on_gpu = torch.device(device).type == "cuda"
    major, minor = torch.cuda.get_device_capability(device) if on_gpu else (0, 0)
    constants, compiler_options = specialization(d, K, options, 10 * major + minor)
    outcome = Outcome(
        weights=np.empty((count, d, K), np.float32),
        iterations=np.empty(count, np.int32),
        status=np.empty(count, np.int8),
        rate=np.empty(count),
        snapshots=np.empty((count, len(options.checkpoints), d, K), np.float32),
        backend="fused",
    )
    # Triton launches on the current device, wherever its arguments are.
    with torch.cuda.device(device) if on_gpu else nullcontext(), writable_cache():
        budget = int(MEMORY_SHARE * _free_bytes(device)) if on_gpu else INTERPRETER_BYTES
        for batch in launches(runs, options, budget):
            arguments = kernel_arguments(rows, runs, options, batch, device)
            train_runs[(len(batch),)](**arguments, **constants, **compiler_options)
            _collect(arguments, batch, outcome)
            del arguments  # or two launches would be in memory at once
    return outcome


def specialization(
    d: int, K: int, options: Options, capability: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The kernel's constants and the compiler's options on a card of, say, `capability` 90 for sm_90.

    They depend on no run, so neither does a run's result on the others in its launch.
    """
    block_d, block_k = _block(d), _block(K)
    if (block_d, block_k) not in TILINGS:
        largest_d, largest_k = max(TILINGS)
        raise ValueError(f"The GPU kernel takes d ≤ {largest_d} and K ≤ {largest_k}, not d = {d}, K = {K}.")
    block_rows, warps = TILINGS[block_d, block_k]
    constants = {
        "BLOCK_D": block_d,
        "BLOCK_K": block_k,
        "BLOCK_ROWS": block_rows,
        "SIGMOID": options.activation == "sigmoid",
        "BINARY": options.labels == "binary",
        "RELABEL": bool(options.relabel),
        # Three tensor-core products give float32's accuracy. One, plain tf32, drifts far from it.
        "PRECISION": "tf32x3" if capability >= 80 and torch.version.hip is None else "ieee",
    }
    # Two stages load the next tile of rows while this one is in use.
    return constants, {"num_warps": warps, "num_stages": 2, "enable_fp_fusion": True}


def launches(runs: Runs, options: Options, budget: int) -> Iterator[np.ndarray]:
    """Indices of the runs of each launch, in starting order. A launch of several fits in `budget` bytes."""
    count, d, K = runs.w0.shape
    if count == 0:
        return
    N, M = int(runs.N.max()), int(runs.M.max())
    trial_bytes = 4 * ((N + M) * _width(d) + N)
    # The start, the final weights and the checkpoints, and two more columns for the signs and the scalars.
    run_bytes = 4 * _block(K) * (_block(d) * (2 + len(options.checkpoints)) + 2)

    by_trial = np.argsort(runs.trial, kind="stable")
    trials_so_far = np.unique(runs.trial[by_trial], return_inverse=True)[1]
    needed = trials_so_far * trial_bytes + np.arange(count) * run_bytes
    start = 0
    while start < count:
        room = max(0, budget - trial_bytes - run_bytes)
        end = int(np.searchsorted(needed, needed[start] + room, side="right"))
        yield _starting_order(runs, by_trial[start:end])
        start = end


def _starting_order(runs: Runs, batch: np.ndarray) -> np.ndarray:
    """Long runs first, so that none is left to finish alone.

    Among runs within a factor of two in length, a trial's are neighbours, and share its rows in the L2 cache.
    """
    length = runs.N[batch].astype(np.int64) + runs.M[batch]
    return batch[np.lexsort((-length, runs.trial[batch], -np.floor(np.log2(length))))]


def kernel_arguments(
    rows: Rows, runs: Runs, options: Options, batch: np.ndarray, device: str
) -> dict[str, Any]:
    """The run-time arguments of `train_runs` for the runs in `batch`, with room for its outputs."""
    count, (_, d, K) = len(batch), runs.w0.shape
    trials, place = np.unique(runs.trial[batch], return_inverse=True)
    N, M, lam = runs.N[batch], runs.M[batch], runs.lam[batch].astype(np.float32)
    largest_N, largest_M = int(N.max()), int(M.max())

    w0 = np.zeros((count, _block(K), _block(d)), np.float32)
    w0[:, :K, :d] = runs.w0[batch].transpose(0, 2, 1)
    top = np.zeros((count, _block(K)), np.float32)
    top[:, :K] = runs.signs[batch] / K
    spans = [place * largest_N, N, place * largest_M, M]
    settings = [lam, 1 - lam, runs.eta[batch], runs.beta[batch], runs.unlabeled_scale[batch]]
    stops = np.minimum([*options.checkpoints, options.max_iterations], options.max_iterations)

    def tensor(values: np.ndarray, dtype: type = np.float32) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, dtype)).to(device)

    return {
        "x_ptr": _padded_rows(rows.x[:, :largest_N], trials, device),
        "y_ptr": tensor(rows.y[trials, :largest_N]),
        "x_unlabeled_ptr": _padded_rows(rows.x_unlabeled[:, :largest_M], trials, device),
        "w0_ptr": tensor(w0),
        "top_ptr": tensor(top),
        "spans_ptr": tensor(np.stack(spans, axis=1), np.int64),
        "settings_ptr": tensor(np.stack(settings, axis=1)),
        "stops_ptr": tensor(stops, np.int32),
        "kept_ptr": torch.empty((count, len(stops), *w0.shape[1:]), dtype=torch.float32, device=device),
        "endings_ptr": torch.empty((count, 2), dtype=torch.int32, device=device),
        "changes_ptr": torch.empty((count, 2), dtype=torch.float32, device=device),
        "sectors": _width(d) // SECTOR.value,
        "steps": int(options.steps),
        "stride": 1 if options.batches == "full" else int(options.steps),
        "slots": len(stops),
        "tol": float(options.tol),
    }


def _padded_rows(x: np.ndarray, trials: np.ndarray, device: str) -> Tensor:
    """`x[trials]` as one matrix of whole sectors. It has a spare row, so that M = 0 has an address too."""
    _, size, d = x.shape
    padded = torch.zeros((len(trials) * size + 1, _width(d)), dtype=torch.float32, device=device)
    # Trial by trial, so that neither the host nor the device holds a second copy of all rows.
    for place, trial in enumerate(trials):
        padded[place * size : (place + 1) * size, :d] = torch.from_numpy(np.array(x[trial], np.float32))
    return padded


def _collect(arguments: dict[str, Any], batch: np.ndarray, outcome: Outcome) -> None:
    """Wait for a launch, and fill the places of `batch` in `outcome`."""
    _, d, K = outcome.weights.shape
    kept = arguments["kept_ptr"][:, :, :K, :d].cpu().numpy().swapaxes(2, 3)
    iterations, status = arguments["endings_ptr"].cpu().numpy().T
    first, last = arguments["changes_ptr"].cpu().numpy().astype(np.float64).T
    with np.errstate(all="ignore"):
        rate = (last / first) ** (1 / (iterations - 1))
    outcome.weights[batch] = kept[:, -1]
    outcome.snapshots[batch] = kept[:, :-1]
    outcome.iterations[batch] = iterations
    outcome.status[batch] = status
    outcome.rate[batch] = np.where((iterations > 1) & (status != Status.DIVERGED), rate, np.nan)


@contextmanager
def writable_cache() -> Iterator[None]:
    """Compile into this project's cache, or a temporary folder: Triton fails where it cannot write.

    A place that the user has chosen for Triton is left alone.
    """
    if "TRITON_CACHE_DIR" in os.environ or "TRITON_HOME" in os.environ:
        yield
        return
    lasting = _lasting_cache()
    # A launch loads libraries from the folder, and NFS does not let a folder go while they are open.
    place = nullcontext(lasting) if lasting else tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with place as folder, triton.knobs.cache.scope():
        triton.knobs.cache.dir = folder
        yield


def _lasting_cache() -> str | None:
    """Triton's folder in the project's cache, if a file can be made there."""
    if (root := caches.folder()) is not None:
        with suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder = root / "triton"
            folder.mkdir(exist_ok=True)
            with tempfile.TemporaryFile(dir=folder):
                return str(folder)
    return None


def _free_bytes(device: str) -> int:
    """What the driver has left, and what torch holds but does not use."""
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle


def _block(size: int) -> int:
    """Triton's tensors have sides that are powers of two, and its products need at least 16."""
    return max(16, triton.next_power_of_2(size))


def _width(d: int) -> int:
    """Floats a row of x takes in device memory."""
    return triton.cdiv(d, SECTOR.value) * SECTOR.value
