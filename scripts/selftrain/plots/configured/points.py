"""The points of a config's figure."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.core.text import as_typed, cell_name, counted, listed
from selftrain.plots.configured.settings import EXPERIMENT, GAIN, FigureSpec, Outline, Slice, sliced
from selftrain.stats import cubes, outcomes
from selftrain.stats.axis_names import new_names, set_apart, without_clashes
from selftrain.stats.summary import overlap, statistics
from selftrain.stats.tuned import compared, cross_fitted, tuned_axes

BANDS = {
    "ci": "with its 95% interval",
    "sd": "± 1 s.d.",
    "quartiles": "with the quartiles",
    "none": "",
}


class Points(NamedTuple):
    # `_experiment`, each role's value as `_x` and so on, and a rule's number as `_used`, since no setting
    # begins with _. Then `centre`, `band_low`, `band_high` and what they rest on.
    table: pd.DataFrame
    levels: dict[str, list[str]]  # by role, as `text_of` gives them
    places: str | None  # the column that has the numbers along x, unless x is a list of names
    metric: str
    caption: str


def outline_of(cube: xr.Dataset) -> Outline:
    axes = cubes.axes(cube)
    variables = {
        str(name): [str(dim) for dim in variable.dims if dim not in (*axes, "trial")]
        for name, variable in cube.data_vars.items()
        if "trial" in variable.dims and name != "status"
    }
    levels = {str(dim): cube[dim].to_numpy().tolist() for dim in cube.dims if dim != "trial"}
    tuned = None if cubes.shares_rows(cube) else tuned_axes(cube)
    swept = {axis: levels.pop(axis) for axis in axes}
    return Outline(cubes.settings(cube), swept, levels, variables, cubes.metrics(cube)[0], tuned)


def points(spec: FigureSpec, named: Mapping[str, xr.Dataset]) -> Points:
    metric, slices = sliced(spec, {name: outline_of(cube) for name, cube in named.items()})
    assert metric is not None
    tables = [
        _of_cube(spec, named[name], metric, part).assign(_experiment=name) for name, part in slices.items()
    ]
    if any("_used" in table for table in tables):
        tables = [table if "_used" in table else table.assign(_used=table["_x"]) for table in tables]
    roles = [f"_{role}" for role in spec.roles]
    table = pd.concat([table.astype(dict.fromkeys(roles, object)) for table in tables], ignore_index=True)

    def numeric(name: str) -> bool:
        return all(type(value) in (int, float) and abs(value) < 1e100 for value in table[name].tolist())

    levels = {}
    for role in spec.roles:
        values = table[f"_{role}"].tolist()
        levels[role] = list(dict.fromkeys(map(as_typed, sorted(values) if numeric(f"_{role}") else values)))
    places = "_x" if numeric("_x") else None
    if "_used" in table:
        places = "_used"
    return Points(table, levels, places, metric, _caption(spec, named, slices, metric, table))


def under_users_names(spec: FigureSpec, table: pd.DataFrame) -> pd.DataFrame:
    """The points for the CSV, settings first. One that is named like another column gets a final _."""
    ours = [name for name in table if not name.startswith("_")]
    columns = {EXPERIMENT: table["_experiment"]}
    settings = {f"_{role}": name for role, name in spec.roles.items()} | {"_used": f"{spec.x}_used"}
    for column, name in settings.items():
        is_experiment = name == EXPERIMENT and (table[column] == table["_experiment"]).all()
        if column in table and not is_experiment:
            others = {*settings.values()} - {name}
            columns[set_apart(name, {*ours, *columns, *others})] = table[column]
    return pd.concat([pd.DataFrame(columns), table[ours]], axis=1)


def _of_cube(spec: FigureSpec, cube: xr.Dataset, metric: str, part: Slice) -> pd.DataFrame:
    names = new_names(cube)
    positions = {names.get(dim, dim): kept for dim, kept in part.positions.items()}
    tuned = [names.get(dim, dim) for dim in part.tuned]
    cube = without_clashes(cube)
    shown = cube.isel(positions)
    if spec.y == GAIN:
        control = outcomes.losses(cube.isel(positions | {"M": [cubes.arms(cube)[0]]}), metric)
        cells = compared(control.isel(M=0, drop=True), outcomes.losses(shown, metric), tuned)
        cells = cells[["gain", "ci_low", "ci_high", "pairs", "trials_diverged"]].rename(pairs="count")
        centre = cells["gain"]
        ends = (cells["ci_low"], cells["ci_high"])
    else:
        values = cubes.measured(shown, metric)
        diverged = shown["status"] == Status.DIVERGED
        if tuned:
            values, diverged = cross_fitted(outcomes.losses(shown, metric), tuned)
            values = cubes.direction(cube, metric) * values
        cells = statistics(values, overlap(shown)).drop_vars(["min", "max"])
        cells["trials_diverged"] = diverged.sum("trial")
        centre = cells["median" if spec.band == "quartiles" else "mean"]
        ends = {
            "sd": (centre - cells["sd"], centre + cells["sd"]),
            "quartiles": (cells["q25"], cells["q75"]),
        }.get(spec.band, (cells["ci_low"], cells["ci_high"]))
    low, high = (end * np.nan for end in ends) if spec.band == "none" else ends
    columns = xr.Dataset({"centre": centre, "band_low": low, "band_high": high}).assign(cells.data_vars)
    if spec.x in shown.dims and (scale := cubes.scale_of(shown, spec.x)) != spec.x:
        columns["_used"] = shown[scale].isel(dict.fromkeys(tuned, 0), drop=True)
    table = columns.expand_dims("_").to_dataframe().reset_index()
    roles = {
        f"_{role}": part.constant[name] if name in part.constant else table[names.get(name, name)]
        for role, name in spec.roles.items()
    }
    return table.drop(columns=["_", *columns.dims]).assign(**roles)


def _caption(
    spec: FigureSpec,
    named: Mapping[str, xr.Dataset],
    slices: Mapping[str, Slice],
    metric: str,
    table: pd.DataFrame,
) -> str:
    subject = "Median" if spec.band == "quartiles" else "Mean"
    if spec.y == GAIN:
        subject = "Gain over M = 0 in"
    words = cubes.words(next(iter(named.values())), metric)
    counts = table["count"]
    trials = counted(counts.max(), "trial")
    trials = trials if counts.min() == counts.max() else f"{counts.min():,} to {trials}"
    sentences = [
        " ".join(filter(None, [subject, words, f"over {trials}", BANDS[spec.band]])).removesuffix(".") + "."
    ]
    if tuned := list(dict.fromkeys(axis for part in slices.values() for axis in part.tuned)):
        sentences.append(f"Each point is tuned over {listed(tuned)}, on trials that do not score it.")
    elif spec.y == GAIN:
        sentences.append("The control was not tuned.")
    if held := {name: value for name, value in spec.where.items() if not isinstance(value, list)}:
        sentences.append(f"Held fixed: {cell_name(held)}.")
    if count := int(table["trials_diverged"].sum()):
        fate = "count as the worst" if tuned or spec.y == GAIN else "are left out"
        sentences.append(f"Open marks have trials that diverged, {count:,} in all, which {fate}.")
    if any(map(cubes.is_partial, named.values())):
        sentences.append("Some trials are not computed yet.")
    return " ".join(sentences)
