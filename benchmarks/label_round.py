"""The time and memory of one round of `selftrain label`, beside an empty Snakemake run, as Markdown.

python -m benchmarks.label_round [--encoder NAME]

The rows are made up. With an encoder, the texts are also timed through it, once their vectors are stored.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.edit_loop import EMPTY
from benchmarks.support import machine

COMMAND = (sys.executable, "-m", "selftrain")
CLASSES, ROUNDS = 5, 5
# A process starts with its parent's peak memory, so its parent must be a small one.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def made_up(kind: str, rows: int, folder: Path) -> str:
    """Writes data whose row r, counted from 0, has the class r mod CLASSES, and returns its name."""
    rng, y = np.random.default_rng(0), np.arange(rows) % CLASSES
    if kind == "Texts":
        words = rng.zipf(1.3, (rows, 15)) % 5000 + 40 * y[:, None] * (rng.random((rows, 15)) < 0.4)
        texts = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
        pd.DataFrame({"text": texts}).to_csv(folder / "d.csv", index=False)
        return "d.csv"
    if kind == "Pictures":
        (folder / "d").mkdir()
        for row, label in enumerate(y):
            pixels = rng.integers(100, size=(32, 32, 3)) + 30 * label
            Image.fromarray(pixels.astype(np.uint8)).save(folder / "d" / f"{row + 1}.jpg")
        return "d"
    columns = 384 if kind == "Vectors" else 30
    x = rng.normal(0, np.sqrt(8 / columns), (CLASSES, columns))[y] + rng.standard_normal((rows, columns))
    if kind == "Vectors":
        np.save(folder / "d.npy", x.astype(np.float32))
        return "d.npy"
    pd.DataFrame(x.round(4)).add_prefix("x").to_csv(folder / "d.csv", index=False)
    return "d.csv"


def measured(folder: Path, *command: str) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *command], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes * 1024 / 1e9


def line(kind: str, rows: int, encoder: str | None = None) -> str:
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work)
        (folder / "empty.smk").write_text("rule all:\n    input: 'config.yaml'\n")
        measured(folder, *COMMAND, "init", "--data", made_up(kind, rows, folder), "--target", "label")
        if encoder:
            with (folder / "config.yaml").open("a") as config:
                config.write(f"    encoder: {encoder}\n")
        measured(folder, *COMMAND, "label")
        results = []
        for _ in range(ROUNDS):
            table = pd.read_csv(folder / "d.to_label.csv", dtype=str)
            labels = (table["id"].str.removesuffix(".jpg").astype(int) - 1) % CLASSES
            table.assign(label=labels).to_csv(folder / "d.to_label.csv", index=False)
            results.append((measured(folder, *EMPTY)[0], *measured(folder, *COMMAND, "label")))
    empty, seconds, _ = np.median(results, axis=0)
    peak = max(memory for _, _, memory in results)
    title = f"{kind}, embedded" if encoder else kind
    return f"| {title} | {rows:,} | {empty:.1f} | {seconds:.1f} | {seconds / empty:.1f}× | {peak:.2f} GB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--encoder", metavar="NAME")
    parser.add_argument("--rows", type=int, nargs="+", default=[3000, 300_000])
    arguments = parser.parse_args()
    print(machine(), end="\n\n")
    print(f"| Data | Rows | Empty run, s | A round, s | Ratio | Peak memory |\n{'|---' * 6}|")
    for rows in arguments.rows:
        for kind in ("Table", "Vectors", "Texts", *(["Pictures"] if rows <= 10_000 else [])):
            print(line(kind, rows), flush=True)
        if arguments.encoder:
            print(line("Texts", rows, arguments.encoder), flush=True)


if __name__ == "__main__":
    main()
