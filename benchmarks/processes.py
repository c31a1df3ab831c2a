"""Times whole commands, and finds their peak memory."""

import subprocess
import sys

# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", *sys.argv[1:]], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(*words: str, repeats: int = 1) -> tuple[float, float]:
    """The least seconds of some runs of `python -m WORDS`, and the peak megabytes of its largest process."""
    command = [sys.executable, "-c", LAUNCHER, *words]
    runs = [subprocess.check_output(command, text=True).split() for _ in range(repeats)]
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return min(float(seconds) for seconds, _ in runs), max(float(peak) for _, peak in runs) / unit
