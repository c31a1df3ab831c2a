"""The fused GPU trainer's host side: it packs runs into launches of `gpu_kernel.train_runs`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor
from torch.nn.functional import pad

from selftrain.core import caches
from selftrain.core.devices import in_halves, turn
from selftrain.core.status import Status
from selftrain.tasks.teacher_student.trainers.gpu_kernel import SECTOR, train_runs
from selftrain.tasks.teacher_student.trainers.problem import Options, Outcome, Runs, TrainingRows

MEMORY_SHARE = 0.5  # of the free memory, for one launch; the rest is for copies and for other processes
UPLOAD_FLOATS = 2**22  # at a time: few copies, and no second copy of all rows on the GPU

# (padded d, padded K) -> candidates for (rows a tile, warps), among which `proof` chooses by timing.
# By the compiler's reports they spill few registers or none, and fit in the 99 KB of shared memory that
# consumer GPUs have.
TILINGS = {
    (16, 16): [(32, 1), (32, 2)],
    (16, 32): [(32, 2), (32, 4)],
    (32, 16): [(32, 4), (32, 2)],
    (32, 32): [(16, 2), (32, 4)],
    (64, 16): [(32, 4), (32, 2), (16, 2)],
    (64, 32): [(32, 4), (16, 4)],
    (128, 16): [(16, 4), (32, 4)],
    (128, 32): [(16, 8)],
}


def train(rows: TrainingRows, runs: Runs, options: Options, device: str, tiling: tuple[int, int]) -> Outcome:
    """Run every entry of `runs` in float32, with one of `TILINGS`."""
    count, d, K = runs.w0.shape
    major, minor = torch.cuda.get_device_capability(device)
    constants, compiler_options = specialization(d, K, options, 10 * major + minor, tiling)
    outcome = Outcome(
        weights=np.empty((count, d, K), np.float32),
        iterations=np.empty(count, np.int32),
        status=np.empty(count, np.int8),
        rate=np.empty(count),
        snapshots=np.empty((count, len(options.checkpoints), d, K), np.float32),
        backend="fused",
    )
    seconds = []

    def launch(batch: np.ndarray) -> None:
        arguments = kernel_arguments(rows, runs, options, batch, device)
        with turn():
            start = time.perf_counter()
            train_runs[(len(batch),)](**arguments, **constants, **compiler_options)
            endings = arguments["endings_ptr"].cpu().numpy()  # which waits for the kernel
            seconds.append(time.perf_counter() - start)
        _collect(arguments, endings, batch, outcome)

    # Triton launches on the current device, wherever its arguments are.
    with torch.cuda.device(device), caches.for_triton():
        for batch in launches(runs, options, int(MEMORY_SHARE * _free_bytes(device))):
            in_halves(launch, batch)
    return replace(outcome, kernel_seconds=sum(seconds))


def blocks(d: int, K: int) -> tuple[int, int]:
    """Triton's tensors have sides that are powers of two, and its products need at least 16."""
    return max(16, triton.next_power_of_2(d)), max(16, triton.next_power_of_2(K))


def specialization(
    d: int, K: int, options: Options, capability: int, tiling: tuple[int, int]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The kernel's constants and the compiler's options on a GPU of, say, `capability` 90 for sm_90.

    They depend on no run, so neither does a run's result on the others in its launch.
    """
    (block_d, block_k), (block_rows, warps) = blocks(d, K), tiling
    constants = {
        "BLOCK_D": block_d,
        "BLOCK_K": block_k,
        "BLOCK_ROWS": block_rows,
        "SIGMOID": options.activation == "sigmoid",
        "BINARY": options.labels == "binary",
        "HARD": options.pseudo_labels == "hard",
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
    block_d, block_k = blocks(d, K)
    run_bytes = 4 * block_k * (block_d * (2 + len(options.checkpoints)) + 2)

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
    rows: TrainingRows, runs: Runs, options: Options, batch: np.ndarray, device: str
) -> dict[str, Any]:
    """The run-time arguments of `train_runs` for the runs in `batch`, with room for its outputs."""
    count, (_, d, K) = len(batch), runs.w0.shape
    trials, place = np.unique(runs.trial[batch], return_inverse=True)
    N, M, lam = runs.N[batch], runs.M[batch], runs.lam[batch].astype(np.float32)
    largest_N, largest_M = int(N.max()), int(M.max())

    spans = [place * largest_N, N, place * largest_M, M]
    settings = [lam, 1 - lam, runs.eta[batch], runs.beta[batch], runs.unlabeled_scale[batch]]
    settings += [runs.weight_decay[batch], runs.threshold[batch], runs.growth_limit[batch]]
    stops = np.minimum([*options.checkpoints, options.max_iterations], options.max_iterations)

    def tensor(values: np.ndarray, dtype: type = np.float32) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, dtype)).to(device)

    # The GPU pads and transposes in no time, and gets fewer bytes this way.
    block_d, block_k = blocks(d, K)
    w0 = pad(tensor(runs.w0[batch]).mT, (0, block_d - d, 0, block_k - K)).contiguous()
    return {
        "x_ptr": _padded_rows(rows.x[:, :largest_N], trials, device),
        "y_ptr": tensor(rows.y[trials, :largest_N]),
        "x_unlabeled_ptr": _padded_rows(rows.x_unlabeled[:, :largest_M], trials, device),
        "w0_ptr": w0,
        "top_ptr": pad(tensor(runs.signs[batch] / K), (0, block_k - K)),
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
    target, at_once = padded[:-1].view(len(trials), size, _width(d)), UPLOAD_FLOATS // max(size * d, 1) + 1
    for start in range(0, len(trials), at_once):
        chosen = trials[start : start + at_once]
        # A slice, unlike a list of trials, makes no copy on the host.
        part = x[chosen[0] : chosen[-1] + 1] if chosen[-1] - chosen[0] < len(chosen) else x[chosen]
        target[start : start + at_once, :, :d] = torch.from_numpy(np.require(part, np.float32, ["C", "W"]))
    return padded


def _collect(arguments: dict[str, Any], endings: np.ndarray, batch: np.ndarray, outcome: Outcome) -> None:
    """Fill the places of `batch` in `outcome`."""
    _, d, K = outcome.weights.shape
    kept = arguments["kept_ptr"][:, :, :K, :d].mT.contiguous().cpu().numpy()
    iterations, status = endings.T
    first, last = arguments["changes_ptr"].cpu().numpy().astype(np.float64).T
    with np.errstate(all="ignore"):
        rate = (last / first) ** (1 / (iterations - 1))
    outcome.weights[batch] = kept[:, -1]
    outcome.snapshots[batch] = kept[:, :-1]
    outcome.iterations[batch] = iterations
    outcome.status[batch] = status
    outcome.rate[batch] = np.where((iterations > 1) & (status != Status.DIVERGED), rate, np.nan)


def _free_bytes(device: str) -> int:
    """What the driver has left, and what torch holds but does not use."""
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle


def _width(d: int) -> int:
    """Floats a row of x takes in device memory."""
    return triton.cdiv(d, SECTOR.value) * SECTOR.value
