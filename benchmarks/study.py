"""Shipped studies from command to report, as a table. Each starts with an empty store and a compiled kernel.

python -m benchmarks.study [STUDY…] [--against COMMIT] [--folder DIR] [--device cuda]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.processes import measure
from benchmarks.revisions import checkouts
from benchmarks.support import processor
from selftrain.core.parallel import available_cores

COLUMNS = ("Study", "Code", "Device", "Time", "`plan` said", "Largest process", "Wall time in the kernel")


def row(study: str, device: str | None) -> list[str]:
    plan = subprocess.run([sys.executable, "-m", "selftrain", "plan", study], capture_output=True, text=True)
    expected = re.search(r"Time: roughly (.*?)\. ", plan.stdout)
    seconds, megabytes = measure(
        "selftrain", "run", study, *(["--config", f"device={device}"] if device else [])
    )
    logs = [path.read_text() for path in Path("results/logs").glob("*/train-*.log")]
    gpus = {name for log in logs for name in re.findall(r"batches on cuda \((.*)\)", log)}
    counted = "".join(log for log in logs if ("batches on cuda" in log) == bool(gpus))
    inside = sum(map(float, re.findall(r"seconds in the kernel: (\S+)", counted)))
    share = inside / seconds / (1 if gpus else available_cores())
    return [
        ", ".join(sorted(gpus)) or "CPU",
        f"{seconds:.1f} s" if seconds < 600 else f"{seconds / 60:.1f} min",
        expected[1] if expected and not gpus else "",
        f"{megabytes:.0f} MB",
        f"{share:.0%}" if inside else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["paper"])
    parser.add_argument("--against", help="a commit to time as well, on its own version of each study")
    parser.add_argument("--folder", type=Path, help="in which to keep the results, as CODE/STUDY/results")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="in place of the study's own setting")
    arguments = parser.parse_args()
    print(f"{processor()}, {available_cores()} cores.\n")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    with tempfile.TemporaryDirectory() as scratch:
        versions = checkouts(arguments.against, Path(scratch))
        for number, study in enumerate(arguments.studies):
            for name, checkout in versions.items():
                os.environ["PYTHONPATH"] = str(checkout / "scripts")
                folder = (arguments.folder or Path(scratch, str(number))) / name / study
                if folder.exists():
                    parser.error(f"{folder} exists already, and the run would reuse its results")
                folder.mkdir(parents=True)
                with chdir(folder):
                    measure("selftrain", "doctor")  # which compiles the kernels
                    print(f"| `{study}` | {name} | {' | '.join(row(study, arguments.device))} |", flush=True)


if __name__ == "__main__":
    main()
