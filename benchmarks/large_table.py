"""The peak memory of `selftrain run` on a CSV file of a million rows × 50 columns, 1% of them labeled.

    python -m benchmarks.large_table

Memory is resident memory, sampled 20 times a second and summed over all the run's processes. Pages that they
share count once for each.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import yaml
from pyarrow import csv

from benchmarks.support import machine

ROWS, NUMBERS, TEXTS, BLOCK = 1_000_000, 45, 5, 50_000
WORDS = np.array(["north", "east", "south", "west"])
EXPERIMENT = {"task": "classification", "dataset": "large.csv", "max_iterations": 2, "trials": 2}


def write_table(path: Path) -> None:
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, ROWS, BLOCK):
            y = rng.integers(2, size=BLOCK)
            x = (rng.standard_normal((NUMBERS, BLOCK)) + 0.3 * y).round(4)
            columns = {f"x{i}": pa.array(x[i], mask=rng.random(BLOCK) < 0.01) for i in range(NUMBERS)}
            columns |= {f"c{i}": pa.array(rng.choice(WORDS, BLOCK)) for i in range(TEXTS)}
            columns["label"] = pa.array(y, mask=rng.random(BLOCK) > 0.01)
            csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=start == 0))


def measure(folder: Path, cores: int) -> tuple[int, int, float]:
    """The peak bytes of the largest process and of all together, and the seconds taken."""
    command = [sys.executable, "-m", "selftrain", "run", "--cores", str(cores)]
    largest, together, start = 0, 0, time.perf_counter()
    run = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.Error):  # a job may end between the listing and the reading
            sizes = [process.memory_info().rss for process in (run, *run.children(recursive=True))]
            largest, together = max(largest, *sizes), max(together, sum(sizes))
        time.sleep(0.05)
    if run.returncode:
        raise SystemExit("The run failed.")
    return largest, together, time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_table(folder / "large.csv")
        # Short shards give each trial a job, so that two hold the table at once.
        config = {"device": "cpu", "shard_minutes": 0.001, "experiments": {"large": EXPERIMENT}}
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        size = (folder / "large.csv").stat().st_size
        largest, together, seconds = measure(folder, cores=2)
    print(machine(), "\n\n| File | Cores | Largest process | All processes | Time |\n|---|---|---|---|---|")
    print(f"| {size / 1e6:.0f} MB | 2 | {largest / 1e9:.2f} GB | {together / 1e9:.2f} GB | {seconds:.0f} s |")


if __name__ == "__main__":
    main()
