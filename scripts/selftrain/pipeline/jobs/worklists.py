"""Writes the work lists that a run's jobs read.

results/.work/RUN/jobs.json           every job's inputs and resources
results/.work/RUN/JOB.json            what the job does; then come JOB.progress, and JOB.done or JOB.failed
results/.work/RUN/bundles/            the cells that the batches hold
results/.work/RUN/mentions/           the files that each module of the user's names
results/.work/RUN/code/selftrain/     the code that was planned for, from which the jobs run
"""

import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from selftrain.core.files import TEMPORARY, is_in_use, write_json
from selftrain.core.mappings import to_json
from selftrain.core.task import STAGES
from selftrain.pipeline.config.locations import workflow_files
from selftrain.pipeline.plan.jobs import Job
from selftrain.pipeline.plan.limits import LIMITS
from selftrain.pipeline.plan.planner import REPORT_JOB, Plan
from selftrain.pipeline.plan.shards import Bundle
from selftrain.pipeline.plan.source import PARSED, Source, write_files
from selftrain.pipeline.results import keys
from selftrain.pipeline.results.manifests import (
    CUBE,
    FIGURES,
    PENDING,
    PREVIEWS,
    SNAPSHOTS,
    STORED_FLAGS,
    Manifest,
    cube_folders,
)


def write_code(plan: Plan, work: Path) -> None:
    """Clear away what earlier runs left, and copy the code for this run's jobs. The caller holds the lock."""
    work.mkdir(parents=True)
    _clear_leftovers(plan, work)
    if not (work / "code").exists():
        plan.source.copy_to(work / "code")
    write_files(work / "code", workflow_files())


def write_work(plan: Plan, jobs: dict[str, Job], work: Path) -> None:
    """Write this run's lists, after `write_code`."""
    for folder in plan.results.glob(f"{FIGURES}/*/") if "report" in plan.replaced else ():
        Manifest(folder, "study").amend(key="")
    _drop_parts(plan, jobs)
    plan.digests.save()
    keys.drawing_code(plan.source)  # parsed here once, for every job and for the next plan
    keys.reporting_code(plan.source)
    write_json(plan.results / PARSED, plan.source.record)
    write_json(plan.results / LIMITS, plan.limits)

    digest = plan.source.digest()
    if plan.cubes:
        plan.source.keep_zipped(plan.results / SNAPSHOTS / f"{digest}.zip", workflow_files())
    (work / "bundles").mkdir()
    for bundle in {chunk.bundle for shard in plan.shards for chunk in shard.chunks}:
        (work / "bundles" / f"{bundle.name}.json").write_text(json.dumps(_described(bundle)))
    _write_mentions(plan, work)
    site = plan.site
    lists: dict[str, Any] = {REPORT_JOB: {"first": [sweep.experiment.name for sweep in plan.sweeps]}}
    lists |= {exhibit.job: {"spec": spec} for exhibit, spec in plan.exhibits.items()}
    gpu_indexes = [gpu.index for gpu in site.usable_gpus] * plan.jobs_per_gpu
    for shard in plan.shards:
        sweep = shard.chunks[0].bundle.members[0].step.sweep
        used = {name for chunk in shard.chunks for name in chunk.bundle.members[0].step.recipe.uses.values()}
        lists[shard.name] = {
            "experiment": sweep.experiment.name,
            "code_folder": str(sweep.experiment.code_folder),
            "own_code": {name: code.key for name, code in sweep.own.items() if name in used},
            "seed": plan.config.seed,
            "device": plan.config.device if shard.gpu else "cpu",
            "gpus": gpu_indexes if shard.gpu else [],
            "lent_gpus": plan.gpus_of(shard) if shard.runtime.gpus else 0,
            "threads": shard.threads if shard.gpu and not site.cluster else None,
            "in_flight": shard.in_flight,
            "batches": [[c.bundle.name, c.trials.start, c.trials.stop, c.seconds] for c in shard.chunks],
        }
    for sweep in plan.sweeps:
        name = sweep.experiment.name
        if f"aggregate-{name}" in jobs:
            layout = plan.cubes[name]
            modules = {file: path.read_bytes().decode("latin-1") for file, path in sweep.own_files().items()}
            order = {
                "layout": layout,
                "key": keys.cube_key(layout, plan.source),
                "source": digest,
                "modules": modules,
            }
            write_json(plan.results / name / PENDING, order)
    beside_gpu = plan.on_gpu and not site.cluster
    for name, job in jobs.items():
        common = {"cores": 0 if site.cluster else site.workers, "yields": beside_gpu and not job.gpu}
        (work / f"{name}.json").write_text(json.dumps(common | lists.get(name, {})))
    write_json(work / "jobs.json", jobs)


def _write_mentions(plan: Plan, work: Path) -> None:
    """What one stage or experiment writes is no input of any other from the same module."""
    by_module: dict[str, dict[str, Any]] = {}
    for sweep in plan.sweeps:
        for reference, named in sweep.mentions.items():
            by_module.setdefault(named.module, {})[f"{sweep.experiment.name} {reference}"] = {
                "outputs": str(named.outputs.folder.absolute()),
                "names": sorted(named.names),
                "planned_at": named.planned_at,
                "variables": list(named.variables),
                "mentions": [mention for mention in named.by_text.values() if mention.paths],
            }
    for module, entries in by_module.items():
        write_json(work / "mentions" / f"{module}.json", entries)


def _clear_leftovers(plan: Plan, work: Path) -> None:
    # A job of a killed run stops when it finds its list gone.
    for folder in work.parent.glob("*/"):
        if folder not in (work, plan.results / PREVIEWS, plan.results / STORED_FLAGS):
            with suppress(OSError):  # an unchanged copy of the code is taken over, with its bytecode
                if Source(folder / "code" / "selftrain").files == plan.source.files:
                    (folder / "code").rename(work / "code")
            shutil.rmtree(folder, ignore_errors=True)
    for place in ("", "*/", "*/*/", "store/*/*/"):
        for path in plan.results.glob(f"{place}{TEMPORARY}"):
            if is_in_use(path):  # by a command that takes no lock, such as `export`
                continue
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)


def _drop_parts(plan: Plan, jobs: Collection[str]) -> None:
    """Remove damaged parts, and the units that these jobs are to replace."""
    if not set(plan.replaced) & set(STAGES) and not any(index.damaged for index in plan.indexes.values()):
        return
    from selftrain.pipeline.results.cube import unit_keys
    from selftrain.pipeline.store.parts import remove_part, trim

    replaced: dict[str, dict[str, int]] = {stage: {} for stage in STAGES}  # the number of trials, by key
    for shard in plan.shards:
        if shard.name in jobs and shard.stage in plan.replaced:
            units = [unit for chunk in shard.chunks for unit in chunk.bundle.members]
            replaced[shard.stage] |= {unit.key: unit.trials.bit_length() for unit in units}

    recomputed = set(replaced["train"])
    for folder in cube_folders(plan.results) if recomputed else ():  # also those of other configs
        with suppress(OSError, KeyError):
            if recomputed.intersection(unit_keys(folder / CUBE)["train"]):
                Manifest(folder, "cube").amend(key="")
    for stage, index in plan.indexes.items():
        for path in index.damaged:
            remove_part(path)
        if dropped := replaced[stage]:
            for group in index.groups:
                for part in group.parts:
                    trim(group, part, [range(dropped.get(key, 0), part.stop) for key in group.keys])
            for key in dropped:
                for checkpoint in (plan.results / "store" / "checkpoints").glob(f"{key}*"):
                    checkpoint.unlink()


def _described(bundle: Bundle) -> dict[str, Any]:
    recipe, _, _, sweep = bundle.members[0].step
    described = {
        "function": recipe.function,
        "shared": {**recipe.shared, **recipe.unkeyed},
        "uses": list(recipe.uses.values()),
        "files": {str(path): sweep.inputs[name] for name, path in sweep.experiment.files.items()},
        "keys": [unit.key for unit in bundle.members],
        "own": [unit.step.recipe.own for unit in bundle.members],
        "upstream": [unit.step.upstream for unit in bundle.members],
        "twins": [unit.carried.twins for unit in bundle.members],
        "limits": [unit.step.limit for unit in bundle.members],
    }
    return to_json(described) if sweep.own else described
