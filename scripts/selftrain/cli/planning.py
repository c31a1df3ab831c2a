"""`selftrain plan`."""

import json
import sys

from selftrain.messages import duration, size
from selftrain.pipeline.config import load_config
from selftrain.pipeline.locations import find_config
from selftrain.pipeline.plan import Plan, make_plan
from selftrain.pipeline.site import local_site
from selftrain.pipeline.workflow import RESULTS
from selftrain.pipeline.worklists import job_table
from selftrain.task import STAGES
from selftrain.threads import available_cores


def show_plan(name: str | None, *, as_json: bool, cores: int | None, recompute: str | None) -> None:
    config = load_config([find_config(name)])
    # A plan is often made on a login node, so the lack of a GPU here is no error.
    site = local_site(config.device, cores or available_cores(), check=False)
    plan = make_plan(config, RESULTS, site, recompute)
    for notice in plan.notices():
        print(f"warning: {notice}", file=sys.stderr)
    if as_json:
        print(json.dumps({"experiments": plan.pending, "total": plan.totals}, indent=2))
        return
    print("Units to compute (and already stored):\n")
    print(_table(plan))
    jobs = job_table(plan).values()
    if not jobs:
        print("\nEverything is up to date.")
        return
    on_gpus = sum(job["seconds"] for job in jobs if job["gpu"]) / max(site.gpus, 1)
    seconds = on_gpus + sum(job["seconds"] for job in jobs if not job["gpu"]) / min(site.workers, len(jobs))
    print(f"\nCubes to write: {len(plan.cubes)}. Experiments to plot: {len(plan.figures)}.")
    print(f"Jobs: {len(jobs)}; {site.description}.")
    print(f"Time: roughly {duration(seconds)}. Disk: about {size(plan.disk)} more in the store.")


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
