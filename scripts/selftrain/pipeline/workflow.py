"""What the Snakefile's rules ask of a run.

Only Snakemake's main process plans. A cluster job parses the Snakefile again, perhaps after the config has
been edited, and reads its run's job table instead.
"""

from __future__ import annotations

import json
import math
import os
import shlex
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from selftrain.errors import UserError
from selftrain.messages import explain
from selftrain.pipeline import warm
from selftrain.pipeline.cluster import check_submission, is_cluster, placement
from selftrain.pipeline.config import load_config
from selftrain.pipeline.jobs import PUBLISHING, REPORT_JOB, Job, job_table
from selftrain.pipeline.locations import RESULTS, find_config
from selftrain.pipeline.lock import Lock
from selftrain.pipeline.outputs import take_charge
from selftrain.pipeline.plan import Plan, make_plan
from selftrain.pipeline.published import CUBE, REPORT
from selftrain.pipeline.site import cluster_site, local_site
from selftrain.pipeline.store import scan
from selftrain.pipeline.worklists import write_work
from selftrain.task import STAGES
from selftrain.threads import available_cores

BASE_MB = {False: 1000, True: 4000}  # the interpreter and its libraries, without and with CUDA
_PUBLISHED = {"aggregate": f"{{}}/{CUBE}", "plot": "{}/summary.csv", "report": REPORT}


@dataclass
class Request:
    """What `selftrain run` tells the Snakefile, which it runs in its own process, and hears back."""

    config: Path | None = None
    recompute: str | None = None
    warm_start: warm.WarmStart | None = None  # if one is loading already
    say: Callable[[str], None] = lambda line: print(line, file=sys.stderr)
    on_start: Callable[[Run], None] = lambda run: None
    run: Run | None = None


@contextmanager
def _without_traceback() -> Iterator[None]:
    # Snakemake wraps every Exception in a traceback of the Snakefile, but lets SystemExit pass.
    try:
        yield
    except (UserError, OSError) as error:
        raise SystemExit(f"error: {explain(error)}") from None


class Run:
    """One invocation of Snakemake, under a name that no other has."""

    request: ClassVar[Request] = Request()

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        if workflow.is_main_process:
            os.environ["SELFTRAIN_RUN"] = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self.name = os.environ["SELFTRAIN_RUN"]
        self.work, self.logs = RESULTS / ".work" / self.name, RESULTS / "logs" / self.name
        self.plan: Plan | None = None
        self.lock: Lock | None = None
        self.warm_start: warm.WarmStart | None = None
        self.scheduled: dict[int, str] = {}  # once started: the jobs that the targets need, by Snakemake's id
        self.said: set[str] = set()
        if workflow.is_main_process:
            with _without_traceback():
                self.plan = self._make_plan()
            self.request.run = self

    @cached_property
    def jobs(self) -> dict[str, Job]:
        if self.plan:
            return job_table(self.plan)
        return {name: Job(*job) for name, job in json.loads((self.work / "jobs.json").read_text()).items()}

    def _make_plan(self) -> Plan:
        given = [_as_typed(path) for path in self.workflow.overwrite_configfiles]
        paths = [self.request.config, *given] if self.request.config else given or [find_config(None)]
        config = load_config(paths, self.workflow.config_settings.config)
        limits = self.workflow.resource_settings
        gpus = getattr(self.workflow.global_resources.get("gpu"), "value", None)
        if is_cluster(self.workflow):
            check_submission()
            site = cluster_site(config.device, limits.nodes, gpus)
        else:
            cores = limits.cores or available_cores()
            in_place = warm.AVAILABLE and not self.workflow.deployment_settings.deployment_method
            site = local_site(config.device, min(cores, limits.nodes or cores), gpus, warm=in_place)
        plan = make_plan(config, RESULTS, site, self.request.recompute)
        if plan.on_gpu and not site.cluster:
            self.workflow.register_resource("gpu", plan.site.gpus)
        return plan

    def start(self) -> None:
        """Take the folder, write the work lists, and load what the jobs will need."""
        assert self.plan is not None
        needed = {
            self.workflow.dag.jobid(job): job.params.get("job") for job in self.workflow.dag.needrun_jobs()
        }
        scheduled = {number: name for number, name in needed.items() if name in self.jobs}
        if not scheduled:  # only rules of a Snakefile that includes ours
            return
        with _without_traceback():
            self.lock = Lock(RESULTS)
            self.request.say(self.plan.announcement(set(scheduled.values())))
            for notice in self.plan.notices():
                self.request.say(f"warning: {notice}")
            write_work(self.plan, self.jobs, self.work)
        if self.plan.site.warm:
            self.warm_start = self.request.warm_start or warm.WarmStart()
            preloads = {self.jobs[name].preload for name in scheduled.values()}
            last = [PUBLISHING] if PUBLISHING in preloads else []
            self.warm_start.serve(self.work / "code", [*sorted(preloads - {PUBLISHING}), *last])
        # Otherwise every cluster job loads these files again, and fails if one has moved or is half edited.
        self.workflow.config_settings.configfiles = []
        self.workflow.config_settings.config_args = []  # jobs need none, and would get them badly quoted
        self.scheduled = scheduled
        self.request.on_start(self)

    def pass_on_notices(self) -> None:
        """Say, once each, what jobs have left for the user."""
        for path in self.work.glob("*.notice"):
            if (line := path.read_text(encoding="utf-8")) not in self.said:
                self.said.add(line)
                self.request.say(f"warning: {line}")

    def finish(self) -> None:
        """Note which parts exist, so that the next plan need not read them and can name any that vanish."""
        if self.warm_start:
            self.warm_start.stop()
        if self.plan and self.scheduled:
            self.pass_on_notices()
            shutil.rmtree(self.work / "memo", ignore_errors=True)
            for stage in STAGES:
                scan(RESULTS / "store", stage, self.plan.digests)
            self.plan.digests.save()

    def targets(self) -> list[str]:
        names = [sweep.experiment.name for sweep in self.plan.sweeps] if self.plan else []
        return [self.output(job) for job in (*(f"plot-{name}" for name in names), REPORT_JOB)]

    def output(self, job: str) -> str:
        """A published file, or for a shard of units, which are in the store, a receipt."""
        rule, _, name = job.partition("-")
        return (
            f"{RESULTS}/{_PUBLISHED[rule].format(name)}" if rule in _PUBLISHED else f"{self.work}/{job}.done"
        )

    def rule(self, name: str) -> Rule:
        return Rule(self, name)


@dataclass(frozen=True)
class Rule:
    """The functions of one rule. Its wildcard `name` is a shard's number, an experiment, or "report"."""

    run: Run
    rule: str

    @property
    def due(self) -> str:
        """A pattern for the names that have a job. Other files are current, and no rule may make them again."""
        if self.run.plan is None:
            return r"[\w-]+"
        names = [job.partition("-")[2] for job in self.run.jobs if job.startswith(f"{self.rule}-")]
        return "|".join(names) or "(?!)"

    def job(self, wildcards: Any) -> str:
        return f"{self.rule}-{wildcards['name']}"

    def _job(self, wildcards: Any) -> Job:
        return self.run.jobs[self.job(wildcards)]

    def inputs(self, wildcards: Any) -> list[str]:
        if self.rule in _PUBLISHED:
            take_charge(self.run.workflow, self.run.output(self.job(wildcards)))
        return list(map(self.run.output, self._job(wildcards).after))

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        job = self._job(wildcards)
        return math.ceil((BASE_MB[job.gpu] + 1.5 * job.memory / 1e6) * 2 ** (attempt - 1))

    def runtime(self, wildcards: Any, attempt: int) -> int:
        """Minutes. The estimate cannot know when trials will stop, so the margin is wide."""
        return math.ceil((10 + 4 * self._job(wildcards).seconds / 60) * 2 ** (attempt - 1))

    def threads(self, wildcards: Any) -> int:
        return self._job(wildcards).threads

    def gpu(self, wildcards: Any) -> int:
        return int(self._job(wildcards).gpu)

    def priority(self, wildcards: Any) -> int:
        return self._job(wildcards).priority

    @property
    def placement(self) -> dict[str, Callable[..., Any]]:
        return placement(self.run.workflow, self.gpu)

    def command(self, wildcards: Any) -> str:
        """The shell words that run a job from its run's copy of the code."""
        run, code = self.run, self.run.work / "code"
        in_conda = any(
            method.name == "CONDA" for method in run.workflow.deployment_settings.deployment_method
        )
        # Without -s, packages in ~/.local would come before the conda environment's.
        cold = f"{'python -s' if in_conda else shlex.quote(sys.executable)} -P -m selftrain.job"
        start = (run.warm_start and run.warm_start.command(code, self._job(wildcards).preload)) or cold
        return (
            f'PYTHONPATH={code}"${{PYTHONPATH:+:$PYTHONPATH}}" {start} {run.work}/{self.job(wildcards)}.done'
        )


def _as_typed(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
