"""`selftrain.run`: the command of that name, for a notebook or a script."""

import operator
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr
from rich.console import Console

from selftrain.cli.conclusion import conclude
from selftrain.cli.progress import Watcher
from selftrain.core.errors import UserError
from selftrain.core.parallel import available_cores
from selftrain.pipeline.config.locations import find_config
from selftrain.pipeline.config.objects import plain
from selftrain.pipeline.config.parser import Config, load_config, parse_config
from selftrain.pipeline.jobs import warm
from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.jobs.local import run_jobs
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import local_site
from selftrain.pipeline.results.published import open_published


def run(
    config: Mapping[str, Any] | Path | str, *, results: Path | str = "results", cores: int | None = None
) -> dict[str, xr.Dataset]:
    """Compute what is missing on this machine, publish it in `results`, and return each experiment's cube.

    `config` is a file, a shipped study's name, or a mapping like a file's. In a mapping, a range or an array
    is an axis, a data set may be a DataFrame, and paths start from the working folder. The store is the
    command line's. Progress and findings are printed. If an experiment fails, the others finish, and then a
    UserError gives the cause.
    """
    if cores is not None and operator.index(cores) < 1:
        raise UserError(f"cores = {cores} should be at least 1, or None for all.")
    folder = Path(results).expanduser()
    # A cube records its config's place from the folder that holds `results`, which the name must show.
    folder = Path(os.path.abspath(folder)) if folder.name in ("", "..") else folder
    loaded = _loaded(config, folder)
    site = local_site(loaded.device, int(cores or available_cores()), warm=warm.AVAILABLE)
    launch = Launch(make_plan(loaded, folder, site))
    failures = _computed(launch) if launch.jobs else []
    conclude(launch)
    if failures:
        raise UserError("\n".join(line.removeprefix("error: ") for line in failures))
    cubes = {}
    for experiment in loaded.experiments:
        with open_published(folder / experiment.name) as cube:
            cubes[experiment.name] = cube.load()
    return cubes


def _loaded(config: Any, results: Path) -> Config:
    if isinstance(config, str | os.PathLike):
        return load_config([find_config(os.path.expanduser(config))])
    if not isinstance(config, Mapping) or "experiments" not in config:
        raise UserError(
            "config should be a path, a study's name, or a mapping such as "
            "{'experiments': {'mine': {'N': 300, 'M': [0, 1000]}}}."
        )
    return parse_config(plain(config, results), source="config", folder=Path.cwd())


def _computed(launch: Launch) -> list[str]:
    """Returns the failures."""
    plainly: dict[str, Any] = dict.fromkeys(("markup", "highlight", "emoji", "force_jupyter"), False)
    # Jupyter claims to be a terminal, and cannot redraw a bar.
    console = Console(file=sys.stderr, soft_wrap=True, force_terminal=sys.stderr.isatty(), **plainly)
    finished: list[str] = []
    launch.say = console.print
    try:
        launch.open(launch.jobs)
        watcher = Watcher(launch, launch.jobs, finished, console)
        try:
            failed = run_jobs(launch, finished)
        finally:
            watcher.stop()
        return launch.failures(dict.fromkeys(failed, "")) if failed else []
    finally:
        launch.close()
