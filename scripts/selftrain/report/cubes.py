"""What a cube says about itself: its axes, its metrics and their names in words."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from selftrain.core.batch import HUGE
from selftrain.core.status import Status


def settings(cube: xr.Dataset) -> dict[str, Any]:
    """The resolved experiment, in which an axis is a list."""
    return next(iter(json.loads(cube.attrs["config"])["experiments"].values()))


def axes(cube: xr.Dataset) -> list[str]:
    """The dimensions that together name a cell."""
    return [str(name) for name in cube["status"].dims if name != "trial"]


def swept_axes(cube: xr.Dataset) -> list[str]:
    return [name for name in axes(cube) if cube.sizes[name] > 1]


def is_numeric(cube: xr.Dataset, axis: str) -> bool:
    """Whether an axis has a scale. One of absurd sizes is treated as a list of names."""
    if cube[axis].dtype.kind not in "iuf":
        return False
    return all(
        value == 0 or 1 / HUGE <= abs(value) <= HUGE for value in cube[axis].to_numpy().ravel().tolist()
    )


def cell_variables(cube: xr.Dataset) -> list[str]:
    """The variables that hold one value a cell."""
    return [str(name) for name, variable in cube.data_vars.items() if set(variable.dims) <= set(axes(cube))]


def of_cell(cube: xr.Dataset, name: str, default: float) -> xr.DataArray:
    """A variable with one value a cell, or `default` where the cube has no such variable."""
    per_cell = name in cube.variables and "trial" not in cube[name].dims and name not in cube.dims
    return cube[name].compute() if per_cell else xr.DataArray(default)


def trial_variables(cube: xr.Dataset) -> list[str]:
    """The variables that hold one number a trial, apart from `status`."""
    return [
        str(name)
        for name, variable in cube.data_vars.items()
        if name != "status"
        and set(variable.dims) == set(cube["status"].dims)
        and variable.dtype.kind in "iuf"
    ]


def metrics(cube: xr.Dataset) -> list[str]:
    """The variables worth plotting, the headline one first."""
    available = trial_variables(cube)
    return [name for name in cube.attrs.get("metrics", "").split() if name in available] or available[:1]


def histories(cube: xr.Dataset) -> list[str]:
    return [str(name) for name, variable in cube.data_vars.items() if "history_of" in variable.attrs]


def is_partial(cube: xr.Dataset) -> bool:
    return bool(cube.attrs.get("partial", 0))


def measured(cube: xr.Dataset, name: str) -> xr.DataArray:
    """A per-trial variable in float64, with NaN for the trials that diverged or are not computed yet."""
    values = cube[name]
    status = cube.variables["status"].set_dims(dict(values.sizes)).to_numpy()
    numbers = values.to_numpy().astype(np.float64)
    numbers[(status == Status.DIVERGED) | (status == Status.NOT_COMPUTED) | (np.abs(numbers) > HUGE)] = np.nan
    return values.copy(deep=False, data=numbers)


def words(cube: xr.Dataset, name: str) -> str:
    """A variable's name as it reads in the middle of a sentence."""
    text = str(cube[name].attrs.get("long_name") or name.replace("_", " "))
    return text[0].lower() + text[1:] if text[0].isascii() and text[1:2].islower() else text


def level(value: object) -> str:
    """An axis value as it is typed in a config."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value)


def cell_name(cell: Mapping[str, object]) -> str:
    return ", ".join(f"{axis} = {level(value)}" for axis, value in cell.items())


def number(value: float, digits: int = 3) -> str:
    """A measurement to a few significant digits, with no exponent for counts."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e6 else f"{value:.{digits}g}"


def percent(share: float) -> str:
    """A share that is never rounded to none or to all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"
