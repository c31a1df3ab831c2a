"""Shipped studies from command to report, beside what `plan` expected, as a table.

python -m benchmarks.study [STUDY…] [--folder DIR] [--device cuda]
"""

import argparse
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.processes import measure
from benchmarks.support import processor
from selftrain.core.parallel import available_cores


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
        f"`{study}`",
        ", ".join(sorted(gpus)) or "CPU",
        f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:.1f} min",
        expected[1] if expected and not gpus else "",
        f"{megabytes:.0f} MB",
        f"{share:.0%}" if inside else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["paper"])
    parser.add_argument("--folder", type=Path, help="an empty folder in which to keep one study's results")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="in place of the study's own setting")
    arguments = parser.parse_args()
    print(f"{processor()}, {available_cores()} cores.\n")
    print(
        f"| Study | Device | Time | `plan` said | Largest process | Wall time in the kernel |\n{'|---' * 6}|"
    )
    for study in arguments.studies:
        with tempfile.TemporaryDirectory() as scratch, chdir(arguments.folder or scratch):
            if Path("results").exists():
                parser.error("the folder has results already, which the run would reuse")
            print(f"| {' | '.join(row(study, arguments.device))} |", flush=True)


if __name__ == "__main__":
    main()
