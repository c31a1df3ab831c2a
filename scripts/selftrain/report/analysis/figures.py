"""Figures of the analyses, laid out like the sweep's own."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from selftrain.report import cubes, labels, panels, scales, style, views
from selftrain.report.drawing import band, root_axis
from selftrain.report.saving import Plot
from selftrain.report.summary import points

Draw = Callable[[Axes, pd.DataFrame, style.Colour], None]


def gain_plot(cube: xr.Dataset, summary: xr.Dataset, gain: xr.Dataset) -> Plot:
    metric = gain.attrs["metric"]

    def draw(axes: Axes, series: pd.DataFrame, colour: style.Colour) -> None:
        if not axes.lines:
            axes.axhline(0, color=style.MUTED, linewidth=0.8)
        band(axes, series["M"], series["gain"], series["ci_low"], series["ci_high"], colour)
        _open_marks(axes, series["M"], series["gain"], series["lost"], colour)
        scales.scale_setting(axes, gain["M"].to_numpy())

    note = "Mean paired gain over M = 0, all else equal, with its 95% interval; positive is better."
    y = labels.wrapped(f"Gain in {cubes.words(cube, metric)}", 2.0)
    return _plot("gain", cube, summary, gain, "M", draw, note, (labels.quantity(cube, "M"), y))


def scaling_plot(
    name: str, cube: xr.Dataset, summary: xr.Dataset, metric: str, fit: xr.Dataset | None, *notes: str
) -> Plot:
    """A metric against 1/√M, with the line of its `scaling_fit` if there is one."""
    positive, ceiling = {"M": cube["M"].to_numpy() > 0}, cube[metric].attrs.get("valid_max")
    means = points(summary.isel(positive), metric).set_index(cubes.axes(cube)).to_xarray()
    data = means.rename(trials_diverged="lost")
    if fit is not None:
        data = data.merge(fit[["intercept", "slope"]], join="inner")

    def draw(axes: Axes, series: pd.DataFrame, colour: style.Colour) -> None:
        x, mean, sd = series["M"] ** -0.5, series["mean"], series["sd"]
        low, high = np.maximum(mean - sd, np.minimum(mean, 0)), (mean + sd).clip(upper=ceiling)
        band(axes, x, mean, low, high, colour, linestyle="none")
        _open_marks(axes, x, mean, series["lost"], colour)
        if fit is not None:
            axes.plot(x, series["intercept"] + series["slope"] * x, "-.", color=colour, linewidth=1)
        root_axis(axes, series["M"].to_numpy())

    note = f"Mean {cubes.words(cube, metric)} ± 1 s.d."
    note += " against 1/√M." if fit is None else ", with the least-squares line in 1/√M."
    edges = r"$M$, placed at $1/\sqrt{M}$", labels.quantity(cube, metric, 2.0)
    return _plot(name, cube, summary, data, "M", draw, " ".join([note, *notes]), edges)


def located_plot(
    cube: xr.Dataset,
    summary: xr.Dataset,
    found: xr.Dataset,
    name: str,
    along: str,
    words: tuple[str, str],
    against: str = "",
) -> Plot | None:
    """A value found `along` one axis, `against` another or the best one. `words` are its label and note."""
    rest = {along: [0]}
    ranked = views.ranked_axes(cube.isel(rest))
    if against in ranked:
        ranked.insert(0, against)
    if not ranked or not cubes.is_numeric(cube, x := ranked[0]):
        return None

    def draw(axes: Axes, series: pd.DataFrame, colour: style.Colour) -> None:
        band(axes, series[x], series[name], series[f"{name}_ci_low"], series[f"{name}_ci_high"], colour)
        scales.scale_setting(axes, cube[x].to_numpy())

    y, note = words
    return _plot(
        name, cube.isel(rest), summary.isel(rest), found, x, draw, note, (labels.quantity(cube, x), y)
    )


def _open_marks(axes: Axes, x: pd.Series, y: pd.Series, lost: pd.Series, colour: style.Colour) -> None:
    if (some := lost > 0).any():
        axes.plot(x[some], y[some], "o", color=colour, markerfacecolor="white", markersize=4, zorder=3)


def _plot(
    name: str,
    cube: xr.Dataset,
    summary: xr.Dataset,
    data: xr.Dataset,
    x: str,
    draw: Draw,
    note: str,
    edges: tuple[str, str],
) -> Plot:
    view = views.history_view(cube.isel({x: [0]}), summary.isel({x: [0]}))
    shown = data.sel({axis: cube[axis][positions] for axis, positions in view.shown.items()})
    table = shown.to_dataframe().reset_index()
    notes = [note, *view.omissions(cube)]
    if "lost" in table and table["lost"].any():
        notes.append("Open marks and gaps leave out trials that diverged.")
    key = panels.colour_key(cube, view)
    figure, grid = panels.grid(cube, view, table, notes, margin=panels.key_width(key))
    for panel in grid:
        panel.axes.sharey(grid[0].axes)
        for level, colour in panels.colours(cube, view).items():
            draw(
                panel.axes,
                panel.points if level is None else panel.points[panel.points[view.roles["hue"]] == level],
                colour,
            )
    grid[0].axes.autoscale(axis="y")
    panels.label_edges(grid, *edges)
    panels.add_key(figure, key)
    return Plot(name, panels.caption(cube, notes), figure, table)
