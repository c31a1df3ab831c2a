"""Splits a table of points into panels and series, and frames them with a title and notes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.text import cell_name
from selftrain.plots import labels, style
from selftrain.plots.spec import Frame, Look
from selftrain.plots.views import View
from selftrain.stats import cubes

PARTIAL = "PARTIAL RESULTS: some trials are not computed yet."
_SIZES = ("d", "K", "N", "M")


@dataclass(frozen=True)
class Facet:
    """A column that divides the points, with the label of each of its levels. The default divides nothing."""

    column: str | None = None
    labels: Mapping[Any, str] = field(default_factory=lambda: {None: ""})

    @classmethod
    def of(cls, cube: xr.Dataset, view: View, role: str) -> "Facet":
        axis = view.roles.get(role)
        if axis is None:
            return cls()
        named = {level: labels.setting(cube, axis, level) for level in view.levels(cube, role)}
        if axis == "M" and 0 in named:
            named[0] += " (labels only)"
        return cls(axis, named)

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, points: pd.DataFrame, level: Any) -> pd.DataFrame:
        return points if self.column is None else points[points[self.column] == level]


@dataclass(frozen=True)
class Grid:
    """A panel for each level of `rows` and of `columns`."""

    rows: Facet = field(default_factory=Facet)
    columns: Facet = field(default_factory=Facet)
    longest_title: float = 32  # characters on one line

    @classmethod
    def of(cls, cube: xr.Dataset, view: View) -> "Grid":
        return cls(Facet.of(cube, view, "row"), Facet.of(cube, view, "column"))

    def __len__(self) -> int:
        return len(self.rows) * len(self.columns)

    def panels(self, points: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each panel's title and points, row by row."""
        for row, column in product(self.rows.labels, self.columns.labels):
            parts = [label for label in (self.rows.labels[row], self.columns.labels[column]) if label]
            separator = ",  " if len("".join(parts)) < self.longest_title else "\n"
            yield separator.join(parts), self.columns.rows(self.rows.rows(points, row), column)

    def size(self, beside: float = 0.0, taller: float = 0.0) -> tuple[float, float]:
        """Inches for the panels, with a key `beside` them, and each row `taller` than is usual."""
        width, height = (4.2, 2.8) if len(self) == 1 else (2.7, 2.1)
        return max(4.2, width * len(self.columns)) + 0.7 + beside, (height + taller) * len(self.rows) + 0.5


def hue_looks(cube: xr.Dataset, view: View) -> dict[Any, Look]:
    """The look of each level of the view's hue. The control M = 0 is grey and dashed."""
    axis = view.roles.get("hue")
    levels = view.levels(cube, "hue")
    control = cubes.arms(cube)[0] if axis == "M" else None
    looks: dict[Any, Look] = {}
    if control in view.shown.get("M", ()):
        looks[cube["M"].to_numpy()[control]] = Look(style.CONTROL, "--")
    others = [level for level in levels if level not in looks]
    colours = style.palette(len(others), ordered=axis is not None and cubes.is_numeric(cube, axis))
    looks |= {level: Look(colour) for level, colour in zip(others, colours, strict=True)}
    return {level: looks[level] for level in levels}


def legend_of(hue: Facet, looks: Mapping[Any, Look]) -> dict[str, Look]:
    return {label: looks[level] for level, label in hue.labels.items() if label}


def legend_width(legend: Mapping[str, Look]) -> float:
    """About how many inches it needs."""
    return max((0.65 + labels.width(label, 8) for label in legend), default=0.0)


def frame(title: str, size: tuple[float, float], notes: Sequence[str], alert: str = "") -> Frame:
    """Panels of this `size` between a title and notes, all of them plain text."""
    width, height = size
    heading = f"{labels.wrapped(title, width - 0.4, 11, max_lines=2)}\n{alert}".strip()
    note = labels.wrapped(" ".join(notes), 0.98 * width - 0.2, style.NOTE_SIZE)
    height += 0.2 * len(heading.splitlines()) + 0.13 * len(note.splitlines()) + 0.2
    return Frame(width, height, heading, note, is_alert=bool(alert))


def cube_frame(cube: xr.Dataset, size: tuple[float, float], notes: Sequence[str]) -> Frame:
    """Under the experiment's title. The notes end with the sizes that are not swept."""
    settings = cubes.settings(cube)
    text = " ".join(notes)
    unnamed = [name for name in _SIZES if name in settings and f" {name} = " not in text]
    fixed = {name: np.ravel(settings[name])[0] for name in unnamed if np.size(settings[name]) == 1}
    if fixed:
        notes = [*notes, f"{cell_name(fixed)}."]
    return frame(labels.title(cube), size, notes, PARTIAL if cubes.is_partial(cube) else "")


def caption(cube: xr.Dataset, sentences: Sequence[str]) -> str:
    return " ".join([PARTIAL, *sentences] if cubes.is_partial(cube) else sentences)


def why_empty(points: pd.DataFrame) -> str:
    """The message for a panel that has no value to draw, or else ""."""
    if points["centre" if "centre" in points else "mean"].notna().any():
        return ""
    computed, diverged = points["trials_computed"].sum(), points["trials_diverged"].sum()
    if not computed:
        return "Not computed yet"
    return "Every trial diverged" if diverged == computed else "No values"
