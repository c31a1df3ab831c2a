"""What is said, tabulated and drawn about a cube, beside its summary and its standard figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.text import cell_name, rounded
from selftrain.plots.spec import ChartBuilder
from selftrain.stats import cubes


@dataclass(frozen=True)
class Section:
    findings: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by the name of their CSV file
    leading: list[ChartBuilder] = field(default_factory=list)  # before the standard figures
    further: list[ChartBuilder] = field(default_factory=list)  # after them
    records: dict[str, dict[str, Any]] = field(default_factory=dict)  # by the name of their JSON file

    def __add__(self, other: "Section") -> "Section":
        return Section(
            self.findings + other.findings,
            self.tables | other.tables,
            self.leading + other.leading,
            self.further + other.further,
            self.records | other.records,
        )


def table_of(data: xr.Dataset) -> pd.DataFrame:
    if not data.dims:
        return pd.DataFrame({name: [value.item()] for name, value in data.items()})
    return data.to_dataframe(dim_order=next(iter(data.values())).dims).reset_index()


def place(cube: xr.Dataset, row: Mapping[Any, Any]) -> str:
    """Words that follow a value and name its cell, by the swept axes that a table's row has."""
    name = cell_name({axis: row[axis] for axis in cubes.swept_axes(cube) if axis in row})
    return f" at {name}" if name else ""


def span(values: pd.Series, digits: int = 3) -> str:
    low, high = (rounded(value, digits) for value in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"
