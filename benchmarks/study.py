"""A shipped study from command to report, and the share of that time inside the CPU kernel.

python -m benchmarks.study [STUDY] [--folder DIR]
"""

import argparse
import re
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.processes import measure
from selftrain.devices import visible_gpus
from selftrain.threads import available_cores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", default="paper")
    parser.add_argument("--folder", type=Path, help="an empty folder in which to keep the results")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(arguments.folder or scratch):
        if Path("results").exists():
            parser.error("the folder has results already, which the run would reuse")
        seconds, megabytes = measure("selftrain", "run", arguments.study)
        logs = "".join(path.read_text() for path in Path("results/logs").glob("*/train-*.log"))
    cores = available_cores()
    print(f"`{arguments.study}` on {cores} cores and {len(visible_gpus())} GPUs: {seconds / 60:.1f} minutes.")
    print(f"The largest process took {megabytes:.0f} MB.")
    if inside := sum(map(float, re.findall(r"seconds in the kernel: (\S+)", logs))):
        print(f"Inside the kernel: {inside / cores / seconds:.1%} of the wall time on every core.")


if __name__ == "__main__":
    main()
