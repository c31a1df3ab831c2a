"""What a cube says about itself: its axes, its metrics and their names in words."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from selftrain.core.batch import HUGE
from selftrain.core.status import Status
from selftrain.io.cube_file import open_cube

Cube = xr.Dataset | Path | str


def given(cube: Cube) -> xr.Dataset:
    """A cube, or the one at a path, without the scalar coordinates that would become columns of tables."""
    if not isinstance(cube, xr.Dataset):
        with open_cube(cube) as opened:
            bulky = {"iteration", "input"}  # no analysis needs histories or weights
            cube = opened.drop_dims(bulky - set(opened["status"].dims), errors="ignore").load()
    return cube.drop_vars([name for name, c in cube.coords.items() if not c.dims and "swept" in c.attrs])


def settings(cube: xr.Dataset) -> dict[str, Any]:
    """The resolved experiment, in which an axis is a list."""
    return next(iter(json.loads(cube.attrs["config"])["experiments"].values()))


def setting(cube: xr.Dataset, name: str) -> xr.DataArray:
    """A numeric setting, whether or not it is an axis; NaN if there is no such setting."""
    value = cube[name] if name in cube.coords else settings(cube).get(name)
    numeric = isinstance(value, xr.DataArray | int | float) and np.asarray(value).dtype.kind in "iuf"
    return xr.DataArray(value if numeric else np.nan)


def axes(cube: xr.Dataset) -> list[str]:
    """The dimensions that together name a cell."""
    return [str(name) for name in cube["status"].dims if name != "trial"]


def setting_of(cube: xr.Dataset | xr.DataArray, axis: str) -> str:
    """What the config calls an axis, which tables may know by another name."""
    return str(cube[axis].attrs.get("setting", axis))


def swept_axes(cube: xr.Dataset) -> list[str]:
    return [name for name in axes(cube) if cube.sizes[name] > 1]


def scale_of(cube: xr.Dataset, axis: str) -> str:
    """What holds an axis's numbers: itself, or for rules of M or N a variable that may differ by cell."""
    used = f"{axis}_used"
    ruled = axis in ("M", "N") and cube[axis].dtype.kind in "OUT" and used in cube
    return used if ruled and "trial" not in cube[used].dims else axis


def numbers(cube: xr.Dataset, axis: str) -> xr.DataArray:
    return cube[scale_of(cube, axis)].compute()


def is_numeric(cube: xr.Dataset, axis: str) -> bool:
    """Whether an axis has a scale. One of absurd sizes is treated as a list of names."""
    values = cube.variables[scale_of(cube, axis)].to_numpy()
    if values.dtype.kind not in "iuf":
        return False
    return all(value == 0 or 1 / HUGE <= abs(value) <= HUGE for value in np.unique(values).tolist())


def arms(cube: xr.Dataset) -> tuple[int | None, list[int]]:
    """The position of the control M = 0, if there is one, and the positions that have unlabeled rows."""
    if "M" not in cube.dims or not is_numeric(cube, "M"):
        return None, []
    M = numbers(cube, "M").transpose("M", ...).to_numpy().reshape(cube.sizes["M"], -1)
    controls = np.flatnonzero((M == 0).all(axis=1)).tolist()
    return next(iter(controls), None), np.flatnonzero((M > 0).any(axis=1)).tolist()


def cell_variables(cube: xr.Dataset) -> list[str]:
    """The variables that hold one value a cell."""
    return [str(name) for name, variable in cube.data_vars.items() if set(variable.dims) <= set(axes(cube))]


def of_cell(cube: xr.Dataset, name: str, default: float) -> xr.DataArray:
    """A variable with one value a cell, or `default` where the cube has no such variable."""
    per_cell = name in cube.variables and "trial" not in cube[name].dims and name not in cube.dims
    return cube[name].compute() if per_cell else xr.DataArray(default)


def shares_rows(cube: xr.Dataset) -> bool:
    """Whether the task's trials draw on one set of rows. A user's `test_ratio` says nothing of that."""
    return "test_ratio" in cell_variables(cube)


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


def direction(cube: xr.Dataset, metric: str) -> int:
    """1 where lower is better, and −1 where higher is."""
    return -1 if cube[metric].attrs.get("better") == "higher" else 1


def words(cube: xr.Dataset, name: str) -> str:
    """A variable's name as it reads in the middle of a sentence."""
    text = str(cube[name].attrs.get("long_name") or name.replace("_", " "))
    return text[0].lower() + text[1:] if text[0].isascii() and text[1:2].islower() else text


def phrase(cube: xr.Dataset, axis: str, level: object) -> str:
    """Plain words for a value of an axis, if its task has given any."""
    return str(cube[axis].attrs.get("phrases", {}).get(level, ""))


def is_share(cube: xr.Dataset, name: str) -> bool:
    return bool(cube[name].attrs.get("valid_max") == 1)
