"""What each training setting costs beside the plain kernel, and the plain kernel beside another commit's.

python -m benchmarks.variants [--against COMMIT] [--device cuda]
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import selftrain
from benchmarks.revisions import ROOT, checkouts, timed

D, K, N, M, ITERATIONS = 50, 10, 300, 1000, 100
BINARY = {"activation": "sigmoid", "labels": "binary"}
VARIANTS: dict[str, dict[str, Any]] = {
    "plain": {},
    "momentum": {"beta": 0.3},
    "frozen pseudo-labels": {"relabel": False},
    "full batches": {"batches": "full"},
    "weight decay": {"weight_decay": 0.001},
    "warm-up of 5 more iterations": {"warmup": 5},
    "binary labels": BINARY,
    "binary, hard labels": BINARY | {"pseudo_labels": "hard"},
    "binary, threshold": BINARY | {"threshold": 0.6},
    "binary, hard, threshold, decay and warm-up": BINARY
    | {"pseudo_labels": "hard", "threshold": 0.6, "weight_decay": 0.001, "warmup": 5},
}


def best_times(names: list[str], device: str, repeats: int) -> dict[str, float]:
    """On the same rows, with no trial stopping early. The variants take turns."""
    rng, trials = np.random.default_rng(0), 8 if device == "cpu" else 1000
    truth = rng.uniform(-2.5, 2.5, (trials, D, K)).astype(np.float32)
    x, unlabeled = (rng.standard_normal((trials, rows, D), np.float32) for rows in (N, M))
    w0 = truth + 0.7 * rng.standard_normal(truth.shape, np.float32)
    real = np.maximum(x @ truth, 0).mean(2) + rng.standard_normal((trials, N), np.float32)
    binary = (2 * rng.random((trials, N)) < 1 + np.tanh(x @ truth / 2).mean(2)).astype(np.float32)
    common: dict[str, Any] = {
        "lam": 0.55,
        "eta": 1.0,
        "max_iterations": ITERATIONS,
        "tol": 0,
        "device": device,
    }
    best = dict.fromkeys(names, np.inf)
    for _ in range(1 + repeats):
        for name in names:
            y, start = binary if "labels" in VARIANTS[name] else real, time.perf_counter()
            result = selftrain.self_train(w0, x, y, unlabeled, backend="fused", **common, **VARIANTS[name])
            best[name] = min(best[name], time.perf_counter() - start)
            if (result.iterations != ITERATIONS).any():
                raise SystemExit(f"{name}: a trial stopped early, so the times do not compare.")
    return {name: seconds / trials / ITERATIONS * 1000 for name, seconds in best.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", help="a commit whose plain kernel is timed as well")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only:
        return print(json.dumps(best_times(arguments.only, arguments.device, 10)))
    best: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for label, checkout in 3 * list(checkouts(arguments.against, Path(scratch)).items()):
            command = [sys.executable, "-m", "benchmarks.variants", "--device", arguments.device, "--only"]
            command += VARIANTS if checkout == ROOT else ["plain"]
            for name, seconds in json.loads(timed(checkout, ROOT, *command, OMP_NUM_THREADS="1")[1]).items():
                row = name if checkout == ROOT else f"{name}, at {label}"
                best[row] = min(seconds, best.get(row, np.inf))
    print("| Variant | Seconds for a trial of 1,000 iterations | Against plain |\n|---|---|---|")
    for name, seconds in best.items():
        print(f"| {name} | {seconds:.3g} | {seconds / best['plain']:.2f}× |")


if __name__ == "__main__":
    main()
