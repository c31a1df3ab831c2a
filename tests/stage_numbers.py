"""The record of what each stage computes, which guards the units that users have stored.

It holds each unit's key and arrays, over every setting. One key must always stand for the same numbers.
"""

import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from record_inputs import write_inputs

from selftrain.core.batch import Batch, Cell
from selftrain.core.files import Digests
from selftrain.core.syntax import load
from selftrain.core.user_code import tracker
from selftrain.pipeline.config.locations import PACKAGE
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.plan.source import KEPT_KEYS, Source
from selftrain.pipeline.plan.units import expand
from selftrain.tasks.classification import initialize
from selftrain.tasks.classification import train as classification
from selftrain.tasks.classification.trials import draw_trial, model_of

FIXTURE = Path(__file__).parent / "fixtures" / "numbers"
RECORD = FIXTURE / "numbers.npz"
SERIALIZED = ("model", "size")  # a fitted model's bytes, which are judged by the scores that they give
SHOWN_ROWS = 8  # whose probabilities are recorded, since a small change may leave every accuracy as it was


def config_in(folder):
    shutil.copytree(FIXTURE, folder, dirs_exist_ok=True)
    write_inputs(folder)
    return load_config([folder / "every_setting.yaml"])


def sweeps_of(config):
    return expand(config, Source(), Digests(config.experiments[0].folder / "results"))


def steps_of(sweep):
    """Each cell's name, with the key and the step of each of its stages."""
    axes, cells = sweep.experiment.axes, zip(sweep.cells, sweep.keys, strict=True)
    for cell, key in cells:
        name = ",".join([sweep.experiment.name, *(f"{axis}={getattr(cell, axis)}" for axis in sorted(axes))])
        keys = sweep.steps["train"][key].upstream | {"train": key}
        yield name, {stage: (key, sweep.steps[stage][key]) for stage, key in keys.items()}


def unit_keys(sweeps):
    """{"CELL STAGE": key}."""
    return {
        f"{cell} {stage}": key
        for sweep in sweeps
        for cell, steps in steps_of(sweep)
        for stage, (key, _) in steps.items()
    }


def code_of(sweeps):
    """{"CELL STAGE": the references of our code that are in its key, without the earlier stages'}."""
    return {
        f"{cell} {stage}": {
            reference
            for reference in (step.recipe.function, *step.recipe.uses.values())
            if reference.startswith("selftrain.")
        }
        for sweep in sweeps
        for cell, steps in steps_of(sweep)
        for stage, (_, step) in steps.items()
    }


def computed(sweeps, only=""):
    """{"CELL STAGE": {name: values of shape (trials, …)}}, for the cells whose names begin with `only`."""
    numbers = {}
    for sweep in sweeps:
        trials = range(sweep.experiment.trials)
        for cell, steps in steps_of(sweep):
            if not cell.startswith(only):
                continue
            upstream = {}
            for stage, (_, step) in steps.items():
                recipe = step.recipe
                shared, cells = {**recipe.shared, **recipe.unkeyed}, [Cell(recipe.own, dict(upstream))]
                with tracker.watched(sweep.experiment.code_folder):
                    upstream[stage] = _arrays(
                        recipe.function, Batch(sweep.seed, trials, "cpu", shared, cells)
                    )
                numbers[f"{cell} {stage}"] = _comparable(upstream[stage])
    return numbers


def _arrays(function, batch):
    """What the stage stores. A classifier's probabilities go with that."""
    stage, units, run_units = load(function), [], classification.units
    with patch.object(classification, "units", lambda batch: units.extend(run_units(batch)) or units):
        arrays = {name: array[0] for name, array in stage(batch).arrays.items()}
    models = [(unit.model, unit.rows) for unit in units]
    if stage is initialize.initialize and arrays["size"].any():
        models = list(_stored_models(batch, arrays))
    if models:
        scores = [model.scores(trial.test.x[:SHOWN_ROWS]) for model, trial in models]
        arrays["probabilities"] = np.exp(scores).astype(np.float32)
    return arrays


def _stored_models(batch, arrays):
    choice = model_of(batch)
    for position, (dump, size) in enumerate(zip(arrays["model"], arrays["size"], strict=True)):
        trial = draw_trial(batch, position, 0, keep_images=choice.is_neural)
        yield choice.learner(trial).load(dump[:size].tobytes()), trial


def _comparable(arrays):
    if "pickle" in arrays:
        return {"value": np.array([pickle.loads(dump) for dump in arrays["pickle"]])}
    return {name: values for name, values in arrays.items() if name not in SERIALIZED}


def recorded():
    """The keys and the numbers, as `unit_keys` and `computed` give them."""
    numbers = {}
    with np.load(RECORD) as stored:
        keys = json.loads(stored["keys"].item())
        for entry in set(stored) - {"keys"}:
            unit, _, name = entry.rpartition(" ")
            numbers.setdefault(unit, {})[name] = stored[entry]
    return keys, numbers


def differing(numbers, record):
    """The units of both that lack an array of the record's, or do not match it to rounding."""
    return [
        unit
        for unit in numbers.keys() & record.keys()
        if not all(_alike(numbers[unit].get(name), record[unit][name], unit, name) for name in record[unit])
    ]


def _alike(ours, theirs, unit, name):
    if ours is None or ours.shape != theirs.shape:
        return False
    if theirs.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    # Other instruction sets move the entries by up to 1e-6, and after a tensor start by up to 5e-4.
    tolerance = 5e-3 if unit.startswith("tensor") or name == "probabilities" else 5e-5
    return np.allclose(ours, theirs, rtol=tolerance, atol=tolerance / 10, equal_nan=True)


def renewed_keys(table, digests, code, changed):
    """Code keeps its key, unless it was edited and a unit that it computes has other numbers."""
    suspects = {reference for unit in changed for reference in code[unit]}
    renewed = {}
    for reference, digest in digests.items():
        entry = table.get(reference, {"digest": digest, "key": digest})
        is_new = entry["digest"] != digest and reference in suspects
        renewed[reference] = {"digest": digest, "key": digest if is_new else entry["key"]}
    return renewed


def renew(folder):
    """`make keys`: renew the table of kept keys, and then the record of each unit whose key is new."""
    config, path = config_in(folder), PACKAGE.parent / KEPT_KEYS
    sweeps, (old_keys, record), table = sweeps_of(config), recorded(), json.loads(path.read_text())
    numbers, code, source = computed(sweeps), code_of(sweeps), Source()
    digests = {reference: source.closure_digest(reference) for reference in set().union(*code.values())}

    changed = differing(numbers, record)
    renewed = renewed_keys(table, digests, code, changed)
    path.write_text(json.dumps(renewed, indent=2, sort_keys=True) + "\n")
    keys = unit_keys(sweeps_of(config))
    for reference, entry in sorted(renewed.items()):
        if reference in table and entry != table[reference]:
            kept = entry["key"] == table[reference]["key"]
            print(f"{reference}: {'keeps its key' if kept else 'other numbers, so a NEW KEY'}")
    if stale := sorted(unit for unit in changed if keys[unit] == old_keys[unit]):
        path.write_text(json.dumps(table, indent=2, sort_keys=True) + "\n")
        sys.exit(f"Something that is in no key has changed the numbers of: {', '.join(stale)}")

    # A unit that keeps its key keeps its first numbers, so that small changes cannot add up.
    kept = {unit: numbers[unit] | record[unit] for unit in keys if keys[unit] == old_keys.get(unit)}
    print(f"{len(kept)} units keep their keys, and {len(keys) - len(kept)} are recorded anew.")
    arrays = {f"{unit} {name}": values for unit in keys for name, values in (numbers | kept)[unit].items()}
    if keys != old_keys or any(kept[unit].keys() != record[unit].keys() for unit in kept):
        np.savez_compressed(RECORD, keys=json.dumps(keys).encode(), **arrays)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        renew(Path(scratch))
