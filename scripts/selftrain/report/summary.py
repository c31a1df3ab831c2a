"""Statistics over the trials of each cell."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from selftrain.core.status import Status
from selftrain.report import cubes


def overlap(cube: xr.Dataset) -> xr.DataArray:
    """Each cell's `test_ratio`, which measures how far its trials reuse rows: 0 for independent trials."""
    return cubes.of_cell(cube, "test_ratio", 0).astype(float)


def statistics(values: xr.DataArray, test_ratio: xr.DataArray | float = 0.0) -> xr.Dataset:
    """`mean`, `sd`, `median`, a 95% t interval (`ci_low`, `ci_high`), `min`, `max` and `count` over `trial`.

    NaNs are left out, and a statistic that has too few values is NaN. The mean's variance is taken as
    s²(1/count + `test_ratio`) (Nadeau and Bengio, 2003).
    """
    values = values.transpose(..., "trial")
    ordered = np.sort(values.to_numpy().astype(np.float64, copy=False), axis=-1)  # NaNs sort last.
    count = np.count_nonzero(~np.isnan(ordered), axis=-1)

    def ranked(rank: np.ndarray) -> np.ndarray:
        return np.take_along_axis(ordered, np.maximum(rank, 0)[..., None], axis=-1)[..., 0]

    # NaN denominators give NaN without the warnings that nanmean and nanstd raise.
    size = np.where(count > 0, count, np.nan)
    freedom = np.where(count > 1, count - 1, np.nan)
    mean = np.nansum(ordered, axis=-1) / size
    sd = np.sqrt(np.nansum((ordered - mean[..., None]) ** 2, axis=-1) / freedom)
    dims = values.dims[:-1]
    ratio = xr.DataArray(test_ratio).variable.set_dims(dims).to_numpy()
    margin = stdtrit(freedom, 0.975) * sd * np.sqrt(1 / size + ratio)
    found = {
        "mean": mean,
        "sd": sd,
        "median": (ranked((count - 1) // 2) + ranked(count // 2)) / 2,
        "ci_low": mean - margin,
        "ci_high": mean + margin,
        "min": ranked(np.zeros_like(count)),
        "max": ranked(count - 1),
        "count": count,
    }
    return xr.Dataset(
        {name: (dims, data) for name, data in found.items()}, {dim: values[dim] for dim in dims}
    )


def summarize(cube: xr.Dataset) -> xr.Dataset:
    """One value a cell: its own variables, `NAME_mean` and the like, and how its trials ended.

    `share_STATUS` is a share of all trials, computed or not, so that the shares add up to one.
    """
    status = cube["status"].compute()
    cube = cube.assign(status=status)
    columns = {name: cube[name].compute() for name in cubes.cell_variables(cube)}
    columns["trials"] = status.count("trial")
    columns["trials_computed"] = (status != Status.NOT_COMPUTED).sum("trial")
    columns["trials_diverged"] = (status == Status.DIVERGED).sum("trial")
    for name in cubes.trial_variables(cube):
        if name.endswith("_gain_se") and name not in cubes.metrics(cube):
            continue
        found = statistics(cubes.measured(cube, name), overlap(cube))
        if (ceiling := cube[name].attrs.get("valid_max")) is not None:
            found = found.assign(found[["ci_low", "ci_high"]].clip(0, ceiling).data_vars)
        for statistic, values in found.items():
            columns[f"{name}_{statistic}"] = values
    for ending in Status:
        columns[f"share_{ending.name.lower()}"] = (status == ending).mean("trial")
    return xr.Dataset(columns)


def as_table(summary: xr.Dataset) -> pd.DataFrame:
    """One row a cell, with the axis values first."""
    if not summary["trials"].dims:
        return summary.expand_dims("cell").to_dataframe().reset_index(drop=True)
    return summary.to_dataframe(dim_order=summary["trials"].dims).reset_index()


def points(summary: xr.Dataset, metric: str) -> pd.DataFrame:
    """What a figure needs of each cell: axis values, `mean`, `sd`, `count` and how many trials diverged."""
    short = {f"{metric}_{statistic}": statistic for statistic in ("mean", "sd", "count")}
    return as_table(summary[[*short, "trials", "trials_computed", "trials_diverged"]].rename(short))


def diverged_share(table: pd.DataFrame) -> pd.Series:
    """The share of the computed trials that diverged; NaN where none is computed."""
    return table["trials_diverged"] / table["trials_computed"].where(table["trials_computed"] > 0)
