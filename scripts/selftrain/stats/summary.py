"""Statistics over the trials of each cell."""

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.stats import cubes, outcomes
from selftrain.stats.axis_effects import axis_effects
from selftrain.stats.intervals import t_interval

_COUNTS = ("trials", "trials_computed", "trials_diverged", "trials_blown_up")


def overlap(cube: xr.Dataset) -> xr.DataArray:
    """Each cell's `test_ratio`, which measures how far its trials reuse rows: 0 for independent trials."""
    return cubes.of_cell(cube, "test_ratio", 0).astype(float)


def statistics(values: xr.DataArray, test_ratio: xr.DataArray | float = 0.0) -> xr.Dataset:
    """The `axis_names.STATISTICS` over `trial`, of which `ci_low` to `ci_high` is the `t_interval`.

    NaNs are left out, and a statistic that has too few values is NaN.
    """
    values = values.transpose(..., "trial")
    ordered = np.sort(values.to_numpy().astype(np.float64, copy=False), axis=-1)  # NaNs sort last.
    count = np.count_nonzero(~np.isnan(ordered), axis=-1)

    def ranked(rank: np.ndarray) -> np.ndarray:
        return np.take_along_axis(ordered, np.maximum(rank, 0)[..., None], axis=-1)[..., 0]

    def quantile(share: float) -> np.ndarray:
        below, weight = np.divmod(share * np.maximum(count - 1, 0), 1)
        return (1 - weight) * ranked(below.astype(int)) + weight * ranked(below.astype(int) + (weight > 0))

    # NaN denominators give NaN without the warnings that nanmean and nanstd raise.
    size = np.where(count > 0, count, np.nan)
    freedom = np.where(count > 1, count - 1, np.nan)
    mean = np.nansum(ordered, axis=-1) / size
    sd = np.sqrt(np.nansum((ordered - mean[..., None]) ** 2, axis=-1) / freedom)
    dims = values.dims[:-1]
    ratio = xr.DataArray(test_ratio).variable.set_dims(dims).to_numpy()
    interval = t_interval(mean, sd, count, ratio)
    by_statistic = {
        "mean": mean,
        "sd": sd,
        "median": quantile(0.5),
        "ci_low": interval.low,
        "ci_high": interval.high,
        "min": ranked(np.zeros_like(count)),
        "max": ranked(count - 1),
        "count": count,
        "q25": quantile(0.25),
        "q75": quantile(0.75),
    }
    return xr.Dataset(
        {name: (dims, data) for name, data in by_statistic.items()}, {dim: values[dim] for dim in dims}
    )


def summarize(cube: xr.Dataset) -> xr.Dataset:
    """One value a cell: its own variables, `NAME_mean` and the like, and how its trials ended.

    `share_STATUS` is a share of all trials, computed or not, so that the shares add up to one. The attribute
    `effects` has the size of each axis's effect on the headline metric.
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
        by_statistic = statistics(cubes.measured(cube, name), overlap(cube))
        ceiling = cube[name].attrs.get("valid_max")
        if ceiling is not None:
            by_statistic = by_statistic.assign(by_statistic[["ci_low", "ci_high"]].clip(0, ceiling).data_vars)
        for statistic, values in by_statistic.items():
            columns[f"{name}_{statistic}"] = values
    for ending in Status:
        columns[f"share_{ending.name.lower()}"] = (status == ending).mean("trial")
    if outcomes.has_errors(cube):
        columns["trials_blown_up"] = outcomes.blown_up(cube).sum("trial")
    sizes = {e.axis: e.size for metric in cubes.metrics(cube)[:1] for e in axis_effects(cube, metric)}
    return xr.Dataset(columns, attrs={"effects": sizes})


def as_table(summary: xr.Dataset) -> pd.DataFrame:
    """One row a cell, with the axis values first."""
    if not summary["trials"].dims:
        return summary.expand_dims("cell").to_dataframe().reset_index(drop=True)
    return summary.to_dataframe(dim_order=summary["trials"].dims).reset_index()


def points(summary: xr.Dataset, metric: str) -> pd.DataFrame:
    """What a figure needs of each cell: axis values, statistics under their own names, and counts."""
    short = {f"{metric}_{name}": name for name in ("mean", "sd", "count", "median", "q25", "q75")}
    counts = [name for name in summary if name in _COUNTS]
    return as_table(summary[[*short, *counts, *ruled(summary)]].rename(short))


def ruled(data: xr.Dataset) -> list[str]:
    """The variables that hold the numbers of axes of rules."""
    return [name for axis in map(str, data.dims) if (name := cubes.scale_of(data, axis)) != axis]


def is_skewed(cells: pd.DataFrame | xr.Dataset) -> bool:
    """Whether some cell's `mean` is too far from its `median` to stand for its trials."""
    gap = abs(cells["mean"] - cells["median"])
    return bool(((gap > 0.5 * abs(cells["median"])) & (gap > 0.2 * cells["sd"]) & (cells["count"] > 2)).any())


def diverged_share(table: pd.DataFrame) -> pd.Series:
    """The share of the computed trials that diverged; NaN where none is computed."""
    return table["trials_diverged"] / table["trials_computed"].where(table["trials_computed"] > 0)
