"""Turns a plan into Snakemake jobs, and into the work lists that those jobs read.

results/.work/RUN/jobs.json         every job's inputs and resources
results/.work/RUN/JOB.json          what the job does; JOB.done and JOB.progress follow
results/.work/RUN/bundles/          the cells that the batches hold
results/.work/RUN/code/selftrain/   the code that was planned for, from which the jobs run
"""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from selftrain.pipeline.files import TEMPORARY, write_bytes, write_json
from selftrain.pipeline.layout import cube_layout
from selftrain.pipeline.locations import workflow_files
from selftrain.pipeline.plan import Plan
from selftrain.pipeline.published import SNAPSHOTS, Stamp
from selftrain.pipeline.shards import Bundle
from selftrain.pipeline.units import Sweep
from selftrain.task import STAGES

JOB_START_SECONDS = 1.5
GPU_THREADS = 2  # on a cluster, where nodes may have few cores a GPU


def job_table(plan: Plan) -> dict[str, dict[str, Any]]:
    """For each job: the jobs that it waits for, its seconds, its bytes and whether it uses a GPU."""
    bundles = list(dict.fromkeys(chunk.bundle for shard in plan.shards for chunk in shard.chunks))
    makers = {unit.key: bundle for bundle in bundles for unit in bundle.members}
    earlier = {
        bundle: {makers[key] for unit in bundle.members for key in unit.step.upstream if key in makers}
        for bundle in bundles
    }
    jobs = {}
    for shard in plan.shards:
        after = {
            other.job
            for chunk in shard.chunks
            for bundle in earlier[chunk.bundle]
            for other in bundle.chunks
            if other.trials.start < chunk.trials.stop and chunk.trials.start < other.trials.stop
        }
        jobs[shard.name] = _job(sorted(after), shard.seconds, shard.memory, shard.gpu)
        if shard.gpu:  # drawing rows on one core would leave the GPU waiting
            share = GPU_THREADS if plan.site.cluster else 2 * plan.site.workers // (3 * plan.site.gpus)
            jobs[shard.name]["threads"] = max(share, 1)
    for sweep in plan.sweeps:
        name, size = sweep.experiment.name, _cube_bytes(sweep)
        if name in plan.cubes:
            needed = {makers[key] for key in sweep.keys if key in makers}
            after = {chunk.job for bundle in needed for chunk in bundle.chunks}
            jobs[f"aggregate-{name}"] = _job(sorted(after), size / 3e7, min(2 * size, 4e9))
        if name in plan.figures:
            waits = [f"aggregate-{name}"] if name in plan.cubes else []
            jobs[f"plot-{name}"] = _job(waits, 6 + size / 3e7, min(2 * size, 4e9))
    if plan.report:
        jobs["report-all"] = _job([f"plot-{name}" for name in plan.figures], len(plan.sweeps), 5e8)
    return jobs


def _job(after: list[str], seconds: float, memory: float, gpu: bool = False) -> dict[str, Any]:
    return {
        "after": after,
        "seconds": JOB_START_SECONDS + seconds,
        "memory": memory,
        "gpu": gpu,
        "threads": 1,
    }


def _cube_bytes(sweep: Sweep) -> float:
    recipe = sweep.steps["train"][sweep.keys[-1]].recipe
    return len(sweep.keys) * sweep.experiment.trials * sweep.task.cost("train", recipe, False).disk


def write_work(plan: Plan, jobs: dict[str, dict[str, Any]], work: Path) -> None:
    """Clear away what earlier runs left, and write this run's lists. The caller holds the lock."""
    _clear_leftovers(plan.results, work)
    for name in plan.cubes:
        Stamp(plan.results / name, "cube").expire()
    _drop_parts(plan)
    plan.digests.save()

    plan.source.copy_to(work / "code")
    digest = plan.source.digest()
    if plan.cubes:
        write_bytes(plan.results / SNAPSHOTS / f"{digest}.zip", plan.source.zipped(workflow_files()))
    (work / "bundles").mkdir()
    inputs = {
        path: sweep.inputs[name] for sweep in plan.sweeps for name, path in sweep.experiment.files.items()
    }
    for bundle in {chunk.bundle for shard in plan.shards for chunk in shard.chunks}:
        (work / "bundles" / f"{bundle.name}.json").write_text(json.dumps(_described(bundle, inputs)))
    folder = os.path.relpath(plan.config.folder, plan.results.parent)
    lists: dict[str, Any] = {"report-all": {"first": [sweep.experiment.name for sweep in plan.sweeps]}}
    for shard in plan.shards:
        lists[shard.name] = {
            "folder": str(plan.config.folder),
            "seed": plan.config.seed,
            "device": plan.config.device if shard.gpu else "cpu",
            "pick_gpu": shard.gpu and not plan.site.cluster,
            "batches": [[c.bundle.name, c.trials.start, c.trials.stop, c.seconds] for c in shard.chunks],
        }
    for sweep in plan.sweeps:
        if (name := sweep.experiment.name) in plan.cubes:
            lists[f"aggregate-{name}"] = cube_layout(sweep, plan.cubes[name], digest, folder)
    for name in jobs:
        (work / f"{name}.json").write_text(json.dumps(lists.get(name, {})))
    write_json(work / "jobs.json", jobs)


def _clear_leftovers(results: Path, work: Path) -> None:
    # A job of a killed run stops when it finds its list gone.
    for folder in work.parent.iterdir():
        if folder.is_dir() and folder != work:
            shutil.rmtree(folder, ignore_errors=True)
    for place in ("", "*/", "store/*/", "store/*/*/"):
        for path in results.glob(f"{place}{TEMPORARY}*"):
            shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)


def _drop_parts(plan: Plan) -> None:
    """Remove damaged parts, and the units that `--recompute` replaces."""
    if not set(plan.replaced) & set(STAGES) and not any(index.damaged for index in plan.indexes.values()):
        return
    from selftrain.pipeline.parts import remove_part, trim

    for stage, index in plan.indexes.items():
        for path in index.damaged:
            remove_part(path)
        if stage in plan.replaced:
            dropped = {unit.key: unit.trials.bit_length() for unit in plan.missing[stage]}
            for group in index.groups:
                for part in group.parts:
                    trim(group, part, [range(dropped.get(key, 0), part.stop) for key in group.keys])
            for key in dropped:
                for checkpoint in (plan.results / "store" / "checkpoints").glob(f"{key}*"):
                    checkpoint.unlink()


def _described(bundle: Bundle, inputs: dict[Path, str]) -> dict[str, Any]:
    first = bundle.members[0].step
    paths = {role: first.experiment.files[name] for role, name in first.recipe.files.items()}
    return {
        "function": first.recipe.function,
        "shared": first.recipe.shared,
        "files": {role: [str(path), inputs[path]] for role, path in paths.items()},
        "keys": [unit.key for unit in bundle.members],
        "own": [unit.step.recipe.own for unit in bundle.members],
        "upstream": [unit.step.upstream for unit in bundle.members],
    }
