"""Says why an experiment has work, by setting it beside the cube that was last published for it."""

import json
from collections.abc import Iterator
from typing import Any

from selftrain.core.task import STAGES
from selftrain.pipeline.planning.plan import Plan
from selftrain.pipeline.planning.units import Sweep
from selftrain.pipeline.publishing.stamps import CUBE, Stamp

_LOST = "stored units are missing or damaged"


def reasons(plan: Plan) -> dict[str, list[str]]:
    """Short phrases for each experiment that has work."""
    busy = {*plan.figures, *(name for name, counts in plan.pending.items() if any(counts.values()))}
    return {s.experiment.name: _why(plan, s) for s in plan.sweeps if s.experiment.name in busy}


def _why(plan: Plan, sweep: Sweep) -> list[str]:
    name = sweep.experiment.name
    said = [f"--recompute {plan.replaced[0]}"] if plan.replaced else []
    if name not in plan.figures:
        return [_LOST]
    if name not in plan.cubes:
        intact = Stamp(plan.results / name, "figures").is_intact(plan.digests)
        return said or [
            "the cube or the code that draws it has changed"
            if intact
            else "figures or tables are missing or edited"
        ]
    if not (plan.results / name / CUBE).exists():
        started = plan.pending[name]["train"] < len(sweep.steps["train"]) * sweep.experiment.trials
        return [*said, "no cube yet, though units are stored" if started else "a new experiment"]
    import netCDF4  # only now, as a plan is otherwise quick

    try:
        with netCDF4.Dataset(plan.results / name / CUBE) as file:
            attrs = file.__dict__
        said += [*_config_changes(sweep, attrs), *_content_changes(sweep, attrs)]
    except (OSError, KeyError, ValueError):
        return [*said, "the cube is damaged"]
    if said:
        return said
    if attrs["partial"]:
        return ["an earlier run did not finish"]
    if plan.pending[name]["train"]:
        return [_LOST]
    return ["the cube was edited or left unfinished, or the code that writes it has changed"]


def _config_changes(sweep: Sweep, attrs: dict[str, Any]) -> Iterator[str]:
    old, new = (
        {"seed": config["seed"], **next(iter(config["experiments"].values()))}
        for config in (json.loads(attrs["config"]), json.loads(json.dumps(sweep.config())))
    )
    for setting in (name for name in new | old if old.get(name) != new.get(name)):
        before, after = old.get(setting), new.get(setting)
        was, now = (value if isinstance(value, list) else [value] for value in (before, after))
        added, removed = [v for v in now if v not in was], [v for v in was if v not in now]
        if setting == "trials":
            yield f"{'more' if now > was else 'fewer'} trials: {before} → {after}"
        elif setting == "title":
            yield "a new title"
        elif setting in sweep.task.never_axes or len(added) == len(now) or not (added or removed):
            yield f"a changed setting, {setting}: {_shown(before)} → {_shown(after)}"
        else:
            for words, values in (("a new value", added), ("a removed value", removed)):
                if values:
                    yield f"{words} of {setting}: {', '.join(map(_shown, values))}"


def _content_changes(sweep: Sweep, attrs: dict[str, Any]) -> Iterator[str]:
    def changed(now: dict[str, str], attribute: str) -> list[str]:
        before = json.loads(attrs.get(attribute, "{}"))
        return [name for name, key in now.items() if before.get(name, key) != key]

    functions = changed(sweep.code, "code_keys")
    stages = [s for s in STAGES if any(step.recipe.function in functions for step in sweep.steps[s].values())]
    if code := [*stages, *changed(sweep.experiment.code, "user_code")]:
        yield f"changed code: {', '.join(code)}"
    yield from (f"a changed file: {name}" for name in changed(sweep.inputs, "inputs"))


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
