"""The parts of a cube that each have an answer of their own."""

import json
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtri

from selftrain.stats import cubes

# Cubes of earlier releases say less.
_UNKNOWN: dict[str, Any] = {
    "unlabeled": 0,
    "counts": [],
    "test": 0,
    "independent": 1.0,
    "warnings": {},
    "scoring": [],
    "chosen": 0,
    "rounds": [],
}


def by_dataset(cube: xr.Dataset) -> dict[str, xr.Dataset]:
    """Each data set's cells, under the N and M that it has, and led by the metric that suits its pool."""
    if "dataset" not in cube.dims:
        return {str(cubes.settings(cube).get("dataset", "")): _for_its_pool(cube)}
    names = cube["dataset"].to_numpy().tolist()
    return {name: _for_its_pool(_with_rows_used(cube.sel(dataset=[name]))) for name in names}


def pool_of(part: xr.Dataset) -> dict[str, Any]:
    """What is known of the rows of one data set's `part` of a cube."""
    pools = json.loads(part.attrs.get("pools", "{}"))
    name = part["dataset"].item() if "dataset" in part.dims else next(iter(pools), None)
    return _UNKNOWN | pools.get(name, {})


def coordinate_for(part: xr.Dataset, axis: str, count: int) -> Any:
    """The value of M or N under which one data set's `part` of a cube has the cells with that many rows."""
    values = part[axis].to_numpy().tolist()
    return values[_rows_used(part, axis).tolist().index(count)] if f"{axis}_used" in part else count


def _rows_used(part: xr.Dataset, axis: str) -> np.ndarray:
    return (
        part[f"{axis}_used"].transpose(axis, ...).to_numpy().reshape(part.sizes[axis], -1)[:, 0].astype(int)
    )


def _with_rows_used(part: xr.Dataset) -> xr.Dataset:
    for axis in ("M", "N"):
        if f"{axis}_used" in part:
            values, first = np.unique(_rows_used(part, axis), return_index=True)
            part = part.isel({axis: first}).assign_coords({axis: (axis, values, part[axis].attrs)})
    return part


def _for_its_pool(part: xr.Dataset) -> xr.Dataset:
    """Accuracy on the pool leads where the labels are unlike a random sample of its classes."""
    metrics = cubes.metrics(part)
    if metrics[:1] != ["accuracy"] or "share_shift" not in part or pool_of(part)["scoring"]:
        return part
    largest = part.isel(N=-1)
    shifts = cubes.measured(largest, "share_shift").to_numpy()
    if np.isnan(shifts).all():
        return part
    if largest["N"].item() * np.nanmedian(shifts) <= chdtri(len(pool_of(part)["counts"]) - 1, 0.05):
        return part
    return part.assign_attrs(metrics=" ".join(["pool_accuracy", *metrics]))
