"""Keeps a user's axes apart from the report's own columns, whose names they may have."""

import re
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, TypeVar, cast

import xarray as xr

from selftrain.stats import cubes

Analysis = TypeVar("Analysis", bound=Callable[..., xr.Dataset])

STATISTICS = ("mean", "sd", "median", "ci_low", "ci_high", "min", "max", "count", "q25", "q75")
_COLUMNS = (
    *STATISTICS,
    *("trials", "trials_computed", "trials_diverged", "trials_blown_up"),
    *("centre", "band_low", "band_high", "index", "variables", "keys"),
    *("gain", "pairs", "lost", "same_step", "at_edge"),
    r"(intercept|slope|r_squared|exponent|best_lam|value)(_ci_low|_ci_high)?",
    r"(share|control|self_trained)_\w*[^_]",
)
_COLUMN = re.compile("|".join(_COLUMNS))


def set_apart(name: str, taken: Collection[object]) -> str:
    """The name with as many final _ as make it none of `taken`."""
    while name in taken:
        name += "_"
    return name


def new_names(cube: xr.Dataset) -> dict[str, str]:
    """For each axis that is named like one of the report's columns, the name that it goes by in tables."""
    statistics = {f"{name}_{kind}" for name in cubes.trial_variables(cube) for kind in STATISTICS}
    return {
        axis: set_apart(axis, {*cube.variables, *cube.dims})
        for axis in cubes.axes(cube)
        if _COLUMN.fullmatch(axis) or axis in statistics
    }


def without_clashes(cube: xr.Dataset) -> xr.Dataset:
    """With its `new_names`. Each such axis has its name in the config as the attribute `setting`."""
    names = new_names(cube)
    marked = {axis: cube[axis].assign_attrs(setting=axis) for axis in names}
    return cube.assign_coords(marked).rename(names) if names else cube


def for_any_axes(analysis: Analysis) -> Analysis:
    """Lets an analysis take a cube whatever its axes are called.

    In the result an axis keeps its final _ only if a variable there has its name.
    """

    @wraps(analysis)
    def analysed(cube: cubes.Cube, *arguments: Any, **options: Any) -> xr.Dataset:
        cube = cubes.given(cube)
        names = new_names(cube)
        if over := options.get("over"):
            options["over"] = [names.get(axis, axis) for axis in ([over] if isinstance(over, str) else over)]
        result = analysis(without_clashes(cube), *arguments, **options)
        return result.rename(
            {new: old for old, new in names.items() if new in result.dims and old not in result}
        )

    return cast(Analysis, analysed)
