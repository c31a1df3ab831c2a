"""The pipeline's planner, jobs and cubes without Snakemake or figures, for tests that need many runs."""

import json
import uuid
from contextlib import chdir
from pathlib import Path
from unittest import mock

import xarray as xr
from typer.testing import CliRunner

from selftrain.cli.main import app
from selftrain.pipeline.config.parser import parse_config
from selftrain.pipeline.jobs import job, worklists
from selftrain.pipeline.plan.jobs import job_table
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import Site

TO_CUBE = ("generate", "initialize", "train", "aggregate")
TO_FIGURES = (*TO_CUBE, "plot")
TO_REPORT = (*TO_FIGURES, "figure", "tabulate", "report")


def plan(folder, experiments, *, cores=1, gpus=0, recompute=None, **top):
    config = parse_config({"experiments": experiments, **top}, source="config.yaml", folder=Path(folder))
    return make_plan(config, Path(folder) / "results", Site(cores, gpus, 16e9, device="cuda"), recompute)


def run(folder, experiments, *, only=TO_CUBE, **options):
    """Run the jobs of the rules in `only`, and return the plan."""
    planned = plan(folder, experiments, **options)
    jobs, work = job_table(planned), planned.results / ".work" / uuid.uuid4().hex
    # These jobs need no copy of the code.
    with mock.patch.object(worklists, "write_files"), mock.patch.object(planned.source, "copy_to"):
        worklists.write_code(planned, work)
    worklists.write_work(planned, jobs, work)
    for name in jobs:
        if name.startswith(only):
            job.run(work / f"{name}.done")
    return planned


def cube(folder, settings, **options):
    """The cube of one experiment, `a`."""
    run(folder, {"a": settings}, **options)
    return xr.load_dataset(Path(folder) / "results" / "a" / "cube.nc")


def command(folder, *words):
    """What a `selftrain` command other than `run` prints in `folder`. A refusal is raised."""
    return invoked(folder, words).output


def pending(folder, *words):
    """The units that `selftrain plan` would have computed, by stage."""
    return json.loads(invoked(folder, ["plan", "--json", *words]).stdout)["total"]


def invoked(folder, words):
    with chdir(folder):
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
