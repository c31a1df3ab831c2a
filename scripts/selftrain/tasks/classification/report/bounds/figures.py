"""The risk against each bound by iteration, convergence against the pool's size, and ε(r)."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from selftrain.report import cubes, labels, panels, style, views
from selftrain.report.drawing import band
from selftrain.report.saving import Drawing, Plot
from selftrain.report.summary import statistics
from selftrain.tasks.classification.report.bounds import tables


def figures(cube: xr.Dataset, summary: xr.Dataset, assumed: pd.DataFrame) -> dict[str, Drawing]:
    """Those that the cube's axes allow, by name."""
    drawings: dict[str, Drawing] = {}
    if cube.sizes["iteration"] > 2 and cube["risk"].notnull().any():
        drawings["bounds"] = partial(by_iteration, cube, summary)
        if cube.sizes["M"] > 1:
            drawings["convergence"] = partial(convergence, cube, summary)
    if cube.sizes.get("noise_ratio", 1) > 1 and len(assumed):
        drawings["assumption"] = partial(assumption, cube, summary)
    return drawings


def _curves(cube: xr.Dataset, view: views.View, name: str) -> pd.DataFrame:
    found = statistics(cubes.measured(view.select(cube), name))[["mean", "sd", "count"]]
    return found.to_dataframe().reset_index().assign(variable=name)


def _draw(axes: Axes, curve: pd.DataFrame, colour: Any, **line: Any) -> None:
    mean, sd = curve["mean"], curve["sd"].fillna(0)
    band(axes, curve["iteration"], mean, np.maximum(mean - sd, 0), mean + sd, colour, markersize=3, **line)
    axes.set_xlim(-0.3, curve["iteration"].max() + 0.3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def by_iteration(cube: xr.Dataset, summary: xr.Dataset) -> Plot:
    view, bounds = views.panel_view(cube, summary), tables.names(cube)
    table = pd.concat([_curves(cube, view, name) for name in ("risk", *bounds)], ignore_index=True)
    looks: dict[str, dict] = {"risk": {"colour": style.INK, "linewidth": 2}}
    for name, colour in zip(bounds, style.palette(len(bounds), ordered=False), strict=True):
        looks[name] = {"colour": colour, "linestyle": "-" if cube[name].bound == "proved" else "--"}
    key = [
        Line2D([], [], color=look["colour"], linestyle=look.get("linestyle", "-"), label=cube[name].long_name)
        for name, look in looks.items()
    ]
    notes = [
        "Mean ± 1 s.d. over the trials that reach each iteration. Solid bounds are proved, and "
        "dashed ones only claimed; a bound below the risk is violated. "
        "Above the dotted line, if it is in view, a bound is vacuous.",
        *view.omissions(cube),
    ]
    figure, grid = panels.grid(cube, view, table, notes, margin=panels.key_width(key))
    guessing = float(tables.guessing_error(cube).max())
    for panel in grid:
        panel.axes.sharey(grid[0].axes)
        for name, curve in panel.points.groupby("variable"):
            _draw(panel.axes, curve, **looks[str(name)])
        if panel.points.query("iteration > 0")["mean"].isna().all():
            panel.axes.text(0.5, 0.15, "No iteration ran", transform=panel.axes.transAxes, ha="center")
        panel.axes.axhline(guessing, color=style.MUTED, linestyle=":", linewidth=1)
    grid[0].axes.set_ylim(0, 1.1 * max(table["mean"].max(), 0.01))
    panels.label_edges(grid, "Iteration", "Risk and its bounds")
    panels.add_key(figure, key)
    return Plot("bounds", panels.caption(cube, ["The risk against each bound.", *notes]), figure, table)


def convergence(cube: xr.Dataset, summary: xr.Dataset) -> Plot:
    view = views.panel_view(cube, summary, hue="M")
    table, key = _curves(cube, view, "risk"), panels.colour_key(cube, view)
    notes = ["Mean ± 1 s.d. over the trials that reach each iteration.", *view.omissions(cube)]
    figure, grid = panels.grid(cube, view, table, notes, margin=panels.key_width(key))
    for panel in grid:
        panel.axes.sharey(grid[0].axes)
        for level, colour in panels.colours(cube, view).items():
            _draw(panel.axes, panel.points[panel.points["M"] == level], colour)
    panels.label_edges(grid, "Iteration", "Risk")
    panels.add_key(figure, key)
    return Plot(
        "convergence", panels.caption(cube, ["The risk for each size of pool.", *notes]), figure, table
    )


def assumption(cube: xr.Dataset, summary: xr.Dataset) -> Plot:
    once = {"noise_ratio": [0]}
    view = views.panel_view(cube.isel(once), summary.isel(once))
    table = tables.assumption(view.select(cube))
    colours = style.palette(2, ordered=False)
    key = [
        Line2D([], [], color=colour, label=name) for colour, name in zip(colours, ("ε(r)", "E*"), strict=True)
    ]
    notes = [
        "ε is the largest over the trials, with a band down to their mean. The least E* is ringed; above the "
        "dotted line it is vacuous.",
        *view.omissions(cube),
    ]
    figure, grid = panels.grid(cube, view, table, notes, margin=panels.key_width(key))
    for panel in (panel for panel in grid if len(panel.points)):
        rows, axes = panel.points, panel.axes
        axes.sharey(grid[0].axes)
        band(axes, rows["noise_ratio"], rows["epsilon"], rows["epsilon_mean"], rows["epsilon"], colours[0])
        axes.plot(rows["noise_ratio"], rows["best_error"], "o-", color=colours[1], markersize=4)
        best = rows.nsmallest(1, "best_error")
        axes.plot(
            best["noise_ratio"], best["best_error"], "o", color=colours[1], fillstyle="none", markersize=10
        )
        axes.axhline(rows["guessing_error"].max(), color=style.MUTED, linestyle=":", linewidth=1)
        axes.set_yscale("log")
        axes.yaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
    panels.label_edges(grid, labels.quantity(cube, "noise_ratio"), "ε, and the bound E* that it gives")
    panels.add_key(figure, key)
    return Plot(
        "assumption", panels.caption(cube, ["Assumption 2 at each noise ratio.", *notes]), figure, table
    )
