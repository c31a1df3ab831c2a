"""What the rules in workflow/rules/ look up in a run's plan: inputs, resources and staleness."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from selftrain.core.task import STAGES
from selftrain.pipeline.config.locations import RESULTS
from selftrain.pipeline.plan.jobs import Job, published_file, publishing_jobs
from selftrain.pipeline.results.manifests import CUBE, STORED_FLAGS, Exhibit
from selftrain.pipeline.snakemake.atomic_outputs import leave_to_job
from selftrain.pipeline.snakemake.cluster import placement
from selftrain.pipeline.snakemake.workflow import Run, job_name

Inputs = Callable[[Any], Any]  # an input function

BASE_MB = {False: 1000, True: 4000}  # the interpreter and its libraries, without and with CUDA
_NOT_DUE = Job(after=[], seconds=0, memory=0, priority=0, experiments=[])


def targets(run: Run) -> list[str]:
    """The published files, and any shard that none waits for, as when only an early stage was lost."""
    if run.launch is None:
        return []
    awaited = {name for job in run.jobs.values() for name in job.after}
    jobs = [*publishing_jobs(run.launch.plan.config), *(name for name in run.jobs if name not in awaited)]
    return [_output(run, job) for job in dict.fromkeys(jobs)]


def _output(run: Run, job: str) -> str:
    return f"{run.work}/{job}.done" if job.startswith(STAGES) else f"{RESULTS}/{published_file(job)}"


@dataclass(frozen=True)
class PlannedRule:
    """Its methods are functions of the wildcards, for the rule of this `name`.

    A cluster job has no plan. It is given the inputs that it waited for, and no others.
    """

    run: Run
    name: str

    def _job(self, wildcards: Any) -> Job:
        return self.run.jobs.get(job_name(self.name, wildcards), _NOT_DUE)

    def _is_of_this_run(self, wildcards: Any) -> bool:
        """False for the flag file of a stage that is already stored."""
        return bool(wildcards.get("run", self.run.name) == self.run.name)

    def _published_names(self, rule: str) -> list[str]:
        jobs = publishing_jobs(self.run.launch.plan.config) if self.run.launch else self.run.jobs
        return [job.partition("-")[2] for job in jobs if job.startswith(f"{rule}-")]

    @property
    def names(self) -> str:
        """A pattern for the config's experiments, figures or tables."""
        return "|".join(self._published_names(self.name)) or "(?!)"

    def earlier_stages(self, wildcards: Any) -> list[str]:
        """The flag files of the shards that a job waits for, and of what is stored for its experiment."""
        if not self._is_of_this_run(wildcards):
            return self._stored_flag(wildcards.shard, STAGES[: STAGES.index(self.name)])
        flags = [_output(self.run, job) for job in self._job(wildcards).after]
        if self.name == "aggregate" and self.stored_parts(wildcards):
            flags += self._stored_flag(wildcards.experiment, STAGES)
        return flags

    def _stored_flag(self, experiment: str, stages: tuple[str, ...]) -> list[str]:
        """That of the last of these stages which the experiment's cube was made from, if any."""
        paths = [RESULTS / STORED_FLAGS / f"{stage}-{experiment}.done" for stage in stages]
        last = [str(path) for path in paths if path.exists()][-1:]
        leave_to_job(self.run.workflow, last, is_stale=False)
        return last

    def stored_parts(self, wildcards: Any) -> list[str]:
        """The folders of the store that hold an experiment's trained units so far."""
        return list(map(str, self.run.launch.plan.stored[wildcards.experiment])) if self.run.launch else []

    def cubes(self, wildcards: Any) -> list[str]:
        """Those that one of the config's figures or tables shows."""
        exhibits = self.run.launch.plan.config.exhibits if self.run.launch else {}
        experiments = exhibits[Exhibit(self.name, wildcards[0])].experiments if exhibits else ()
        return [f"{RESULTS}/{name}/{CUBE}" for name in experiments]

    @property
    def experiments(self) -> list[str]:
        return self._published_names("plot")

    @property
    def figures(self) -> list[str]:
        return self._published_names("figure")

    @property
    def tables(self) -> list[str]:
        return self._published_names("tabulate")

    def by_content(self, files: Inputs | str | list[str]) -> Inputs:
        """These inputs, for a job that runs if the plan found its outputs stale, whatever their dates are."""
        from snakemake.io import ancient

        def inputs(wildcards: Any) -> Any:
            job = job_name(self.name, wildcards)
            is_due = job in self.run.jobs and self._is_of_this_run(wildcards)
            if self.name not in STAGES:
                figures = [f"{RESULTS}/{wildcards.experiment}/figures"] if self.name == "plot" else []
                leave_to_job(self.run.workflow, [_output(self.run, job), *figures], is_stale=is_due)
            if isinstance(files, str):
                paths: Any = files.format_map(dict(wildcards.items()))
            else:
                paths = files(wildcards) if callable(files) else files
            return paths if is_due else ancient(paths)

        return inputs

    def python(self, wildcards: Any) -> str:
        return self.run.python(job_name(self.name, wildcards))

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        job = self._job(wildcards)
        return math.ceil((BASE_MB[job.gpu > 0] + 1.5 * job.memory / 1e6) * 2 ** (attempt - 1))

    def runtime(self, wildcards: Any, attempt: int) -> int:
        """Minutes. The estimate cannot know when trials will stop, so the margin is wide."""
        return math.ceil((10 + 4 * self._job(wildcards).seconds / 60) * 2 ** (attempt - 1))

    def threads(self, wildcards: Any) -> int:
        return self._job(wildcards).threads

    def gpu(self, wildcards: Any) -> int:
        return self._job(wildcards).gpu

    def priority(self, wildcards: Any) -> int:
        return self._job(wildcards).priority

    @property
    def placement(self) -> dict[str, Callable[..., Any]]:
        return placement(self.run.workflow, self.gpu)
