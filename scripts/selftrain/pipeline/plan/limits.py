"""Finds the missing units that the store has under another limit on their iterations."""

from pathlib import Path
from typing import NamedTuple

from selftrain.core.files import read_record
from selftrain.pipeline.plan.units import Sweep
from selftrain.pipeline.store.index import Index

LIMITS = ".work/limits.json"  # those that runs have had, by family. Without it, only time is lost.


class Carried(NamedTuple):
    """What a missing step can take over."""

    twins: tuple[str, ...] = ()  # its keys under other limits
    trials: int = 0  # the set of those that ended there within its own limit


def known_limits(sweeps: list[Sweep], results: Path) -> dict[str, list[int]]:
    """By family, the limits of earlier runs and of these sweeps."""
    limits = {family: set(values) for family, values in read_record(results / LIMITS).items()}
    for sweep in sweeps:
        for step in sweep.steps["train"].values():
            if step.recipe.limit:
                limits.setdefault(step.family, set()).add(step.limit)
    return {family: sorted(values) for family, values in limits.items()}


def carried_over(
    sweep: Sweep, lacking: dict[str, int], limits: dict[str, list[int]], index: Index, stored: dict[str, int]
) -> dict[str, Carried]:
    """By key, for the `train` steps that are `lacking` some trials. `stored` is the index's coverage."""
    steps = sweep.steps["train"]
    twins: dict[str, list[str]] = {}
    for key, trials in lacking.items() if stored else ():
        step = steps[key]
        for limit in limits.get(step.family, ()):
            _, twin = sweep.keyer.keys("train", step.recipe.limited_to(limit), step.upstream)
            if stored.get(twin, 0) & trials:
                twins.setdefault(key, []).append(twin)
    if not twins:
        return {}
    from selftrain.pipeline.store.ended import ended_units  # only now, as it needs NumPy

    keys = list(twins)
    ended = dict.fromkeys(keys, 0)
    own_limits = [steps[key].limit for key in keys]
    for units, _ in ended_units(index, list(twins.values()), own_limits, range(sweep.experiment.trials)):
        for cell, trial in zip(units.cells.tolist(), units.trials.tolist(), strict=True):
            ended[keys[cell]] |= 1 << trial
    return {key: Carried(tuple(twins[key]), ended[key] & lacking[key]) for key in keys if ended[key]}
