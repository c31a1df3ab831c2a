"""Computes one trial of a cube again, from the cube alone."""

import json
import operator
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from selftrain.core.batch import Batch, Cell
from selftrain.core.devices import resolve_device
from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment, coordinate_labels
from selftrain.core.files import Digests
from selftrain.core.task import STAGES, get_task, load
from selftrain.pipeline.config.parsing import SPELLINGS, parse_config
from selftrain.pipeline.planning.source import Source
from selftrain.pipeline.publishing.opening import checked, open_cube


def replay(
    cube: xr.Dataset | Path | str,
    *,
    trial: int,
    device: str = "cpu",
    folder: Path | str | None = None,
    **coordinates: Any,
) -> Any:
    """Run one trial again with the pipeline's own code, and return its teacher, start, rows and result.

    `coordinates` name the cell; an axis with one value may be left out. Input files are looked for relative
    to `folder`, by default where the config was. A warning says if they or the code differ from the cube's.
    """
    batch, experiment = unit_batch(cube, trial, coordinates, device=device, folder=folder)
    return get_task(experiment.task).replay(batch)


def unit_batch(
    cube: xr.Dataset | Path | str,
    trial: int,
    coordinates: dict[str, Any],
    *,
    device: str,
    folder: Path | str | None,
    earlier_stages: bool = True,
) -> tuple[Batch, Experiment[Any]]:
    """The `train` batch of one unit, with its earlier stages computed in memory."""
    if not isinstance(cube, xr.Dataset):
        with open_cube(cube) as opened:
            return unit_batch(
                opened, trial, coordinates, device=device, folder=folder, earlier_stages=earlier_stages
            )
    attrs = checked(cube, "cube").attrs
    folder = Path(folder or _config_folder(cube)).absolute()
    config = parse_config(json.loads(attrs["config"]), source="cube", folder=folder)
    task, digests = get_task(config.experiments[0].task), Digests(folder / "results")
    experiment = task.prepare(config.experiments[0], folder, digests)
    trial = operator.index(np.asarray(trial).item())
    if not 0 <= trial < experiment.trials:
        raise UserError(f"trial = {trial} is not in the cube, whose trials are 0 to {experiment.trials - 1}.")
    selected = {
        name: cube[name].item()
        for name in experiment.dimensions
        if name in cube.coords and cube[name].size == 1
    }
    recipes = task.recipes(_cell(experiment, selected | coordinates), experiment)

    source, code, inputs = Source(), json.loads(attrs["code_keys"]), json.loads(attrs["inputs"])
    changed = [name for name, path in experiment.files.items() if digests(path) != inputs.get(name)]
    changed += [r.function for r in recipes if source.key(r.function) != code.get(r.function)]
    if changed:
        warnings.warn(
            f"Changed since the cube was made, so the result may differ: {', '.join(changed)}", stacklevel=3
        )

    place, problem = resolve_device(device)
    if problem:
        warnings.warn(f"Computing on the CPU: {problem}", stacklevel=3)
    upstream: dict[str, dict[str, np.ndarray]] = {}
    for stage, recipe in zip(STAGES, recipes, strict=True):
        files = {role: experiment.files[name] for role, name in recipe.files.items()}
        cells = [Cell(recipe.own, dict(upstream))]
        trials = range(trial, trial + 1)
        batch = Batch(config.seed, trials, place, recipe.shared, cells, files, folder=folder)
        if earlier_stages and stage != STAGES[-1]:
            upstream[stage] = {name: array[0] for name, array in load(recipe.function)(batch).arrays.items()}
    return batch, experiment


def _config_folder(cube: xr.Dataset) -> Path:
    """Where the config was, seen from the cube's results folder; else that folder's own place."""
    parents = Path(cube.encoding.get("source", "results/any/cube.nc")).absolute().parents
    project = next((parent.parent for parent in parents[:3] if parent.name == "results"), Path())
    recorded = project / cube.attrs.get("config_folder", ".")
    inputs = json.loads(cube.attrs["inputs"])
    return recorded if recorded.is_dir() and all((recorded / name).exists() for name in inputs) else project


def _cell(experiment: Experiment[Any], coordinates: dict[str, Any]) -> Any:
    dimensions = experiment.dimensions
    given = {SPELLINGS.get(name, name): np.asarray(value).item() for name, value in coordinates.items()}
    if unknown := given.keys() - dimensions.keys():
        raise UserError(f"{min(unknown)} is not an axis of the cube. Its axes are: {', '.join(dimensions)}.")
    chosen = {}
    for name, values in dimensions.items():
        labels = coordinate_labels(values)
        if name not in given and len(values) > 1:
            raise UserError(f"{name} is an axis of the cube, so the cell needs one of its values: {labels}.")
        if (label := given.get(name, labels[0])) not in labels:
            raise UserError(f"{name} = {label!r} is not in the cube, which has {labels}.")
        chosen[name] = values[labels.index(label)]
    return experiment.cell(chosen)
