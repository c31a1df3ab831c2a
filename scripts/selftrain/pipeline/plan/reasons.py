"""Says why an experiment has work, by setting it beside the cube that was last published for it."""

import json
from collections.abc import Iterator
from typing import Any

from selftrain.core.mappings import to_json
from selftrain.pipeline.plan.planner import Plan
from selftrain.pipeline.plan.units import Sweep
from selftrain.pipeline.results.changes import changes
from selftrain.pipeline.results.manifests import CUBE, PENDING, RESTORED, Manifest

_LOST = "stored units are missing or damaged"
_NOT_ARCHIVED = "the cube was restored from an archive without a store, so a run computes its units anew"


def reasons(plan: Plan) -> dict[str, list[str]]:
    """Short phrases for each experiment that has work."""
    busy = {*plan.figures, *(name for name, counts in plan.pending.items() if any(counts.values()))}
    return {s.experiment.name: _why(plan, s) for s in plan.sweeps if s.experiment.name in busy}


def _why(plan: Plan, sweep: Sweep) -> list[str]:
    name = sweep.experiment.name
    phrases = [f"--recompute {plan.replaced[0]}"] if plan.replaced else []
    if name not in plan.figures:
        return [_LOST]
    if name not in plan.cubes:
        intact = Manifest(plan.results / name, "figures").is_intact(plan.digests)
        return phrases or [
            "the cube or the code that draws it has changed"
            if intact
            else "figures or tables are missing or edited"
        ]
    if not (plan.results / name / CUBE).exists():
        started = plan.pending[name]["train"] < len(sweep.steps["train"]) * sweep.experiment.trials
        return [*phrases, "no cube yet, though units are stored" if started else "a new experiment"]
    from selftrain.io.cube_file import CubeFile
    from selftrain.pipeline.results.cube import unit_keys  # only now, as a plan is otherwise quick

    try:
        with CubeFile(plan.results / name / CUBE) as file:
            attrs = file.__dict__
        phrases += [*_config_changes(sweep, attrs), *changes(sweep, attrs, plan.digests)]
        former = unit_keys(plan.results / name / CUBE)["train"]
    except (OSError, KeyError, ValueError):
        return [*phrases, "the cube is damaged"]
    if phrases:
        return phrases
    if set(former) != set(sweep.keys):
        return ["this release keys its units in a new way, so they are computed once more"]
    if attrs["partial"] or (plan.results / name / PENDING).exists():
        return ["an earlier run did not finish"]
    if plan.pending[name]["train"]:
        is_restored = (
            (plan.results / RESTORED).is_dir() and not plan.lost and not plan.indexes["train"].damaged
        )
        return [_NOT_ARCHIVED if is_restored and not _has_units(plan, sweep) else _LOST]
    if not Manifest(plan.results / name, "cube").is_intact(plan.digests):
        return ["the cube was edited or damaged"]
    return ["its stored units, or the code that describes and writes the cube, have changed"]


def _has_units(plan: Plan, sweep: Sweep) -> bool:
    return bool(plan.indexes["train"].holding(sweep.keys, sweep.experiment.trials).groups)


def _config_changes(sweep: Sweep, attrs: dict[str, Any]) -> Iterator[str]:
    old, new = (
        {"seed": config["seed"], **next(iter(config["experiments"].values()))}
        for config in (json.loads(attrs["config"]), json.loads(json.dumps(sweep.config())))
    )
    defaults = {
        name: to_json(field.default) for name, field in sweep.experiment.task.settings.model_fields.items()
    }
    old = {
        name: value for name, value in new.items() if value == defaults.get(name)
    } | old  # of later releases
    for setting in new | old:
        before, after = old.get(setting), new.get(setting)
        is_reordered = bool(sweep.own) and json.dumps(before) != json.dumps(after)  # which its code can tell
        if before == after and not is_reordered:
            continue
        was, now = (value if isinstance(value, list) else [value] for value in (before, after))
        added, removed = [v for v in now if v not in was], [v for v in was if v not in now]
        if setting == "trials":
            yield f"{'more' if now > was else 'fewer'} trials: {before} → {after}"
        elif setting == "title":
            yield "a new title"
        elif setting in sweep.experiment.task.never_axes or len(added) == len(now) or not (added or removed):
            yield f"a changed setting, {setting}: {_shown(before)} → {_shown(after)}"
        else:
            for words, values in (("a new value", added), ("a removed value", removed)):
                if values:
                    yield f"{words} of {setting}: {', '.join(map(_shown, values))}"


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
