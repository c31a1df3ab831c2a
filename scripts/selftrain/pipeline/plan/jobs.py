"""The jobs of a plan: what each waits for, what it needs, and how long they take together."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

from selftrain.pipeline.config.parser import Config
from selftrain.pipeline.plan.planner import REPORT_JOB, Plan
from selftrain.pipeline.plan.units import Sweep
from selftrain.pipeline.results.manifests import CUBE, EXHIBITS, REPORT, Exhibit

AGGREGATING = ("selftrain.pipeline.results.aggregate",)
PUBLISHING = "selftrain.pipeline.results.publish:built_in"
# pandas is named, so that it is shared with a task that reads tables.
_LIBRARIES = ("pandas", "selftrain.plots.preload:seaborn_alone")
TEMPLATE = "selftrain.report.page.render:template"
WARM_UP = "selftrain.plots.files:warm_up"  # worth it only while there is training to wait for
START_SECONDS = 1.0  # of Snakemake itself
PUBLISHING_SECONDS = 2.5
FIGURE_SECONDS = 0.7
FIGURES_EACH = 3  # in a typical experiment


_PUBLISHED = {"aggregate": f"{{}}/{CUBE}", "plot": "{}/summary.csv", "report": REPORT}


def published_file(job: str) -> str:
    """Where in the results folder a job such as plot-demo publishes."""
    rule, _, name = job.partition("-")
    return Exhibit(rule, name).file if rule in EXHIBITS else _PUBLISHED[rule].format(name)


def publishing_jobs(config: Config) -> list[str]:
    """The jobs that make the config's published files, whether or not a run needs them."""
    jobs = [f"{rule}-{each.name}" for each in config.experiments for rule in ("aggregate", "plot")]
    return [*jobs, *(exhibit.job for exhibit in config.exhibits), REPORT_JOB]


class Job(NamedTuple):
    after: list[str]  # the jobs that it waits for
    seconds: float
    memory: float
    priority: int
    experiments: list[str]  # those that need it, for messages
    gpu: int = 0  # GPUs
    threads: int = 1  # that Snakemake sets aside for it
    preload: tuple[str, ...] = ()
    loading: float = 0.0  # seconds before a warm process is ready for it
    spread: int = 1  # cores that it can use, if they are idle
    timed: bool = True  # whether `seconds` may be shown


def job_table(plan: Plan) -> dict[str, Job]:
    """Every job, after those that it waits for."""
    site = plan.site
    bundles = list(dict.fromkeys(chunk.bundle for shard in plan.shards for chunk in shard.chunks))
    makers = {unit.key: bundle for bundle in bundles for unit in bundle.members}
    earlier = {
        bundle: {
            makers[key] for unit in bundle.members for key in unit.step.upstream.values() if key in makers
        }
        for bundle in bundles
    }
    # One experiment after another, so that the first answer comes early. A job for the GPU goes before all.
    owners = list(dict.fromkeys(unit.owner for units in reversed(plan.missing.values()) for unit in units))
    ranks = {name: len(owners) - place for place, name in enumerate(owners)}
    top = len(owners) + 1
    # A GPU's job that waited for several free cores would wait behind every job that needs one. Where cores
    # are few, even one each would keep out the jobs that prepare its work.
    gpu_job_cores = int(site.workers >= 8 * site.gpus)
    jobs = {}
    for shard in plan.shards:
        after = {
            other.job
            for chunk in shard.chunks
            for bundle in earlier[chunk.bundle]
            for other in bundle.chunks
            if other.trials.start < chunk.trials.stop and chunk.trials.start < other.trials.stop
        }
        jobs[shard.name] = Job(
            sorted(after),
            shard.opening + shard.seconds,
            shard.memory,
            priority=ranks[shard.chunks[0].bundle.members[0].owner] + 2 * top * shard.gpu,
            experiments=list(
                dict.fromkeys(
                    n for b in {c.bundle: 0 for c in shard.chunks} for u in b.members for n in u.users
                )
            ),
            gpu=plan.gpus_of(shard),
            threads=shard.threads if site.cluster or not shard.gpu else gpu_job_cores,
            preload=shard.runtime.preload,
            loading=shard.runtime.seconds * site.warm,
            timed=shard.runtime.timed,
        )

    sections = {sweep.experiment.task.section.partition(":")[0] for sweep in plan.sweeps}
    preload = (*AGGREGATING, *_LIBRARIES, PUBLISHING, *sorted(sections))
    drawing = (*preload, WARM_UP) if plan.shards else preload
    publishing = partial(Job, priority=top, preload=drawing, loading=PUBLISHING_SECONDS * site.warm)
    start = site.job_seconds + (0 if site.warm else PUBLISHING_SECONDS)
    for sweep in plan.sweeps:
        name = sweep.experiment.name
        trials = sweep.experiment.trials
        size = _cube_bytes(sweep)
        seconds = start + size / 3e7
        memory = min(2 * size, 4e9)
        if name in plan.cubes:
            needed = {makers[key] for key in sweep.keys if key in makers}
            after = {chunk.job for bundle in needed for chunk in bundle.chunks if chunk.trials.start < trials}
            jobs[f"aggregate-{name}"] = Job(sorted(after), seconds, memory, top, [name], preload=AGGREGATING)
        if name in plan.figures:
            waits = [f"aggregate-{name}"] if name in plan.cubes else []
            seconds += FIGURES_EACH * FIGURE_SECONDS
            jobs[f"plot-{name}"] = publishing(
                waits, seconds, memory, experiments=[name], spread=min(site.workers, 4)
            )
    for exhibit, spec in plan.exhibits.items():
        waits = [f"aggregate-{experiment}" for experiment in spec["experiments"] if experiment in plan.cubes]
        jobs[exhibit.job] = publishing(waits, start + FIGURE_SECONDS, 1e9, experiments=[exhibit.place])
    if plan.report:
        waits = [name for name in jobs if name.partition("-")[0] in ("plot", *EXHIBITS)]
        jobs[REPORT_JOB] = Job(waits, start + 0.3 * len(waits), 5e8, top, [], preload=(*preload, TEMPLATE))
    return jobs


def _cube_bytes(sweep: Sweep) -> float:
    recipe = sweep.steps["train"][sweep.keys[-1]].recipe
    return len(sweep.keys) * sweep.experiment.trials * sweep.experiment.task.cost("train", recipe, False).disk


def seconds_left(jobs: Mapping[str, Job], workers: int, done: Mapping[str, float]) -> float:
    """The longer of all the work shared among the workers, and of its longest chain. `done` holds seconds."""
    ends: dict[str, float] = {}
    total = 0.0
    for name, job in jobs.items():
        left = max(job.seconds - done.get(name, 0), 0)
        ready = max((ends.get(other, 0) for other in job.after), default=0)
        ends[name], total = max(ready, 0 if done else job.loading) + left / job.spread, total + left
    loading = 0 if done else sum({job.preload: job.loading for job in jobs.values()}.values())
    return max((total + loading) / workers, *ends.values())


def can_be_timed(jobs: Collection[Job], plan: Plan) -> bool:
    """A cluster's queue cannot be foreseen, nor can the cost of a GPU, a network or the user's own model."""
    return not plan.site.cluster and all(job.timed for job in jobs)
