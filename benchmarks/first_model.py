"""`init`, `run` and `export` on a table of 3,000 rows × 20 columns with 60 labels, from an empty cache.

python -m benchmarks.first_model [--against COMMIT]
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.few_labels_cost import Size, made_up
from benchmarks.revisions import checkouts, timed

COMMANDS = (("init", "--data", "t.csv"), ("run",), ("export", "t", "model"))


def one_round(checkout: Path, folder: Path) -> list[float]:
    x, y = made_up(Size(3000, 20, 3, 60))
    table = pd.DataFrame(x).add_prefix("x").assign(label=np.where(y < 0, "", y.astype(str)))
    table.to_csv(folder / "t.csv", index=False)
    program = (sys.executable, "-m", "selftrain")
    return [
        timed(checkout, folder, *program, *words, SELFTRAIN_CACHE=f"{folder}/cache")[0] for words in COMMANDS
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", help="a commit to time as well")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        places = checkouts(arguments.against, Path(scratch))
        turns = [
            {
                name: one_round(checkout, Path(tempfile.mkdtemp(dir=scratch)))
                for name, checkout in places.items()
            }
            for _ in range(arguments.repeats)
        ]
    print(f"Seconds, as the median of {len(turns)} rounds:\n\n| | init | run | export | All |\n{'|---' * 5}|")
    for name in places:
        rounds = [[*turn[name], sum(turn[name])] for turn in turns]
        medians = [f"{statistics.median(seconds):.1f}" for seconds in zip(*rounds, strict=True)]
        print(f"| {name} | {' | '.join(medians)} |")


if __name__ == "__main__":
    main()
