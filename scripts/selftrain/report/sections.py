"""What is said, tabulated and drawn about a cube, beside its summary."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.text import cell_name, listed, rounded
from selftrain.plots.spec import ChartBuilder
from selftrain.stats import cubes


@dataclass(frozen=True)
class Section:
    """Each list has the most important first: a report opens with the first finding and the first figure."""

    findings: list[str] = field(default_factory=list)  # the first is one sentence
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by the name of their CSV file
    figures: list[ChartBuilder] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)  # findings that are always folded away
    steps: list[str] = field(default_factory=list)  # what to do next
    inset: list[list[str]] = field(default_factory=list)  # a small table beside the findings, head first
    terms: dict[str, str] = field(default_factory=dict)  # what each word or symbol means
    records: dict[str, dict[str, Any]] = field(default_factory=dict)  # by the name of their JSON file

    def __add__(self, other: "Section") -> "Section":
        joined = {}
        for name, ours in vars(self).items():
            theirs = getattr(other, name)
            joined[name] = ours | theirs if isinstance(ours, dict) else ours + theirs
        return Section(**joined)


@dataclass(frozen=True)
class Narrative:
    """A section's sentences, as its manifest keeps them."""

    findings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    inset: list[list[str]] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Narrative":
        return cls(**{each.name: record[each.name] for each in fields(cls) if each.name in record})

    @property
    def sentences(self) -> list[str]:
        return [*self.findings, *self.warnings, *self.steps, *self.details]


def table_of(data: xr.Dataset) -> pd.DataFrame:
    if not data.dims:
        return pd.DataFrame({name: [value.item()] for name, value in data.items()})
    return data.to_dataframe(dim_order=next(iter(data.values())).dims).reset_index()


def place(cube: xr.Dataset, row: Mapping[Any, Any]) -> str:
    """Words that follow a value and name its cell, by the swept axes that a table's row has."""
    cell = {axis: row[axis] for axis in cubes.swept_axes(cube) if axis in row}
    phrases = {axis: words for axis, level in cell.items() if (words := cubes.phrase(cube, axis, level))}
    others = cell_name({axis: level for axis, level in cell.items() if axis not in phrases})
    return (f" with {listed(list(phrases.values()))}" if phrases else "") + (
        f" at {others}" if others else ""
    )


def span(values: pd.Series, digits: int = 3) -> str:
    low, high = (rounded(value, digits) for value in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"
