"""What the benchmarks share."""

import io
import os
import platform
from contextlib import redirect_stdout, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xarray as xr

from selftrain.pipeline.config.parser import parse_config
from selftrain.pipeline.jobs import job
from selftrain.pipeline.jobs.worklists import write_code, write_work
from selftrain.pipeline.plan.jobs import job_table
from selftrain.pipeline.plan.planner import Plan, make_plan
from selftrain.pipeline.plan.site import local_site


def processor() -> str:
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return platform.processor() or platform.machine()


def machine() -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "pandas", "pyarrow"))
    return f"{processor()}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}."


def listed_jobs(folder: Path, document: dict[str, Any]) -> tuple[Plan, dict[str, Path]]:
    """Plan a config for one core and write its work lists. Returns each job's flag file, in running order."""
    config = parse_config(document, source="benchmark", folder=folder)
    plan = make_plan(config, folder / "results", local_site(config.device, 1))
    jobs, work = job_table(plan), plan.results / ".work" / "benchmark"
    write_code(plan, work)
    write_work(plan, jobs, work)
    return plan, {name: work / f"{name}.done" for name in jobs}


def cubes_of(folder: Path, experiments: dict[str, dict[str, Any]], seed: int = 0) -> dict[str, xr.Dataset]:
    """Run classification experiments with the pipeline's own jobs, but without Snakemake or figures."""
    experiments = {name: {"task": "classification", **settings} for name, settings in experiments.items()}
    document = {"seed": seed, "device": "cpu", "experiments": experiments}
    plan, flag_files = listed_jobs(folder, document)
    with redirect_stdout(io.StringIO()):
        for name, flag_file in flag_files.items():
            if name.startswith(("generate", "initialize", "train", "aggregate")):
                job.run(flag_file)
    return {name: xr.load_dataset(plan.results / name / "cube.nc") for name in experiments}
