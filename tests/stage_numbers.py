"""What each stage computes over every setting, to compare with what the first release computed."""

import json
from pathlib import Path

import numpy as np

from selftrain.core.batch import Batch, Cell
from selftrain.core.code import load
from selftrain.core.files import Digests
from selftrain.pipeline.config.locations import PACKAGE
from selftrain.pipeline.config.parsing import load_config
from selftrain.pipeline.planning.source import KEPT_KEYS, Source
from selftrain.pipeline.planning.units import expand

RELEASE = Path(__file__).parent / "fixtures" / "release-0.1.0"
SERIALIZED = ("model", "size")  # a fitted model's bytes, which are judged by the scores that they give


def computed():
    """{"FUNCTION EXPERIMENT CELL ARRAY": values of shape (trials, …)}."""
    config, numbers = load_config([RELEASE / "every_setting.yaml"]), {}
    for experiment in config.experiments:
        experiment = experiment.task.prepare(experiment, Digests(RELEASE / "results"))
        for place, cell in enumerate(experiment.cells()):
            upstream = {}
            for stage, recipe in experiment.task.recipes(cell, experiment).items():
                shared, cells = {**recipe.shared, **recipe.unkeyed}, [Cell(recipe.own, dict(upstream))]
                batch = Batch(config.seed, range(experiment.trials), "cpu", shared, cells)
                upstream[stage] = {
                    name: array[0] for name, array in load(recipe.function)(batch).arrays.items()
                }
                for name in upstream[stage].keys() - SERIALIZED:
                    numbers[f"{recipe.function} {experiment.name} {place} {name}"] = upstream[stage][name]
    return numbers


def differing(numbers):
    """The entries of the release that `numbers` lacks, or does not match to rounding."""
    with np.load(RELEASE / "numbers.npz") as released:
        entries = {
            name.replace("selftrain.", "selftrain.tasks."): values for name, values in released.items()
        }
    return [name for name, values in entries.items() if not _alike(numbers.get(name), values, name)]


def _alike(ours, theirs, name):
    if ours is None or ours.shape != theirs.shape:
        return False
    if theirs.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    # Other instruction sets move the entries by up to 1e-6, and after a tensor start by up to 5e-4.
    tolerance = 5e-3 if " tensor" in name else 5e-5
    return np.allclose(ours, theirs, rtol=tolerance, atol=tolerance / 10, equal_nan=True)


def keyed_code():
    """All the code that the fixture's units use, with the "FUNCTION EXPERIMENT"s that show its numbers."""
    uses = {}
    for sweep in expand(
        load_config([RELEASE / "every_setting.yaml"]), Source(), Digests(RELEASE / "results")
    ):
        for recipe in (step.recipe for steps in sweep.steps.values() for step in steps.values()):
            for reference in (recipe.function, *recipe.uses.values()):
                uses.setdefault(reference, set()).add(f"{recipe.function} {sweep.experiment.name}")
    return uses


def renew_keys():
    """`make keys`: enter each stage's code. It keeps its key only if it gives the fixture's numbers."""
    path = PACKAGE.parent / KEPT_KEYS
    table, source = json.loads(path.read_text()), Source()
    changed = {" ".join(name.split()[:2]) for name in differing(computed())}
    for function, shown_by in sorted(keyed_code().items()):
        digest = source.closure_digest(function)
        entry = table.setdefault(function, {"digest": digest, "key": digest})
        if entry["digest"] != digest:
            table[function] = {"digest": digest, "key": digest if shown_by & changed else entry["key"]}
            print(f"{function}: {'other numbers, so a NEW KEY' if shown_by & changed else 'keeps its key'}")
    path.write_text(json.dumps(table, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    renew_keys()
