"""What the Snakefile's rules ask of a run.

Only Snakemake's main process plans. A cluster job parses the Snakefile again, perhaps after the config has
been edited, and reads its run's job table instead.
"""

from __future__ import annotations

import math
import os
import re
import shlex
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from selftrain.core.errors import UserError, explain
from selftrain.core.files import read_record
from selftrain.core.parallel import available_cores
from selftrain.pipeline.config.locations import RESULTS, find_config
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.jobs import warm
from selftrain.pipeline.jobs.job import MODULE
from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.jobs.watchdog import MARK
from selftrain.pipeline.plan.jobs import REPORT_JOB, Job
from selftrain.pipeline.plan.planner import Plan, make_plan
from selftrain.pipeline.plan.site import cluster_site, local_site
from selftrain.pipeline.results.manifests import CUBE, FIGURES, REPORT
from selftrain.pipeline.snakemake.cluster import check_submission, command_line, is_cluster, placement
from selftrain.pipeline.snakemake.events import Events
from selftrain.pipeline.snakemake.outputs import take_charge

BASE_MB = {False: 1000, True: 4000}  # the interpreter and its libraries, without and with CUDA
_PUBLISHED = {
    "aggregate": f"{{}}/{CUBE}",
    "plot": "{}/summary.csv",
    "figure": f"{FIGURES}/{{}}.pdf",
    "report": REPORT,
}


@dataclass
class Request:
    """What `selftrain run` tells the Snakefile, which it runs in its own process, and hears back."""

    config: Path | None = None
    recompute: str | None = None
    launch: Launch | None = None  # once the run is planned, by either side
    options: Namespace | None = None  # Snakemake's
    on_start: Callable[[Launch, Events], None] = lambda launch, events: None
    failures: list[str] = field(default_factory=list)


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
        self.launch: Launch | None = None
        self.events: Events | None = None  # once started
        if workflow.is_main_process:
            self.options = self.request.options or command_line()
            with _without_traceback():
                self.launch = self.request.launch = self.request.launch or Launch(self._make_plan())
            os.environ["SELFTRAIN_RUN"] = self.launch.name
            if (plan := self.launch.plan).on_gpu and not plan.site.cluster:
                workflow.register_resource("gpu", plan.site.gpus * plan.jobs_a_card)
        name = os.environ["SELFTRAIN_RUN"]
        self.work, self.logs = RESULTS / ".work" / name, RESULTS / "logs" / name
        self.jobs = self.launch.jobs if self.launch else self._listed_jobs()

    def _listed_jobs(self) -> dict[str, Job]:
        """Empty in a run that has only the rules of a Snakefile that includes ours."""
        return {name: Job(*job) for name, job in read_record(self.work / "jobs.json").items()}

    def _make_plan(self) -> Plan:
        given = [_as_typed(path) for path in self.workflow.overwrite_configfiles]
        paths = [self.request.config, *given] if self.request.config else given or [self._default_config()]
        config = load_config(paths, self.workflow.config_settings.config)
        limits = self.workflow.resource_settings
        gpus = getattr(self.workflow.global_resources.get("gpu"), "value", None)
        if is_cluster(limits.nodes, self.options):
            check_submission(self.options)
            site = cluster_site(config.device, limits.nodes, gpus)
        else:
            cores = limits.cores or available_cores()
            in_place = warm.AVAILABLE and not self.workflow.deployment_settings.deployment_method
            site = local_site(config.device, min(cores, limits.nodes or cores), gpus, warm=in_place)
        # The graph of rules is that of a whole run, whatever is stored.
        recompute = "generate" if self.options and self.options.rulegraph else self.request.recompute
        return make_plan(config, RESULTS, site, recompute)

    def _default_config(self) -> Path:
        """With `--directory`, the config may lie where the command was typed."""
        return _as_typed(find_config(None, Path.cwd(), Path(self.workflow.workdir_init)))

    def start(self) -> None:
        assert self.launch is not None
        dag = self.workflow.dag
        needed = {
            dag.jobid(job): f"{job.rule.name}-{job.wildcards.get('name')}" for job in dag.needrun_jobs()
        }
        scheduled = {number: name for number, name in needed.items() if name in self.jobs}
        if not scheduled or (self.options and self.options.touch):  # no job of ours will run
            return
        self.events = Events(scheduled)
        self.request.on_start(self.launch, self.events)
        with _without_traceback():
            self.launch.open(set(scheduled.values()))
        # Otherwise every cluster job loads these files again, and fails if one has moved or is half edited.
        self.workflow.config_settings.configfiles = []
        self.workflow.config_settings.config_args = []  # jobs need none, and would get them badly quoted

    def finish(self) -> None:
        """After a failure, explain it, and still report on the experiments that did finish."""
        launch, events = self.launch, self.events
        assert launch is not None
        if events and (failures := launch.failures(events.failed) if events.failed else []):
            drawn = any(job.startswith("plot-") for job in events.finished)
            if drawn and REPORT_JOB in events.scheduled.values() and REPORT_JOB not in events.failed:
                subprocess.run(self.command(REPORT_JOB), shell=True, capture_output=True)
            self.request.failures = failures
            print(*failures, sep="\n", file=sys.stderr)
        launch.close()

    def command(self, job: str) -> str:
        """The shell words that run a job from its run's copy of the code."""
        in_conda = any(
            method.name == "CONDA" for method in self.workflow.deployment_settings.deployment_method
        )
        # Without -s, packages in ~/.local would come before the conda environment's.
        start = f"{'python -s' if in_conda else shlex.quote(sys.executable)} -P -m {MODULE}"
        if self.launch and self.launch.warm_start:
            start = self.launch.warm_start.command(self.jobs[job].preload)
        environment = f'{MARK}={self.work.name} PYTHONPATH={self.work}/code"${{PYTHONPATH:+:$PYTHONPATH}}"'
        return f"{environment} {start} {self.work}/{job}.done"

    def targets(self) -> list[str]:
        """The published files, and any shard that none waits for, as when only an early stage was lost."""
        awaited = {name for job in self.jobs.values() for name in job.after}
        jobs = [*self._publishers(), *(name for name in self.jobs if name not in awaited)]
        return list(map(self.output, dict.fromkeys(jobs)))

    def _publishers(self) -> list[str]:
        """The jobs that make the config's published files, whether or not this run has them."""
        if not self.launch:
            return [REPORT_JOB]
        config = self.launch.plan.config
        jobs = [
            f"{rule}-{experiment.name}" for experiment in config.experiments for rule in ("aggregate", "plot")
        ]
        return [*jobs, *(f"figure-{name}" for name in config.figures), REPORT_JOB]

    @property
    def current(self) -> str:
        """A pattern for the published files that need no work, as seen from the results folder."""
        paths = (self.output(job) for job in self._publishers() if job not in self.jobs)
        return "|".join(re.escape(path.removeprefix(f"{RESULTS}/")) for path in paths) or "(?!)"

    def leave_alone(self, wildcards: Any) -> list[str]:
        take_charge(self.workflow, f"{RESULTS}/{wildcards.file}", stale=False)
        return []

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
    """The functions of one rule. Its wildcard `name` is a shard's number, or what it publishes."""

    run: Run
    rule: str

    @property
    def due(self) -> str:
        """A pattern for the names that have a job."""
        if self.rule not in _PUBLISHED:
            return r"\d+"
        names = [job.partition("-")[2] for job in self.run.jobs if job.startswith(f"{self.rule}-")]
        return "|".join(names) or "(?!)"

    def job(self, wildcards: Any) -> str:
        return f"{self.rule}-{wildcards['name']}"

    def _job(self, wildcards: Any) -> Job:
        return self.run.jobs[self.job(wildcards)]

    def inputs(self, wildcards: Any) -> list[str]:
        if self.rule in _PUBLISHED:
            take_charge(self.run.workflow, self.run.output(self.job(wildcards)), stale=True)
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
        return self.run.command(self.job(wildcards))


def _as_typed(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
