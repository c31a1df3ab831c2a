"""`paper`'s report: its claims, its own figures and the page, in a process that starts cold.

python -m benchmarks.report RESULTS [--against COMMIT]

RESULTS holds a run of `paper`, or of `paper-quick`, whose trials are then repeated to `paper`'s numbers.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.revisions import checkouts, timed
from selftrain.core.files import file_digest
from selftrain.pipeline.config.locations import find_study
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.results.manifests import Manifest

REPEATS = 3
JOB = """
import inspect, os, pathlib
try:
    from selftrain.pipeline.plan.source import Source
    from selftrain.pipeline.results.publish import publish_report
except ImportError:  # a commit with the layout of release 0.1.0
    from selftrain.pipeline.results import publish_report
    from selftrain.pipeline.source import Source

parallel = "workers" in inspect.signature(publish_report).parameters
publish_report(pathlib.Path("results"), Source(), **({"workers": os.cpu_count()} if parallel else {}))
"""


def enlarge(results: Path) -> None:
    for experiment in load_config([find_study("paper")]).experiments:
        folder = results / experiment.name
        if not folder.exists():
            (results / experiment.name.replace("paper", "paper-quick")).rename(folder)
            cube, trials = xr.load_dataset(folder / "cube.nc"), np.arange(experiment.trials)
            cube = cube.isel(trial=trials % cube.sizes["trial"]).assign_coords(trial=trials)
            cube.assign_attrs(study="paper").to_netcdf(folder / "cube.nc")
            for product in ("cube", "figures"):  # so that the stamps vouch for the new cube
                (stamp := Manifest(folder, product)).amend(cube=file_digest(folder / "cube.nc"))
                stamp.amend(files={name: file_digest(folder / name) for name in stamp.read()["files"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--against", help="a commit to time as well")
    arguments = parser.parse_args()
    best: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(arguments.results, folder / "results", ignore=shutil.ignore_patterns("store"))
        enlarge(folder / "results")
        for name, checkout in list(checkouts(arguments.against, folder).items()) * REPEATS:
            shutil.rmtree(folder / "results" / "_figures", ignore_errors=True)
            seconds = timed(checkout, folder, sys.executable, "-c", JOB, OMP_NUM_THREADS="1")[0]
            best[name] = min(seconds, best.get(name, seconds))
    for name, seconds in best.items():
        print(f"{name}: {seconds:.1f} s, {seconds / next(iter(best.values())):.2f}× (best of {REPEATS})")


if __name__ == "__main__":
    main()
