"""Trials whose numbers would mislead: blown up, stopped by `tol`, or with their unlabeled rows unused."""

import numpy as np
import xarray as xr

from selftrain.core.batch import HUGE
from selftrain.core.status import Status
from selftrain.stats import cubes

BLOWN_UP = 10  # times the start's error, or the error 1 of a network of zeros if that is more
# A trial that shrinks its steps by `rate` stops tol/(1 − rate) from its limit. The last steps shrink more
# slowly than the average one: noise-free runs stop at up to 4.5 times that, and noisy ones are beyond 13.
FLOOR = 6
HIGHEST_FLOOR = 200  # times `tol`


def has_errors(cube: xr.Dataset) -> bool:
    """Whether trials have a distance to the truth, at the start and at the end."""
    return {"error", "initial_error"} <= set(cubes.trial_variables(cube))


def blown_up(cube: xr.Dataset) -> xr.DataArray:
    """The trials that were on their way to diverging. Large weights do not harm a bounded headline."""
    if not has_errors(cube) or "valid_max" in cube[cubes.metrics(cube)[0]].attrs:
        return xr.zeros_like(cube["status"], bool)
    return cubes.measured(cube, "error") > BLOWN_UP * np.maximum(cube["initial_error"], 1)


def sound(cube: xr.Dataset) -> xr.Dataset:
    """With blown-up trials counted as diverged."""
    blown = blown_up(cube)
    return cube.assign(status=cube["status"].where(~blown, Status.DIVERGED)) if blown.any() else cube


def at_floor(cube: xr.Dataset, metric: str) -> xr.DataArray:
    """The trials whose error is no more than the way that they still had to go when `tol` stopped them."""
    if not (has_errors(cube) and "rate" in cube and metric.endswith("error") and metric != "initial_error"):
        return xr.zeros_like(cube["status"], bool)
    reach = FLOOR / np.maximum(1 - cube["rate"].fillna(0), FLOOR / HIGHEST_FLOOR)
    return (cube["status"] == Status.CONVERGED) & (cube["error"] <= reach * cubes.setting(cube, "tol"))


def levelled(cube: xr.Dataset, metric: str) -> xr.Dataset:
    """For judging differences: `sound`, and with errors at the floor all equal."""
    floor = at_floor(cube, metric)
    return sound(cube).assign({metric: cube[metric].where(~floor, 0)}) if floor.any() else sound(cube)


def unused(cube: xr.Dataset) -> xr.DataArray:
    """The cells that give their unlabeled rows no weight."""
    return cubes.of_cell(cube, "lam_used", np.nan) == 1


def settled(cube: xr.Dataset, values: xr.DataArray) -> xr.DataArray:
    """Cells that leave their rows `unused` differ along M only by rounding, which this takes away."""
    idle = unused(cube)
    if "M" not in idle.dims or not idle.any():
        return values
    first = values.isel(M=0, drop=True)
    alike = idle & idle.isel(M=0, drop=True) & (abs(values - first) < np.inf)
    return values.where(~alike, first).transpose(*values.dims)


def losses(cube: xr.Dataset, metric: str) -> xr.DataArray:
    """A metric for which lower is better: infinite where a trial diverged, and NaN where it has no value."""
    failed = (cube["status"] == Status.DIVERGED) | (abs(cube[metric]) > HUGE)
    values = cubes.direction(cube, metric) * settled(cube, cubes.measured(cube, metric))
    return values.where(~failed, np.inf).rename(metric)
