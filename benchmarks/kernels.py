"""The fused kernels beside torch and JAX, as Markdown: `python -m benchmarks.kernels [--quick]`."""

import argparse
import multiprocessing
import os
import platform
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.support import processor
from selftrain.core.parallel import thread_count
from selftrain.tasks.teacher_student.trainers import cpu_vectors, dispatch, proof
from selftrain.tasks.teacher_student.trainers.problem import Options, Runs, TrainingRows


class Case(NamedTuple):
    """A shape, and how much of it to time."""

    d: int
    K: int
    N: int
    M: int
    trials: int
    iterations: int

    def __str__(self) -> str:
        return f"{self.d}, {self.K}, {self.N}, {self.M}"

    def per_trial(self, seconds: float) -> str:
        """Seconds for one trial of 1,000 iterations."""
        return f"{seconds / self.trials / self.iterations * 1000:.3g}"


PAPER = Case(50, 10, 300, 1000, trials=16, iterations=200)
CASES = (
    PAPER,
    Case(20, 5, 300, 250, trials=64, iterations=200),
    Case(100, 16, 2000, 5000, trials=2, iterations=100),
    Case(37, 7, 333, 1001, trials=16, iterations=200),
)
# Of the distance that the weights travel. It is a median, since rounding can flip a ReLU in any one trial.
AGREEMENT = 0.01


def problem(case: Case) -> tuple[TrainingRows, Runs, Options]:
    """Trials that start near their teachers and never stop early."""
    d, K, N, M, trials, iterations = case
    options = Options(max_iterations=iterations, tol=-1.0)
    rng = np.random.default_rng(0)
    truth = rng.uniform(-2.5, 2.5, (trials, d, K)).astype(np.float32)
    signs = np.ones((trials, K))
    x, x_unlabeled = (rng.standard_normal((trials, count, d), np.float32) for count in (N, M))
    y = np.maximum(x @ truth, 0).mean(2)
    w0 = truth + 0.7 * rng.standard_normal(truth.shape, np.float32)
    each = partial(np.full, trials)
    runs = Runs(w0, signs, np.arange(trials), each(N), each(M), each(1.0), each(0.55), each(1.0), each(0.0))
    return TrainingRows(x, y.astype(np.float32), x_unlabeled), runs, options


def ours(task: tuple[TrainingRows, Runs, Options], device: str, threads: int = 1) -> peers.Contender:
    """The fused kernel, timed from NumPy arrays to NumPy arrays."""

    def train() -> np.ndarray:
        with mock.patch.dict(os.environ, OMP_NUM_THREADS=str(threads)):
            return dispatch.train(*task, device=device, backend="fused").weights

    return train


def best_times(contenders: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Least wall time of each. They take turns, so that a busy spell on the machine falls on all alike."""
    best = dict.fromkeys(contenders, np.inf)
    for _ in range(repeats):
        for name, contender in contenders.items():
            start = time.perf_counter()
            contender()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def race(contenders: dict[str, peers.Contender], w0: np.ndarray, repeats: int) -> dict[str, float]:
    """Warm each contender up, insist that it finds the weights that the first does, and time it."""
    weights = {name: contender() for name, contender in contenders.items()}
    first, expected = next(iter(weights.items()))
    travelled = np.linalg.norm(expected - w0, axis=(1, 2))
    for name, found in weights.items():
        gap = np.median(np.linalg.norm(found - expected, axis=(1, 2)) / travelled)
        if not gap <= AGREEMENT:
            raise SystemExit(f"{name} and {first} disagree by {gap:.2g} of the distance travelled.")
    return best_times(contenders, repeats)


def show(title: str, header: Iterable[str], lines: Iterable[Iterable[str]]) -> None:
    columns = list(header)
    table = "\n".join(f"| {' | '.join(line)} |" for line in [columns, ["---"] * len(columns), *lines])
    print(f"\n### {title}\n\n{table}", flush=True)


def against_peers(case: Case, device: str, repeats: int) -> dict[str, float]:
    task = problem(case)
    return race({"fused": ours(task, device), **peers.contenders(*task, device)}, task[1].w0, repeats)


def speed_up(times: dict[str, float]) -> str:
    return f"{min(seconds for name, seconds in times.items() if name != 'fused') / times['fused']:.2f}×"


def one_core(cases: tuple[Case, ...], repeats: int) -> None:
    """Must have a process of its own: XLA has no thread limit, so the process is tied to one core."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    torch.set_num_threads(1)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    else:
        print("\nThis system cannot tie a process to one core, so JAX may be using several.")
    results = {case: against_peers(case, "cpu", repeats) for case in cases}
    show(
        "One CPU core: seconds for a trial of 1,000 iterations",
        ["d, K, N, M", *results[PAPER], "over the fastest peer"],
        [
            [str(case), *map(case.per_trial, times.values()), speed_up(times)]
            for case, times in results.items()
        ],
    )
    matrix = np.ones((2048, 2048), np.float32)
    with threadpool_limits(1):
        rate = 2 * len(matrix) ** 3 / best_times({"sgemm": lambda: matrix @ matrix}, 2 * repeats)["sgemm"]
    # Two products for each row, and a third for pseudo-labels; a tenth of the unlabeled rows need none.
    d, K, N, M, trials, iterations = PAPER
    floor = 2 * d * K * (2 * N + 2.7 * M) * trials * iterations / rate
    peer = min(seconds for name, seconds in results[PAPER].items() if name != "fused")
    print(
        f"\nAt the first shape the kernel reaches {floor / results[PAPER]['fused']:.0%} of the "
        f"{rate / 1e9:.0f} GFLOP/s of a large SGEMM on this core. "
        f"At that rate it would be {peer / floor:.2f}× the fastest peer."
    )


def thread_scaling(repeats: int) -> None:
    cores = thread_count()
    case = PAPER._replace(trials=32 * min(cores, 8))
    task = problem(case)
    counts = [count for count in (1, 2, 4, 8) if count <= cores]
    times = race({str(count): ours(task, "cpu", threads=count) for count in counts}, task[1].w0, repeats)
    show(
        f"Threads, at d, K, N, M = {case}",
        ["threads", "seconds a trial", "over one thread"],
        [[name, case.per_trial(seconds), f"{times['1'] / seconds:.2f}×"] for name, seconds in times.items()],
    )


def sgemm_rate(repeats: int, size: int = 8192) -> float:
    """Flops a second of a large float32 product, without tf32."""
    torch.backends.cuda.matmul.fp32_precision = "ieee"
    matrix = torch.randn(size, size, device="cuda")
    seconds = best_times({"sgemm": lambda: (matrix @ matrix)[0, 0].item()}, repeats + 1)["sgemm"]
    return 2 * size**3 / seconds


def on_gpu(repeats: int) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    case = PAPER._replace(trials=1000, iterations=1000)
    times = against_peers(case, "cuda", repeats)
    # Two products for each row, and a third for an unlabeled row's pseudo-label.
    flops = 2 * case.d * case.K * (2 * case.N + 3 * case.M) * case.iterations * case.trials
    rate = sgemm_rate(repeats)
    show(
        f"{torch.cuda.get_device_name()}: 1,000 trials of 1,000 iterations, at d, K, N, M = {case}",
        ["trainer", "seconds", f"share of SGEMM's {rate / 1e12:.1f} TFLOP/s"],
        [[name, f"{seconds:.3g}", f"{flops / seconds / rate:.0%}"] for name, seconds in times.items()],
    )
    copying = best_times({"fused": ours(problem(case._replace(iterations=1)), "cuda")}, repeats)["fused"]
    tiling = proof.proven_tiling(case.d, case.K, Options(), "cuda")
    print(
        f"\nThe fused kernel, with {tiling[0]} rows a tile and {tiling[1]} warps, is {speed_up(times)} as "
        "fast as the fastest peer. Its time includes "
        f"{copying:.3g} s of copying rows to the GPU, which the peers' times do not."
    )


def describe_machine(repeats: int) -> None:
    versions = [f"Python {platform.python_version()}"]
    for package in ("numba", "torch", "jax", "triton"):
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    print(
        f"{processor()} ({cpu_vectors.MACHINE[1]}, {cpu_vectors.INSTRUCTION_SET}), {thread_count()} cores; "
        f"{', '.join(versions)}.\nFloat32, T = 10, best of {repeats} runs after a warm-up.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the paper's shape")
    parser.add_argument("--only", choices=["cpu", "cuda"], help="only this device")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each contender")
    arguments = parser.parse_args()
    repeats = arguments.repeats
    if repeats < 1:
        parser.error(f"--repeats {repeats} is less than 1")
    if arguments.only == "cuda" and not torch.cuda.is_available():
        parser.error("--only cuda, but torch finds no CUDA GPU")

    describe_machine(repeats)
    if arguments.only != "cuda":
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
            pool.submit(one_core, CASES[:1] if arguments.quick else CASES, repeats).result()
        thread_scaling(repeats)
    if arguments.only != "cpu" and torch.cuda.is_available():
        on_gpu(repeats)


if __name__ == "__main__":
    main()
