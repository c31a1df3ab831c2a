"""`selftrain plan`."""

import json
from argparse import Namespace
from contextlib import chdir
from pathlib import Path

from selftrain.core.errors import warn
from selftrain.core.parallel import available_cores
from selftrain.core.task import STAGES
from selftrain.core.text import duration, size
from selftrain.pipeline.config.locations import RESULTS, find_config
from selftrain.pipeline.config.parser import Config, load_config
from selftrain.pipeline.plan.jobs import START_SECONDS, can_be_timed, job_table, seconds_left
from selftrain.pipeline.plan.planner import Plan, make_plan
from selftrain.pipeline.plan.reasons import reasons
from selftrain.pipeline.plan.site import Site, cluster_site, local_site
from selftrain.pipeline.snakemake import driver
from selftrain.pipeline.snakemake.cluster import is_cluster


def show_plan(
    name: str | None,
    *,
    as_json: bool,
    cores: int | None,
    profiles: list[str],
    recompute: str | None,
    assignments: list[str],
) -> None:
    if not profiles and not driver.has_default_profile():
        config = load_config([find_config(name)], assignments=assignments)
        # A plan is often made on a login node, so the lack of a GPU here is no error.
        site = local_site(config.device, cores or available_cores(), hypothetical=True)
        return _show(make_plan(config, RESULTS, site, recompute), as_json)
    # A profile may name config files, settings and a working folder, which a run would use.
    options = driver.parsed([word for profile in profiles for word in ("--profile", profile)])[1]
    directory = Path(options.directory or ".")
    paths = [*map(Path, options.configfile or ())]
    if name or not paths:
        paths.insert(0, find_config(name, directory))
    if options.directory:
        paths = [path.absolute() for path in paths]
    working, results = (directory, RESULTS) if directory.is_dir() else (Path(), directory / RESULTS)
    with chdir(working):
        config = load_config(paths, driver.config_overrides(options), assignments)
        _show(make_plan(config, results, _site(config, cores, options), recompute), as_json)


def _show(plan: Plan, as_json: bool) -> None:
    why = reasons(plan)
    for message in plan.warnings():
        warn(message)
    if as_json:
        print(json.dumps({"experiments": plan.pending, "total": plan.totals, "reasons": why}, indent=2))
        return
    print("Units to compute (and already stored):\n")
    print(_table(plan))
    jobs = job_table(plan)
    if not jobs:
        print("\nEverything is up to date.")
        return
    lines = [f"  {name}: {'; '.join(phrases)}" for name, phrases in why.items()]
    lines += [
        f"  {exhibit.place}: it is new, or it or one of its cubes has changed" for exhibit in plan.exhibits
    ]
    print("\nWhy:", *(lines or ["  only the report is out of date"]), sep="\n")
    print(f"\nCubes to write: {len(plan.cubes)}. Experiments to plot: {len(plan.figures)}.")
    print(f"Jobs: {len(jobs)}; {plan.site.description(plan.on_gpu)}.")
    if can_be_timed(jobs.values(), plan):
        print(
            f"Time: roughly {duration(START_SECONDS + seconds_left(jobs, plan.site.workers, {}))}.", end=" "
        )
    print(f"Disk: about {size(plan.disk)} more in the store.")


def _site(config: Config, cores: int | None, options: Namespace) -> Site:
    gpus = getattr((options.resources or {}).get("gpu"), "value", None)
    if is_cluster(options.jobs, options):
        return cluster_site(config.device, options.jobs, gpus)
    cores = cores or options.cores or options.jobs or available_cores()
    return local_site(config.device, min(cores, options.jobs or cores), gpus, hypothetical=True)


def _table(plan: Plan) -> str:
    rows = [["experiment", "cells", "trials", *STAGES]]
    for sweep in plan.sweeps:
        name, trials = sweep.experiment.name, sweep.experiment.trials
        counts = [
            f"{n:,} ({len(sweep.steps[stage]) * trials - n:,})" for stage, n in plan.pending[name].items()
        ]
        rows.append([name, f"{len(sweep.keys):,}", f"{trials:,}", *counts])
    rows.append(["total", "", "", *(f"{count:,}" for count in plan.totals.values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]) for first, *others in rows
    )
