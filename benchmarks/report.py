"""`paper`'s report: its claims, its own figures and the page, in a process that starts cold.

python -m benchmarks.report RESULTS

RESULTS holds a run of `paper`, or of `paper-quick`, whose trials are then repeated to `paper`'s numbers.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.revisions import ROOT, timed
from selftrain.core.files import file_digest
from selftrain.pipeline.config.locations import find_study
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.results.manifests import Manifest

REPEATS = 3
JOB = """
import os, pathlib
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.results.publish import publish_report

publish_report(pathlib.Path("results"), Source(), workers=os.cpu_count())
"""


def enlarge(results: Path) -> None:
    for experiment in load_config([find_study("paper")]).experiments:
        folder = results / experiment.name
        if not folder.exists():
            (results / experiment.name.replace("paper", "paper-quick")).rename(folder)
            cube, trials = xr.load_dataset(folder / "cube.nc"), np.arange(experiment.trials)
            cube = cube.isel(trial=trials % cube.sizes["trial"]).assign_coords(trial=trials)
            cube.assign_attrs(study="paper").to_netcdf(folder / "cube.nc")
            for product in ("cube", "figures"):  # so that the manifests vouch for the new cube
                (manifest := Manifest(folder, product)).amend(cube=file_digest(folder / "cube.nc"))
                manifest.amend(files={name: file_digest(folder / name) for name in manifest.read()["files"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    arguments = parser.parse_args()
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(arguments.results, folder / "results", ignore=shutil.ignore_patterns("store"))
        enlarge(folder / "results")
        for _ in range(REPEATS):
            shutil.rmtree(folder / "results" / "_figures", ignore_errors=True)
            seconds.append(timed(ROOT, folder, sys.executable, "-c", JOB, OMP_NUM_THREADS="1")[0])
    print(f"{min(seconds):.1f} s (best of {REPEATS})")


if __name__ == "__main__":
    main()
