"""How the time and memory of `auto` grow with rows, classes and columns, as Markdown.

python -m benchmarks.few_labels_cost
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks.support import machine
from selftrain import SelfTrainer


class Size(NamedTuple):
    rows: int
    columns: int
    classes: int
    labels: int


# The second of each pair has ten times the rows, classes or columns of the first.
PAIRS = (
    (Size(10_000, 50, 3, 100), Size(100_000, 50, 3, 100)),
    (Size(20_000, 50, 15, 75), Size(20_000, 50, 150, 750)),
    (Size(20_000, 384, 15, 75), Size(20_000, 384, 150, 750)),
    (Size(3000, 300, 3, 100), Size(3000, 3000, 3, 100)),
)


def made_up(size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Unit Gaussians whose centres lie about four apart. The first rows have labels."""
    rng, y = np.random.default_rng(0), np.arange(size.rows) % size.classes
    centres = rng.normal(0, np.sqrt(8 / size.columns), (size.classes, size.columns))
    x = centres[y] + rng.standard_normal((size.rows, size.columns))
    return x.astype(np.float32), np.where(np.arange(size.rows) < size.labels, y, -1)


def fitted(size: Size) -> tuple[float, float]:
    """The seconds to fit and to label every row, and this process's peak gigabytes."""
    x, y = made_up(size)
    start = time.perf_counter()
    SelfTrainer().fit(x, y).predict(x)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def growth() -> None:
    print(f"| Rows | Columns | Classes | Labels | Seconds | Peak memory |\n{'|---' * 6}|")
    for pair in PAIRS:
        results = []
        for size in pair:
            with ProcessPoolExecutor(1) as pool:
                results.append(pool.submit(fitted, size).result())
        ratios = ("", f" ({results[1][0] / results[0][0]:.1f}×)")
        for size, (seconds, peak), ratio in zip(pair, results, ratios, strict=True):
            counts = " | ".join(f"{count:,}" for count in size)
            print(f"| {counts} | {seconds:.1f}{ratio} | {peak:.2f} GB |", flush=True)


if __name__ == "__main__":
    print(machine(), end="\n\n")
    growth()
