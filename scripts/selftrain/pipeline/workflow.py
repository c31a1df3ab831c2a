"""What the Snakefile's rules ask of a run.

Only Snakemake's main process plans. A cluster job parses the Snakefile again, perhaps after the config has
been edited, and reads its run's job table instead.
"""

from __future__ import annotations

import json
import math
import shlex
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from selftrain.errors import UserError
from selftrain.messages import explain
from selftrain.pipeline.cluster import check_submission, is_cluster, placement
from selftrain.pipeline.files import write_json
from selftrain.pipeline.published import CUBE, DRAWING, REPORTING
from selftrain.pipeline.source import PARSED
from selftrain.threads import available_cores

if TYPE_CHECKING:
    from selftrain.pipeline.lock import Lock
    from selftrain.pipeline.plan import Plan

RESULTS = Path("results")
BASE_MB = {False: 1000, True: 4000}  # the interpreter and its libraries, without and with CUDA


@dataclass
class Request:
    """What `selftrain run` tells the Snakefile, which it runs in its own process, and hears back."""

    config: Path | None = None
    recompute: str | None = None
    say: Callable[[str], None] = lambda line: print(line, file=sys.stderr)
    run: Run | None = None


@contextmanager
def _without_traceback() -> Iterator[None]:
    # Snakemake wraps every Exception in a traceback of the Snakefile, but lets SystemExit pass.
    try:
        yield
    except (UserError, OSError) as error:
        raise SystemExit(f"error: {explain(error)}") from None


class Run:
    """One invocation of Snakemake. Its outputs are receipts under a name that no other run has."""

    request: ClassVar[Request] = Request()

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self.work = RESULTS / ".work" / self.name
        self.jobs: dict[str, dict[str, Any]] = {}
        self.plan: Plan | None = None
        self.lock: Lock | None = None
        self.started = False
        self.placement = placement(workflow, self.gpu)
        if workflow.is_main_process:
            with _without_traceback():
                self._make_plan()
            self.request.run = self

    def _make_plan(self) -> None:
        from selftrain.pipeline.config import load_config
        from selftrain.pipeline.locations import find_config
        from selftrain.pipeline.plan import make_plan
        from selftrain.pipeline.site import cluster_site, local_site
        from selftrain.pipeline.worklists import job_table

        given = [_as_typed(path) for path in self.workflow.overwrite_configfiles]
        paths = [self.request.config, *given] if self.request.config else given or [find_config(None)]
        config = load_config(paths, self.workflow.config_settings.config)
        limits = self.workflow.resource_settings
        budget = self.workflow.global_resources.get("gpu")
        gpus = int(getattr(budget, "value", budget) or 0)
        if is_cluster(self.workflow):
            check_submission()
            site = cluster_site(config.device, min(limits.nodes, 1000), gpus)
        else:
            cores = limits.cores or available_cores()
            site = local_site(config.device, min(cores, limits.nodes or cores))
            if site.gpus and not gpus:
                self.workflow.register_resource("gpu", site.gpus)
        self.plan = make_plan(config, RESULTS, site, self.request.recompute)
        self.jobs = job_table(self.plan)

    def start(self) -> None:
        """Take the folder, and write the work lists."""
        from selftrain.pipeline.lock import Lock
        from selftrain.pipeline.worklists import write_work

        assert self.plan is not None
        with _without_traceback():
            self.lock = Lock(RESULTS)
            units = ", ".join(f"{count:,} {stage}" for stage, count in self.plan.totals.items())
            self.request.say(
                f"Computing {units} units in {len(self.jobs)} jobs; {self.plan.site.description}."
            )
            for notice in self.plan.notices():
                self.request.say(f"warning: {notice}")
            write_work(self.plan, self.jobs, self.work)
        # Otherwise every cluster job loads these files again, and fails if one has moved or is half edited.
        self.workflow.config_settings.configfiles = []
        self.workflow.config_settings.config_args = []  # jobs need none, and would get them badly quoted
        self.started = True

    def finish(self) -> None:
        """Note which parts exist, so that the next plan need not read them and can name any that vanish."""
        from selftrain.pipeline.store import scan

        assert self.plan is not None
        for stage in self.plan.indexes:
            scan(RESULTS / "store", stage, self.plan.digests)
        self.plan.digests.save()
        with suppress(OSError):  # only the next plan's speed is lost
            for function in (DRAWING, *REPORTING):
                self.plan.source.key(function)
            write_json(RESULTS / PARSED, self.plan.source.record())

    def targets(self) -> list[str]:
        if self.plan and not self.jobs:  # Snakemake would always run a rule without inputs
            return [f"{RESULTS}/{sweep.experiment.name}/{CUBE}" for sweep in self.plan.sweeps]
        awaited = {name for job in self.jobs.values() for name in job["after"]}
        return [f"{self.work}/{name}.done" for name in self.jobs if name not in awaited]

    def _job(self, wildcards: Any) -> dict[str, Any]:
        if self.plan is None and not self.jobs:
            self.jobs = json.loads((RESULTS / ".work" / wildcards.run / "jobs.json").read_text())
        return self.jobs[wildcards.job]

    def inputs(self, wildcards: Any) -> list[str]:
        return [f"{RESULTS}/.work/{wildcards.run}/{name}.done" for name in self._job(wildcards)["after"]]

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        job = self._job(wildcards)
        return math.ceil((BASE_MB[job["gpu"]] + 1.5 * job["memory"] / 1e6) * 2 ** (attempt - 1))

    def runtime(self, wildcards: Any, attempt: int) -> int:
        """Minutes. The estimate cannot know when trials will stop, so the margin is wide."""
        return math.ceil((10 + 4 * self._job(wildcards)["seconds"] / 60) * 2 ** (attempt - 1))

    def threads(self, wildcards: Any) -> int:
        return self._job(wildcards)["threads"]

    def gpu(self, wildcards: Any) -> int:
        return int(self._job(wildcards)["gpu"])

    def command(self, wildcards: Any) -> str:
        """The shell words that start a job from its run's snapshot of the code."""
        in_conda = any(
            method.name == "CONDA" for method in self.workflow.deployment_settings.deployment_method
        )
        # Without -s, packages in ~/.local would come before the conda environment's.
        python = "python -s" if in_conda else shlex.quote(sys.executable)
        code = f"{RESULTS}/.work/{wildcards.run}/code"
        return f'PYTHONPATH={code}"${{PYTHONPATH:+:$PYTHONPATH}}" {python} -P -m selftrain.job'


def _as_typed(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
