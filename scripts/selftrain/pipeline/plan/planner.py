"""Compares a config with the store, and decides what a run has to do. Writes nothing."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.files import Digests, read_record
from selftrain.core.task import STAGES
from selftrain.pipeline.config.parser import Config
from selftrain.pipeline.plan.exhibits import exhibits_due, outline
from selftrain.pipeline.plan.limits import carried_over, known_limits
from selftrain.pipeline.plan.placement import Lacking, Missing, place
from selftrain.pipeline.plan.shards import Shard, pack
from selftrain.pipeline.plan.site import Site
from selftrain.pipeline.plan.source import PARSED, Source
from selftrain.pipeline.plan.units import Sweep, expand
from selftrain.pipeline.results.keys import cube_key, figures_key, report_key
from selftrain.pipeline.results.layout import cube_layout
from selftrain.pipeline.results.manifests import CUBE, PENDING, Exhibit, Manifest
from selftrain.pipeline.store.index import Index, scan, trial_set

RECOMPUTABLE = (*STAGES, "aggregate", "plot", "report")
REPORT_JOB = "report-report"
MAX_JOBS = 50_000


@dataclass(frozen=True)
class Plan:
    config: Config
    results: Path
    site: Site
    source: Source
    digests: Digests
    sweeps: list[Sweep]
    indexes: dict[str, Index]  # by stage
    lost: list[str]  # parts that were stored once, and are gone
    replaced: tuple[str, ...]  # the stages that are recomputed whatever is stored
    pending: dict[str, dict[str, int]]  # experiment -> stage -> units
    missing: dict[str, list[Missing]]  # by stage; a unit of several experiments is here once
    shards: list[Shard]
    cubes: dict[str, dict[str, Any]]  # the experiments to aggregate, with their cubes' layouts
    figures: list[str]  # the experiments to plot
    exhibits: dict[Exhibit, dict[str, Any]]  # those of the config's that are to be made, with their specs
    report: bool
    stored: dict[str, list[Path]]  # by experiment, the folders of the store that hold its trained units
    limits: dict[str, list[int]]  # on iterations, by family

    @property
    def totals(self) -> dict[str, int]:
        return {stage: sum(unit.computed.bit_count() for unit in self.missing[stage]) for stage in STAGES}

    @property
    def disk(self) -> float:
        """The bytes that the store will gain."""
        return sum(
            unit.cost.disk * unit.trials.bit_count() for units in self.missing.values() for unit in units
        )

    @property
    def on_gpu(self) -> bool:
        return any(shard.gpu for shard in self.shards)

    @property
    def jobs_per_gpu(self) -> int:
        """Two kernel jobs take turns, so that one starts CUDA and uploads rows while the other trains."""
        kernels = all(shard.runtime.threaded for shard in self.shards if shard.gpu)
        return 2 if kernels and self.site.survey and self.site.survey.shareable else 1

    def gpus_of(self, shard: Shard) -> int:
        """One, or as many of those that a user's code asks for as the site has."""
        return min(shard.runtime.gpus or 1, self.site.gpus) if shard.gpu else 0

    def announcement(self, jobs: Collection[str]) -> str:
        """What these of the plan's jobs will do, and where."""
        shards = [shard for shard in self.shards if shard.name in jobs]
        counts = dict.fromkeys(STAGES, 0)
        for shard in shards:
            for chunk in shard.chunks:
                trials = trial_set(chunk.trials.start, chunk.trials.stop)
                counts[shard.stage] += sum(
                    (unit.computed & trials).bit_count() for unit in chunk.bundle.members
                )
        units = ", ".join(f"{count:,} {stage}" for stage, count in counts.items())
        where = self.site.description(any(shard.gpu for shard in shards))
        return f"Computing {units} units in {len(jobs)} jobs; {where}."

    def warnings(self) -> list[str]:
        """What the user should hear before the run."""
        damaged = [path for index in self.indexes.values() for path in index.damaged]
        lines = [
            f"{path} is damaged; any of its units that are needed will be recomputed." for path in damaged
        ]
        lines += [
            f"{path} is missing; any of its units that are needed will be recomputed." for path in self.lost
        ]
        if len(lines) > 20:
            lines[20:] = [f"The same holds for {len(lines) - 20} more parts."]
        if survey := self.site.survey:
            if survey.problem:
                lines.append(f"{'A' if survey.usable_gpus else 'The'} GPU is not usable: {survey.problem}")
            if survey.triton and self.site.device == "auto":
                lines.append(f"The GPU kernel is not usable, so its work stays on the CPU: {survey.triton}")
            elif survey.triton and any(shard.runtime.triton for shard in self.shards):
                lines.append(f"The GPU kernel is not usable, so training will be slow: {survey.triton}")
        for sweep in self.sweeps:
            lines += [f"{sweep.experiment.name}: {warning}" for warning in sweep.announced]
            if warning := self._on_own_gpus(sweep):
                lines.append(f"{sweep.experiment.name}: {warning}")
        return lines

    def _on_own_gpus(self, sweep: Sweep) -> str:
        """Where a user's code may expect GPUs that it does not get."""
        task = sweep.experiment.task
        if task.uses_gpu:
            return ""
        asked = task.cost("train", sweep.steps["train"][sweep.keys[0]].recipe, False).runtime.gpus
        if not asked and self.config.device == "cuda":
            return f"device = cuda is ignored for task = {task.name}. Set `gpus: 1` to give its jobs one."
        has_work = any(self.pending[sweep.experiment.name].values())
        if has_work and self.config.device != "cpu" and self.site.gpus < asked:
            return f"gpus = {asked}, but this run has {self.site.gpus} to give each job."
        return ""


def make_plan(
    config: Config, results: Path, site: Site, recompute: str | None = None, forced: Collection[str] = ()
) -> Plan:
    """Plan a run.

    `recompute` names the first stage that counts as missing whatever is stored. `forced` names jobs that
    publish their file even if it is current, such as plot-demo.
    """
    if recompute is not None and recompute not in RECOMPUTABLE:
        raise UserError(f"--recompute {recompute} is not a stage. Choose from: {', '.join(RECOMPUTABLE)}.")
    replaced = RECOMPUTABLE[RECOMPUTABLE.index(recompute) :] if recompute else ()
    source = Source(known=read_record(results / PARSED))
    digests = Digests(results)
    sweeps = expand(config, source, digests, results)
    indexes = {stage: scan(results / "store", stage, digests) for stage in STAGES}

    @cache
    def usable(stage: str, code_folder: Path) -> Index:
        return Index() if stage in replaced else indexes[stage].usable(code_folder, digests)

    def is_forced(rule: str, name: str) -> bool:
        return rule in replaced or f"{rule}-{name}" in forced

    coverage = cache(lambda stage, code_folder: usable(stage, code_folder).coverage())
    lacking = {sweep.experiment.name: _lacking(sweep, coverage) for sweep in sweeps}
    limits = known_limits(sweeps, results)
    carried = {}
    pending = {}
    for sweep in sweeps:
        name, folder = sweep.experiment.name, sweep.experiment.code_folder
        carried[name] = carried_over(
            sweep, lacking[name]["train"], limits, usable("train", folder), coverage("train", folder)
        )
        pending[name] = {
            stage: sum(map(int.bit_count, lacks.values())) for stage, lacks in lacking[name].items()
        }
        pending[name]["train"] -= sum(each.trials.bit_count() for each in carried[name].values())
    placed, site = place(sweeps, lacking, carried, site)
    missing = dict(zip(STAGES, placed, strict=True))
    shards = _shards(missing, config, site)

    cubes = {}
    figures = []
    outlines = {}
    stored = {}
    for sweep in sweeps:
        name = sweep.experiment.name
        folder = results / name
        layout = cube_layout(sweep, config, results.parent)
        parts = usable("train", sweep.experiment.code_folder).holding(sweep.keys, sweep.experiment.trials)
        outlines[name] = outline(sweep.experiment, layout)
        stored[name] = [group.folder for group in parts.groups]
        if (
            lacking[name]["train"]
            or is_forced("aggregate", name)
            or not _has_current_cube(folder, cube_key(layout, source), parts, digests)
        ):
            cubes[name] = layout
        if name in cubes or is_forced("plot", name) or not _has_current_figures(folder, source, digests):
            figures.append(name)

    redrawn = [
        exhibit
        for exhibit, spec in config.exhibits.items()
        if "plot" in replaced or is_forced(*exhibit) or cubes.keys() & spec.experiments
    ]
    exhibits = exhibits_due(config, outlines, redrawn, results, source, digests)
    report = (
        bool(figures or exhibits)
        or is_forced("report", "report")
        or not Manifest(results, "report").is_current(report_key(results, source, digests), digests)
    )
    return Plan(
        config=config,
        results=results,
        site=site,
        source=source,
        digests=digests,
        sweeps=sweeps,
        indexes=indexes,
        lost=_lost(results, indexes, digests) if shards else [],
        replaced=replaced,
        pending=pending,
        missing=missing,
        shards=shards,
        cubes=cubes,
        figures=figures,
        exhibits=exhibits,
        report=report,
        stored=stored,
        limits=limits,
    )


def _shards(missing: dict[str, list[Missing]], config: Config, site: Site) -> list[Shard]:
    shards: list[Shard] = []
    earlier_seconds: dict[str, float] = {}  # by experiment
    for stage, units in missing.items():
        for unit in units:
            _check_memory(unit, config, site)
        shards += pack(stage, units, site, config.shard_minutes, earlier_seconds)
        for unit in units:
            earlier_seconds[unit.owner] = earlier_seconds.get(unit.owner, 0) + unit.seconds
    if len(shards) > MAX_JOBS:
        raise UserError(
            f"{config.source}: shard_minutes = {config.shard_minutes} gives {len(shards):,} jobs, "
            f"and the limit is {MAX_JOBS:,}. Raise it."
        )
    return shards


def _has_current_cube(folder: Path, key: str, parts: Index, digests: Digests) -> bool:
    manifest = Manifest(folder, "cube")
    if (folder / PENDING).exists() or manifest.read().get("parts") != parts.checksum():
        return False
    return manifest.is_current(key, digests)


def _has_current_figures(folder: Path, source: Source, digests: Digests) -> bool:
    return Manifest(folder, "figures").is_current(figures_key(digests(folder / CUBE), source), digests)


def _lacking(sweep: Sweep, stored: Callable[[str, Path], dict[str, int]]) -> Lacking:
    """What a user's code gives an early stage may be a pickle, which archives leave out.

    So such a unit is lacking only if a later one waits for it.
    """
    every_trial = trial_set(0, sweep.experiment.trials)
    folder = sweep.experiment.code_folder
    lacking: Lacking = {stage: {} for stage in sweep.steps}
    awaited: dict[str, int] = {}
    for stage, steps in reversed(sweep.steps.items()):
        for key, step in steps.items():
            wanted = every_trial
            if stage != "train" and any(
                not name.startswith("selftrain.") for name in step.recipe.uses.values()
            ):
                wanted = awaited.get(key, 0)
            if trials := wanted & ~stored(stage, folder).get(key, 0):
                lacking[stage][key] = trials
                for earlier in step.upstream.values():
                    awaited[earlier] = awaited.get(earlier, 0) | trials
    return lacking


def _check_memory(unit: Missing, config: Config, site: Site) -> None:
    cost, step = unit.cost, unit.step
    need = cost.memory + cost.overhead + cost.working
    if need > site.memory:
        settings = step.recipe.shared | step.recipe.own
        sizes = ", ".join(f"{name} = {settings[name]}" for name in ("M", "N", "d", "K") if name in settings)
        raise UserError(
            f"{config.source}: experiments.{unit.owner}: a single trial at {sizes} needs about "
            f"{need / 1e9:,.0f} GB of memory, and a job can have {site.memory / 1e9:,.0f} GB.\n"
            "Lower these sizes, or run on a larger machine."
        )


def _lost(results: Path, indexes: dict[str, Index], digests: Digests) -> list[str]:
    present = {part.path for index in indexes.values() for group in index.groups for part in group.parts}
    present.update(*(index.damaged for index in indexes.values()))
    return [path for path in digests.known if path.startswith(f"{results}/store/") and path not in present]
