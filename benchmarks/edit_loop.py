"""From an edit to the report, against an empty Snakemake run.

python -m benchmarks.edit_loop [--against COMMIT]

The config is fixed here, so that commits with different demos do the same work.
"""

import argparse
import re
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.revisions import checkouts, timed

RUN = (sys.executable, "-m", "selftrain", "run")
CONFIG = """
experiments:
  demo:
    title: Tensor against random initialization
    d: 20
    K: 5
    M: [0, 400, 1600]
    N: [200, 300, 400]
    lam: [0.5, 0.8]
    init: [tensor, random]
    trials: 20
"""
EMPTY = (sys.executable, "-m", "snakemake", "--cores", "all", "--snakefile", "empty.smk")


def one_round(checkout: Path, folder: Path, number: int) -> dict[str, float]:
    config = folder / "config.yaml"
    seconds = {"Empty Snakemake run": timed(checkout, folder, *EMPTY)[0]}
    for edit, line in (
        ("One more trial", f"trials: {21 + number}"),
        ("A new title", f"title: Take {number}"),
    ):
        config.write_text(re.sub(rf"{line.split()[0]} .*", line, config.read_text("utf-8")), "utf-8")
        seconds[edit] = timed(checkout, folder, *RUN)[0]
    return seconds | {"No edit": timed(checkout, folder, *RUN)[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", help="a commit to time as well")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        places = {}
        for name, checkout in checkouts(arguments.against, Path(scratch)).items():
            folder = Path(tempfile.mkdtemp(dir=scratch))
            (folder / "config.yaml").write_text(CONFIG)
            (folder / "empty.smk").write_text("rule all:\n    input: 'config.yaml'\n")
            timed(checkout, folder, *RUN)
            places[name] = checkout, folder
        # The checkouts take turns, so that the machine's drift meets both alike.
        turns = [{name: one_round(*places[name], n) for name in places} for n in range(arguments.repeats)]
        for name in places:
            rounds = [turn[name] for turn in turns]
            medians = {edit: statistics.median(each[edit] for each in rounds) for edit in rounds[0]}
            print(
                f"\n{name}, median of {len(rounds)} rounds:\n\n"
                "| | Seconds | Against the empty run |\n|---|---|---|"
            )
            for edit, seconds in medians.items():
                print(f"| {edit} | {seconds:.2f} | {seconds / medians['Empty Snakemake run']:.2f}× |")


if __name__ == "__main__":
    main()
