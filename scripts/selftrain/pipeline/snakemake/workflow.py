"""One invocation of the Snakefile: its plan, its start and its end.

Only Snakemake's main process plans. A cluster job parses the Snakefile again, perhaps after the config has
been edited, and reads its run's job table instead.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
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
from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.jobs.watchdog import MARK
from selftrain.pipeline.plan.jobs import Job
from selftrain.pipeline.plan.planner import REPORT_JOB, Plan, make_plan
from selftrain.pipeline.plan.site import cluster_site, local_site
from selftrain.pipeline.results.manifests import REPORT
from selftrain.pipeline.snakemake.cluster import check_submission, command_line, is_cluster
from selftrain.pipeline.snakemake.events import Events
from selftrain.pipeline.snakemake.force import forced_work


@dataclass
class Request:
    """What `selftrain run` tells the Snakefile, which it runs in its own process, and hears back."""

    config: Path | None = None
    recompute: str | None = None
    assignments: Sequence[str] = ()  # those of --set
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


def job_name(rule: str, wildcards: Any) -> str:
    """Such as train-3 or plot-demo. A rule's last wildcard tells its jobs apart."""
    return f"{rule}-{wildcards[-1] if wildcards else rule}"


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
            plan = self.launch.plan
            if plan.on_gpu and not plan.site.cluster:
                workflow.register_resource("gpu", plan.site.gpus * plan.jobs_per_gpu)
        self.name = os.environ["SELFTRAIN_RUN"]
        self.work = RESULTS / ".work" / self.name
        self.jobs = self.launch.jobs if self.launch else self._listed_jobs()

    def _listed_jobs(self) -> dict[str, Job]:
        """Empty in a run that has only the rules of a Snakefile that includes ours."""
        return {name: Job(*job) for name, job in read_record(self.work / "jobs.json").items()}

    def _make_plan(self) -> Plan:
        given = [_as_typed(path) for path in self.workflow.overwrite_configfiles]
        paths = [self.request.config, *given] if self.request.config else given or [self._default_config()]
        config = load_config(paths, self.workflow.config_settings.config, self.request.assignments)
        limits = self.workflow.resource_settings
        gpus = getattr(self.workflow.global_resources.get("gpu"), "value", None)
        if is_cluster(limits.nodes, self.options):
            check_submission(self.options)
            site = cluster_site(config.device, limits.nodes, gpus)
        else:
            cores = limits.cores or available_cores()
            in_place = warm.AVAILABLE and not self.workflow.deployment_settings.deployment_method
            site = local_site(config.device, min(cores, limits.nodes or cores), gpus, warm=in_place)
        stage, forced = forced_work(self.options, config)
        return make_plan(config, RESULTS, site, stage or self.request.recompute, forced)

    def _default_config(self) -> Path:
        """With `--directory`, the config may lie where the command was typed."""
        return _as_typed(find_config(None, Path.cwd(), Path(self.workflow.workdir_init)))

    def start(self) -> None:
        assert self.launch is not None
        dag = self.workflow.dag
        needed = {dag.jobid(job): job_name(job.rule.name, job.wildcards) for job in dag.needrun_jobs()}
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
        failures = launch.failures(events.failed) if events and events.failed else []
        if events and failures:
            drawn = any(job.startswith("plot-") for job in events.finished)
            if drawn and REPORT_JOB in events.scheduled.values() and REPORT_JOB not in events.failed:
                command = f"{self.python(REPORT_JOB)} -m selftrain.pipeline.jobs report {RESULTS / REPORT}"
                subprocess.run(command, shell=True, capture_output=True)
            self.request.failures = failures
            print(*failures, sep="\n", file=sys.stderr)
        launch.close()

    def python(self, job: str) -> str:
        """The shell words that start Python for a job, on its run's copy of the code."""
        variables = self.launch.environment(job) if self.launch and job in self.jobs else {MARK: self.name}
        words = [f"{name}={value}" for name, value in variables.items()]
        words.append(f'PYTHONPATH={self.work}/code"${{PYTHONPATH:+:$PYTHONPATH}}"')
        methods = self.workflow.deployment_settings.deployment_method
        if any(method.name == "CONDA" for method in methods):
            # Without -s, packages in ~/.local would come before the conda environment's.
            return " ".join([*words, "python -s -P"])
        return " ".join([*words, shlex.quote(sys.executable), "-P"])


def _as_typed(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
