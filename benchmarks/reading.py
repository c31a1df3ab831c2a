"""The processor time and memory that reading a million rows takes: 45 floats, 5 categories and a label.

python -m benchmarks.reading
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from pyarrow import csv

from benchmarks.large_table import NUMBERS, ROWS, TEXTS, WORDS
from benchmarks.revisions import ROOT, timed
from benchmarks.support import machine

READ = """
import pathlib, re, sys, time
from selftrain.io.formats import ReadOptions
from selftrain.io.loader import load_dataset

load_dataset(ReadOptions(pathlib.Path(sys.argv[1])))
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def write_files(folder: Path) -> list[Path]:
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.standard_normal(ROWS) for i in range(NUMBERS)}
    columns |= {f"c{i}": rng.choice(WORDS, ROWS) for i in range(TEXTS)}
    table = pa.table(columns | {"label": rng.integers(2, size=ROWS)})
    paths = [folder / "plain.csv", folder / "decimal-commas.csv", folder / "table.parquet"]
    csv.write_csv(table, paths[0])
    with paths[0].open("rb") as plain, paths[1].open("wb") as german:
        while block := plain.read(1 << 24):
            german.write(block.translate(bytes.maketrans(b",.", b";,")))
    pyarrow.parquet.write_table(table, paths[2])
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print(machine(), f"Best of {repeats}.\n")
    print("| File | CPU seconds | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for path in write_files(Path(scratch)):
            command = (sys.executable, "-c", READ, str(path))
            printed = [timed(ROOT, Path(scratch), *command)[1].split() for _ in range(repeats)]
            seconds, kilobytes = np.array(printed, float).min(axis=0)
            file = f"{path.name}, {path.stat().st_size / 1e6:.0f} MB"
            print(f"| {file} | {seconds:.1f} | {kilobytes * 1024 / 1e9:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
