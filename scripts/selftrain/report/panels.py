"""The frame of a figure: title, notes, a grid of panels and a legend."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from selftrain.report import cubes, labels, style
from selftrain.report.margins import Sheet
from selftrain.report.views import View

PARTIAL = "PARTIAL RESULTS: some trials are not computed yet."
_SIZES = ("d", "K", "N", "M")


@dataclass(frozen=True)
class Panel:
    """`strip` is a low chart of diverged shares above `axes`, or None."""

    axes: Axes
    strip: Axes | None
    points: pd.DataFrame


def framed(title: str, width: float, height: float, notes: Sequence[str], alert: str = "") -> Figure:
    """A figure with `height` inches left between a title and notes, all of them plain text."""
    heading = f"{labels.wrapped(title, width - 0.4, 11, max_lines=2)}\n{alert}".strip()
    footer = labels.wrapped(" ".join(notes), width - 0.3, 7.5)
    height += 0.2 * len(heading.splitlines()) + 0.13 * len(footer.splitlines()) + 0.2
    figure = Sheet(figsize=(width, height))
    figure.suptitle(heading, fontsize=11, color=style.ALERT if alert else style.INK)
    figure.supxlabel(footer, fontsize=7.5, color=style.MUTED, x=0.1 / width, ha="left")
    return figure


def new_figure(cube: xr.Dataset, width: float, height: float, notes: Sequence[str]) -> Figure:
    """A frame under the experiment's title. The notes end with the sizes that are not swept."""
    said = " ".join(notes)
    sizes = {name: value for name, value in cubes.settings(cube).items() if f" {name} = " not in said}
    fixed = {name: np.ravel(sizes[name])[0] for name in _SIZES if np.size(sizes.get(name, [])) == 1}
    notes = [*notes, f"{cubes.cell_name(fixed)}."] if fixed else notes
    return framed(labels.title(cube), width, height, notes, PARTIAL if cubes.is_partial(cube) else "")


def caption(cube: xr.Dataset, sentences: Sequence[str]) -> str:
    return " ".join([PARTIAL, *sentences] if cubes.is_partial(cube) else sentences)


def grid(
    cube: xr.Dataset,
    view: View,
    points: pd.DataFrame,
    notes: Sequence[str],
    *,
    strips: bool = False,
    margin: float = 0.0,
    least_height: float = 0.0,
) -> tuple[Figure, list[Panel]]:
    """One panel for each row and column of `view`, with its own points. `margin` is inches for a key."""
    rows, columns = view.levels(cube, "row"), view.levels(cube, "column")
    width, height = (4.2, 2.8) if len(rows) * len(columns) == 1 else (2.7, 2.1)
    heights = [0.55, height] if strips else [height]
    figure = new_figure(
        cube,
        max(4.2, width * len(columns)) + 0.7 + margin,
        max(least_height, sum(heights) * len(rows) + 0.5),
        notes,
    )
    places = figure.add_gridspec(len(rows) * len(heights), len(columns), height_ratios=heights * len(rows))
    panels: list[Panel] = []
    for (i, row), (j, column) in product(enumerate(rows), enumerate(columns)):
        cell = {view.roles[role]: at for role, at in (("row", row), ("column", column)) if at is not None}
        own = points
        for axis, value in cell.items():
            own = own[own[axis] == value]
        axes = figure.add_subplot(places[(i + 1) * len(heights) - 1, j])
        strip = _strip(figure.add_subplot(places[2 * i, j])) if strips else None
        heading = [labels.setting(cube, axis, value) for axis, value in cell.items()]
        separator = ",  " if len(cubes.cell_name(cell)) < 32 else "\n"
        (strip or axes).set_title(separator.join(heading))
        panels.append(Panel(axes, strip, own))
    return figure, panels


def label_edges(panels: Sequence[Panel], x: str, y: str) -> None:
    """Keep axis labels and tick labels on the left and bottom edges of the grid only."""
    for panel in panels:
        panel.axes.set(xlabel=x, ylabel=y)
        panel.axes.label_outer()
        if panel.strip:
            panel.strip.set(xlabel="", ylabel="Diverged")
            panel.strip.yaxis.label.set_fontsize(7.5)
            panel.strip.label_outer()


def explain_if_empty(axes: Axes, points: pd.DataFrame) -> None:
    if points["centre" if "centre" in points else "mean"].notna().any():
        return
    computed, diverged = points["trials_computed"].sum(), points["trials_diverged"].sum()
    reason = "Every trial diverged" if diverged == computed else "No values"
    text = reason if computed else "Not computed yet"
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=style.MUTED)


def control(cube: xr.Dataset, view: View) -> object:
    """The level M = 0, if it is one of the colours."""
    position = cubes.arms(cube)[0] if view.roles.get("hue") == "M" else None
    return cube["M"].to_numpy()[position] if position in view.shown.get("M", ()) else None


def colours(cube: xr.Dataset, view: View) -> dict[object, style.Colour]:
    """The colour of each level of the hue axis. The control is grey."""
    levels, zero = view.levels(cube, "hue"), control(cube, view)
    others = [level for level in levels if zero is None or level != zero]
    ordered = "hue" in view.roles and cubes.is_numeric(cube, view.roles["hue"])
    chosen = dict(zip(others, style.palette(len(others), ordered=ordered), strict=True))
    return {level: chosen.get(level, style.CONTROL) for level in levels}


def dashes(view: View, colour: style.Colour) -> LineStyleType:
    """The control is dashed, unless dashes stand for another axis."""
    return "--" if colour == style.CONTROL and "style" not in view.roles else "-"


def colour_key(cube: xr.Dataset, view: View) -> list[Artist]:
    if "hue" not in view.roles:
        return []
    named = [(labels.setting(cube, view.roles["hue"], value), c) for value, c in colours(cube, view).items()]
    return [Line2D([], [], color=c, ls=dashes(view, c), linewidth=2, label=name) for name, c in named]


def key_width(key: Sequence[Artist]) -> float:
    """About how many inches a legend needs."""
    return max((0.65 + labels.width(str(entry.get_label()), 8) for entry in key), default=0.0)


def add_key(figure: Figure, key: Sequence[Artist]) -> None:
    if key:
        figure.legend(handles=key, loc="center right")


def add_colour_bar(figure: Figure, shades: ScalarMappable, label: str) -> Axes:
    """A bar to the right of all panels."""
    bar = figure.add_axes((0.9, 0.1, 0.02, 0.8))
    figure.colorbar(shades, bar, label=label)
    return bar


def _strip(axes: Axes) -> Axes:
    axes.set_ylim(-0.15, 1.15)
    axes.set_yticks([0, 1], ["0%", "100%"], fontsize=7)
    axes.tick_params(bottom=False)
    axes.spines["bottom"].set_visible(False)
    axes.set_facecolor("0.965")
    return axes
