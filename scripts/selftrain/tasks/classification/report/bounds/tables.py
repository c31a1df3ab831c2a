"""How each bound compares with the risk, by cell and iteration."""

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.semi_supervised import algorithms
from selftrain.stats import cubes


def names(cube: xr.Dataset) -> list[str]:
    """The bounds that have values. Each has the attribute `bound`: "proved" or "claimed"."""
    return [
        str(name)
        for name, variable in cube.data_vars.items()
        if "bound" in variable.attrs and variable.notnull().any()
    ]


def uses_pool(cube: xr.Dataset) -> bool:
    """Whether any of the cube's algorithms does."""
    return any(algorithms.named(name).uses_pool for name in np.ravel(cubes.settings(cube)["algorithm"]))


def guessing_error(cube: xr.Dataset) -> xr.DataArray:
    """1 − 1/k in each cell. A bound that is no lower says nothing."""
    classes = cube["baseline_recall"].notnull().any("trial").sum("class")
    return 1 - 1 / classes.clip(min=2)


def violated(cube: xr.Dataset, bound: str) -> xr.DataArray:
    """1 where the risk is above the bound, 0 where it is not, and NaN where there is no bound."""
    risk = cubes.measured(cube, "risk")
    return (risk > cube[bound]).where(cube[bound].notnull() & risk.notnull())


def comparison(cube: xr.Dataset) -> pd.DataFrame:
    """One row for each cell, iteration and bound that has values."""
    tables = []
    for name in names(cube):
        broken = violated(cube, name)
        has = broken.notnull()
        columns = {
            "trials": has.sum("trial"),
            "risk_mean": cube["risk"].where(has).mean("trial"),
            "bound_mean": cube[name].where(has).mean("trial"),
            "violations": broken.sum("trial").astype(int),
            "share_violated": broken.mean("trial"),
            "share_vacuous": (cube[name] >= guessing_error(cube)).where(has).mean("trial"),
        }
        table = xr.Dataset(columns).to_dataframe([*cubes.axes(cube), "iteration"]).reset_index()
        table.insert(len(cubes.axes(cube)) + 1, "bound", name)
        tables.append(table[table["trials"] > 0].assign(standing=cube[name].attrs["bound"]))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def assumption(cube: xr.Dataset) -> pd.DataFrame:
    """For each cell: ε as the largest over its trials, as Assumption 2 must hold in all, and its E*."""
    epsilon = cubes.measured(cube, "epsilon_used")
    columns = {
        "epsilon_mean": epsilon.mean("trial"),
        "epsilon": epsilon.max("trial"),
        "best_error": cubes.measured(cube, "best_error").max("trial"),  # it grows with ε alone
        "guessing_error": guessing_error(cube),
    }
    return xr.Dataset(columns).to_dataframe(cubes.axes(cube)).reset_index().dropna(subset="best_error")
