"""Computes one trial of a cube again, from the cube alone."""

import json
import operator
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from selftrain.core.batch import Batch, Cell
from selftrain.core.devices import on_device
from selftrain.core.errors import UserError, warn
from selftrain.core.experiment import Experiment, coordinate_labels
from selftrain.core.files import Digests
from selftrain.core.syntax import load
from selftrain.core.user_code import tracker
from selftrain.io.cube_file import checked, open_cube
from selftrain.pipeline.config import trust
from selftrain.pipeline.config.parser import parse_config, respelled
from selftrain.pipeline.config.retired import without_retired
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.plan.units import Sweep, expand
from selftrain.pipeline.results.changes import changes
from selftrain.pipeline.results.manifests import CUBE, OWN_CODE, SNAPSHOTS, state_of


def replay(
    cube: xr.Dataset | Path | str,
    *,
    trial: int,
    device: str = "cpu",
    folder: Path | str | None = None,
    **coordinates: Any,
) -> Any:
    """Run one trial again with the pipeline's own code, and return all that its task keeps for a look.

    `coordinates` name the cell; an axis with one value may be left out. Input files are looked for relative
    to `folder`, by default where the config was. A warning says if they or the code differ from the cube's.
    """
    with ExitStack() as stack:
        if isinstance(cube, xr.Dataset):
            opened = checked(cube, "cube")
        else:
            opened = stack.enter_context(open_cube(cube))
        sweep, doubts = sweep_of(opened, folder)
        selected = {str(name): opened[name].item() for name in opened.coords if opened[name].size == 1}
        _check_settings(opened, sweep)
    for doubt in doubts:
        warn(doubt)

    def work(place: str, or_cpu: bool) -> Any:
        with unit_batch(sweep, trial, coordinates, place, or_cpu, selected=selected) as batch:
            return sweep.experiment.task.replay(batch)

    return on_device(device, work)


def _check_settings(cube: xr.Dataset, sweep: Sweep) -> None:
    """Concatenated cubes keep the config of the first alone."""
    experiment = sweep.experiment
    for name, value in experiment.task.contents(experiment, sweep.cells).fixed.items():
        if name in cube.coords and (cube[name] != value).any():
            raise UserError(
                f"The cube's {name} is not the {value} of its config, as when cubes are joined. "
                "Replay from the experiment's own cube."
            )


def sweep_of(cube: xr.Dataset, folder: Path | str | None) -> tuple[Sweep, list[str]]:
    """A cube's experiment as it would be computed now, and why that may not give the cube's numbers."""
    path = Path(cube.encoding.get("source", "")).absolute()
    above = (up for up in path.parents[:3] if up.name == "results" or (up / SNAPSHOTS).is_dir())
    results = next(above, Path("results"))
    trust.check_cube(results, cube.attrs["config"])
    folder = Path(folder or _config_folder(cube, results.parent)).absolute()
    document = json.loads(cube.attrs["config"])
    digests = Digests(results)
    ((name, stored),) = document["experiments"].items()
    document["experiments"][name] = settings = without_retired(stored)
    modules = [
        name.partition(":")[0].partition(".")[0] for name in json.loads(cube.attrs.get("user_code", "{}"))
    ]
    places = [folder / settings.get("code_folder", ""), Path()]
    kept = results / OWN_CODE / cube.attrs.get("user_source", "none")
    if kept.is_dir() and not any(
        (at / f"{m}{end}").exists() for at in places for m in modules for end in ("", ".py")
    ):
        settings["code_folder"] = str(kept.absolute())  # as after `restore`
    (sweep,) = expand(parse_config(document, source="cube", folder=folder), Source(), digests, results)

    changed = changes(sweep, cube.attrs, digests)
    changed += [
        f"a new file: {name}" for name in sweep.inputs if name not in json.loads(cube.attrs["inputs"])
    ]
    if sweep.own and "user_code" not in cube.attrs:
        changed.append(f"perhaps {', '.join(sweep.own)}, whose code the cube does not record")
    if changed:
        doubts = [f"Changed since the cube was made, so the result may differ: {'; '.join(changed)}."]
    else:
        doubts = []
    if path.name == CUBE and path.is_file():
        state = state_of(path.parent, digests)
        doubts += filter(None, [state.damage, state.outdated])
    return sweep, doubts


@contextmanager
def unit_batch(
    sweep: Sweep,
    trial: int,
    coordinates: dict[str, Any],
    device: str = "cpu",
    or_cpu: bool = False,
    *,
    selected: dict[str, Any] | None = None,
    earlier_stages: bool = True,
) -> Iterator[Batch]:
    """The `train` batch of one unit, with its earlier stages computed in memory and its code at hand."""
    experiment = sweep.experiment
    trial = operator.index(np.asarray(trial).item())
    if not 0 <= trial < experiment.trials:
        raise UserError(f"trial = {trial} is not in the cube, whose trials are 0 to {experiment.trials - 1}.")
    known = {name: value for name, value in (selected or {}).items() if name in experiment.dimensions}
    cell = _cell(experiment, known | respelled(coordinates, experiment.dimensions))
    upstream: dict[str, dict[str, np.ndarray]] = {}
    with tracker.watched(experiment.code_folder) if sweep.own else ExitStack():
        for stage, recipe in experiment.task.recipes(cell, experiment).items():
            shared = {**recipe.shared, **recipe.unkeyed}
            cells = [Cell(recipe.own, dict(upstream))]
            batch = Batch(sweep.seed, range(trial, trial + 1), device, shared, cells, or_cpu=or_cpu)
            if earlier_stages and stage != "train":
                upstream[stage] = {
                    name: array[0] for name, array in load(recipe.function)(batch).arrays.items()
                }
        yield batch


def _config_folder(cube: xr.Dataset, project: Path) -> Path:
    """Where the config was, seen from the folder that holds the cube's results; else that folder."""
    recorded = project / cube.attrs.get("config_folder", ".")
    inputs = json.loads(cube.attrs["inputs"])
    return recorded if recorded.is_dir() and all((recorded / name).exists() for name in inputs) else project


def _cell(experiment: Experiment[Any], coordinates: dict[str, Any]) -> Any:
    dimensions = experiment.dimensions
    given = {name: np.asarray(value).item() for name, value in coordinates.items()}
    if unknown := given.keys() - dimensions.keys():
        raise UserError(f"{min(unknown)} is not an axis of the cube. Its axes are: {', '.join(dimensions)}.")
    chosen = {}
    for name, values in dimensions.items():
        labels = coordinate_labels(values)
        if name not in given and len(values) > 1:
            # `replay` has parameters of these names.
            how = f" Choose it with cube.sel({name}=…)." if name in ("cube", "device", "folder") else ""
            raise UserError(
                f"{name} is an axis of the cube, so the cell needs one of its values: {labels}.{how}"
            )
        label = given.get(name, labels[0])
        if label in values:  # a number in an axis of rules
            label = labels[values.index(label)]
        if label not in labels:
            raise UserError(f"{name} = {label!r} is not in the cube, which has {labels}.")
        chosen[name] = values[labels.index(label)]
    return experiment.cell(chosen)
