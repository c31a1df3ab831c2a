"""How the time and memory of `auto` grow with rows, classes and columns, as Markdown.

python -m benchmarks.few_labels_cost
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.edit_loop import EMPTY
from benchmarks.revisions import ROOT, timed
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


def commands() -> None:
    x, y = made_up(Size(3000, 20, 3, 60))
    table = pd.DataFrame(x).add_prefix("x").assign(label=np.where(y < 0, "", y.astype(str)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table.to_csv(folder / "t.csv", index=False)
        (folder / "empty.smk").write_text("rule all:\n    input: 't.csv'\n")
        empty = float(np.median([timed(ROOT, folder, *EMPTY)[0] for _ in range(5)]))
        parts = [
            timed(ROOT, folder, sys.executable, "-m", "selftrain", *words, SELFTRAIN_CACHE=f"{folder}/cache")[
                0
            ]
            for words in (["init", "--data", "t.csv"], ["run"], ["export", "t", "model"])
        ]
    each = " + ".join(f"{seconds:.1f}" for seconds in parts)
    print(
        f"\ninit, run and export on 3,000 × 20: {each} s, {sum(parts) / empty:.1f}× an empty Snakemake run "
        f"({empty:.2f} s)"
    )


if __name__ == "__main__":
    print(machine(), end="\n\n")
    growth()
    commands()
