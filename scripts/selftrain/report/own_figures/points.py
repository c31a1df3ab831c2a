"""The points of a config's figure."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.report import cubes, outcomes
from selftrain.report.analysis import tuning
from selftrain.report.own_figures.spec import EXPERIMENT, GAIN, FigureSpec, Outline, Slice, sliced, text_of
from selftrain.report.summary import overlap, statistics

BANDS = {
    "ci": "with its 95% interval",
    "sd": "± 1 s.d.",
    "quartiles": "with the quartiles",
    "none": "",
}


class Points(NamedTuple):
    table: pd.DataFrame  # the roles' settings, then `centre`, `band_low`, `band_high` and what they rest on
    levels: dict[str, list[str]]  # by role, as `text_of` gives them
    places: str | None  # the column that has the numbers along x, unless x is a list of names
    metric: str
    caption: str


def _outline(cube: xr.Dataset) -> Outline:
    axes = cubes.axes(cube)
    variables = {
        str(name): [str(dim) for dim in variable.dims if dim not in (*axes, "trial")]
        for name, variable in cube.data_vars.items()
        if "trial" in variable.dims and name != "status"
    }
    levels = {str(dim): cube[dim].to_numpy().tolist() for dim in cube.dims if dim != "trial"}
    tuned = None if "test_ratio" in cube else tuning.tuned_axes(cube)
    swept = {axis: levels.pop(axis) for axis in axes}
    return Outline(cubes.settings(cube), swept, levels, variables, cubes.metrics(cube)[0], tuned)


def points(spec: FigureSpec, named: Mapping[str, xr.Dataset]) -> Points:
    metric, slices = sliced(spec, {name: _outline(cube) for name, cube in named.items()})
    assert metric is not None
    tables = [
        _of_cube(spec, named[name], metric, part).assign(**{EXPERIMENT: name})
        for name, part in slices.items()
    ]
    used = f"{spec.x}_used"
    if any(used in table for table in tables):
        tables = [table if used in table else table.assign(**{used: table[spec.x]}) for table in tables]
    table = pd.concat(
        [table.astype(dict.fromkeys(spec.roles.values(), object)) for table in tables], ignore_index=True
    )
    first = [name for name in dict.fromkeys([EXPERIMENT, *spec.roles.values(), used]) if name in table]
    table = table[first + [name for name in table if name not in first]]

    def numeric(name: str) -> bool:
        return all(type(value) in (int, float) and abs(value) < 1e100 for value in table[name].tolist())

    levels = {}
    for role, name in spec.roles.items():
        values = table[name].tolist()
        levels[role] = list(dict.fromkeys(map(text_of, sorted(values) if numeric(name) else values)))
    places = used if used in table else spec.x if numeric(spec.x) else None
    return Points(table, levels, places, metric, _caption(spec, named, slices, metric, table))


def _of_cube(spec: FigureSpec, cube: xr.Dataset, metric: str, part: Slice) -> pd.DataFrame:
    shown = cube.isel(part.positions)
    if spec.y == GAIN:
        control = outcomes.losses(cube.isel(part.positions | {"M": [cubes.arms(cube)[0]]}), metric)
        cells = tuning.compared(control.isel(M=0, drop=True), outcomes.losses(shown, metric), part.tuned)
        cells = cells[["gain", "ci_low", "ci_high", "pairs", "trials_diverged"]].rename(pairs="count")
        centre, ends = cells["gain"], (cells["ci_low"], cells["ci_high"])
    else:
        values, diverged = cubes.measured(shown, metric), shown["status"] == Status.DIVERGED
        if part.tuned:
            values, diverged = tuning.cross_fitted(outcomes.losses(shown, metric), part.tuned)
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
        columns[scale] = shown[scale].isel(dict.fromkeys(part.tuned, 0), drop=True)
    table = columns.expand_dims("_").to_dataframe().reset_index()
    held = ["_", *(dim for dim in columns.dims if dim not in spec.roles.values())]
    return table.drop(columns=held).assign(**part.constant)


def _caption(
    spec: FigureSpec,
    named: Mapping[str, xr.Dataset],
    slices: Mapping[str, Slice],
    metric: str,
    table: pd.DataFrame,
) -> str:
    subject = "Gain over M = 0 in" if spec.y == GAIN else "Median" if spec.band == "quartiles" else "Mean"
    words, counts = cubes.words(next(iter(named.values())), metric), table["count"]
    trials = cubes.counted(counts.max(), "trial")
    trials = trials if counts.min() == counts.max() else f"{counts.min():,} to {trials}"
    sentences = [
        " ".join(filter(None, [subject, words, f"over {trials}", BANDS[spec.band]])).removesuffix(".") + "."
    ]
    if tuned := list(dict.fromkeys(axis for part in slices.values() for axis in part.tuned)):
        sentences.append(f"Each point is tuned over {cubes.listed(tuned)}, on trials that do not score it.")
    elif spec.y == GAIN:
        sentences.append("The control was not tuned.")
    if held := {name: value for name, value in spec.where.items() if not isinstance(value, list)}:
        sentences.append(f"Held fixed: {cubes.cell_name(held)}.")
    if count := int(table["trials_diverged"].sum()):
        fate = "count as the worst" if tuned or spec.y == GAIN else "are left out"
        sentences.append(f"Open marks have trials that diverged, {count:,} in all, which {fate}.")
    if any(map(cubes.is_partial, named.values())):
        sentences.append("Some trials are not computed yet.")
    return " ".join(sentences)
