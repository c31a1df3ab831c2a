"""The fused CPU trainer: threads take runs from a queue, and each run stays on one thread."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import get_type_hints

import numba
import numpy as np
from numba import types

from selftrain.core import status as statuses
from selftrain.core.parallel import thread_count
from selftrain.tasks.teacher_student import compiled
from selftrain.tasks.teacher_student.trainers import cpu_kernel, cpu_tiles, cpu_vectors
from selftrain.tasks.teacher_student.trainers.cpu_kernel import KernelSettings, workspace
from selftrain.tasks.teacher_student.trainers.problem import Options, Outcome, Runs, TrainingRows


def train(rows: TrainingRows, runs: Runs, options: Options) -> Outcome:
    """Run every entry of `runs` in float32. No result depends on the other runs or on the threads."""
    _check_shapes(rows, runs)
    count, d, K = runs.w0.shape
    x, y, x_unlabeled, w0, signs = (
        np.require(values, np.float32, ["C", "ALIGNED"])
        for values in (rows.x, rows.y, rows.x_unlabeled, runs.w0, runs.signs)
    )
    checkpoints = np.array(options.checkpoints, np.int64)
    subsets = 1 if options.batches == "full" else options.steps
    kept = np.empty((count, len(checkpoints) + 1, d, K), np.float32)
    iterations, status, rate = np.empty(count, np.int32), np.empty(count, np.int8), np.empty(count)
    sizes = runs.N.astype(np.int64) + runs.M
    train_one = kernel()

    def work(queue: Iterator[int]) -> None:
        space = workspace(d, K, int(sizes.max(initial=0)), subsets)
        for run in queue:
            trial, settings = runs.trial[run], _settings(runs, run, options, subsets)
            iterations[run], status[run], rate[run] = train_one(
                x[trial],
                y[trial],
                x_unlabeled[trial],
                w0[run],
                signs[run],
                checkpoints,
                kept[run],
                settings,
                space,
            )

    # Largest first, so that no thread starts a long run as the others finish.
    start = time.perf_counter()
    _share(work, np.argsort(-sizes, kind="stable").tolist())
    seconds = time.perf_counter() - start
    return Outcome(
        kept[:, -1].copy(), iterations, status, rate, kept[:, :-1], "fused", kernel_seconds=seconds
    )


@cache
def kernel() -> Callable[..., tuple[int, int, float]]:
    """`cpu_kernel.train_one` as machine code."""
    return compiled.entry_point(cpu_kernel.train_one, _signature(), entry_name())


def entry_name() -> str:
    modules = (cpu_kernel, cpu_tiles, cpu_vectors, statuses, sys.modules[__name__])
    return compiled.entry_name("cpu-kernel", modules, cpu_vectors.INSTRUCTION_SET)


def _signature() -> tuple[types.Type, ...]:
    """The types of `train_one`'s arguments. Every array is C-contiguous."""
    vector, matrix = (types.Array(types.float32, axes, "C", readonly=True) for axes in (1, 2))
    scalars = {int: types.int64, float: types.float64, bool: types.boolean}
    fields = [scalars[kind] for kind in get_type_hints(KernelSettings).values()]
    settings = types.NamedTuple(fields, KernelSettings)
    space = numba.typeof(workspace(d=1, K=1, rows=1, subsets=1))
    checkpoints, kept = types.int64[::1], types.float32[:, :, ::1]
    return matrix, vector, matrix, matrix, vector, checkpoints, kept, settings, space


def _settings(runs: Runs, run: int, options: Options, subsets: int) -> KernelSettings:
    return KernelSettings(
        N=int(runs.N[run]),
        M=int(runs.M[run]),
        unlabeled_scale=float(runs.unlabeled_scale[run]),
        lam=float(runs.lam[run]),
        eta=float(runs.eta[run]),
        beta=float(runs.beta[run]),
        weight_decay=float(runs.weight_decay[run]),
        threshold=float(runs.threshold[run]),
        growth_limit=float(runs.growth_limit[run]),
        steps=options.steps,
        subsets=subsets,
        max_iterations=options.max_iterations,
        tol=options.tol,
        sigmoid=options.activation == "sigmoid",
        binary=options.labels == "binary",
        hard=options.pseudo_labels == "hard",
        relabel=options.relabel,
    )


def _check_shapes(rows: TrainingRows, runs: Runs) -> None:
    """The kernel checks no bounds, so a caller's slip must not reach it."""
    count, d, K = runs.w0.shape
    if not (
        min(d, K) >= 1
        and rows.x.shape[2:] == rows.x_unlabeled.shape[2:] == (d,)
        and rows.y.shape == rows.x.shape[:2]
        and runs.signs.shape == (count, K)
        and np.all((runs.N >= 1) & (rows.x.shape[1] >= runs.N))
        and np.all((runs.M >= 0) & (rows.x_unlabeled.shape[1] >= runs.M))
    ):
        raise ValueError("The runs ask for rows or columns that the data does not have.")


def _share(work: Callable[[Iterator[int]], None], items: list[int]) -> None:
    """Call `work` on every thread, with iterators that between them yield each item once."""
    pending = deque(items)

    def queue() -> Iterator[int]:
        while True:
            try:
                yield pending.popleft()
            except IndexError:
                return

    helpers = min(thread_count(), len(items)) - 1
    with ThreadPoolExecutor(max(helpers, 1)) as pool:
        try:
            futures = [pool.submit(work, queue()) for _ in range(helpers)]
            work(queue())
        finally:
            pending.clear()  # After Ctrl-C, the other threads stop at the end of their current run.
        for future in futures:
            future.result()
