"""How long the host keeps a GPU waiting during `paper`, with the launch stubbed. It needs no GPU.

python -m benchmarks.host [--against COMMIT] [--host-cores 16]

A launch sleeps for its flops at 10 TFLOP/s. On a machine with fewer than `--host-cores` cores it sleeps
longer in proportion, so that the host has as many core-seconds a launch as that host would. What a real GPU
would do itself, such as padding the rows, is done by the host and counts against it. Starting CUDA is free.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.revisions import checkouts, timed
from selftrain.core.parallel import available_cores

NVIDIA_SMI = '#!/bin/sh\ncase "$1" in *mode) echo "GPU-0, 580, 80000, Default";; *) echo GPU-0;; esac\n'


def launches(checkout: Path, folder: Path, slowdown: float) -> np.ndarray:
    """When each launch began and ended."""
    (folder / "nvidia-smi").write_text(NVIDIA_SMI)
    (folder / "nvidia-smi").chmod(0o755)
    timed(
        checkout,
        folder,
        *(sys.executable, "-m", "selftrain", "run", "paper", "--config", "device=cuda"),
        PYTHONPATH=str(Path(__file__).with_name("stubbed")),
        PATH=f"{folder}{os.pathsep}{os.environ['PATH']}",
        SELFTRAIN_CACHE=str(folder / "cache"),
        TRITON_INTERPRET="1",  # which needs no driver
        STUB_SLOWDOWN=str(slowdown),
        STUB_LAUNCHES=str(folder / "launches"),
    )
    return np.sort(np.loadtxt(folder / "launches"), axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", help="a commit to time as well")
    parser.add_argument("--host-cores", type=int, default=16)
    arguments = parser.parse_args()
    slowdown, first = max(1, arguments.host_cores / available_cores()), 0.0
    print(f"{available_cores()} cores, with launches {slowdown:g}× as long. From first launch to last:\n")
    print("| | Launches | Seconds in them | Seconds between | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, checkout in checkouts(arguments.against, Path(scratch)).items():
            starts, ends = launches(checkout, Path(tempfile.mkdtemp(dir=scratch)), slowdown).T
            busy, idle = np.sum(ends - starts), np.sum(starts[1:] - ends[:-1])
            first = first or idle
            print(f"| {name} | {len(starts)} | {busy:.0f} | {idle:.1f} | {idle / first:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
