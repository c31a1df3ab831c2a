"""Figures of the analyses, laid out like the sweep's own."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from selftrain.report import cubes, labels, panels, style, views
from selftrain.report.curves import plot_points
from selftrain.report.drawing import band, root_axis
from selftrain.report.saving import Plot
from selftrain.report.summary import points


def interval_plot(
    name: str,
    cube: xr.Dataset,
    summary: xr.Dataset,
    result: xr.Dataset,
    columns: tuple[str, str, str],
    words: tuple[str, str],
    reference: float | None = None,
) -> Plot:
    """A `result` over some of the cube's axes, or over its M > 0.

    `columns` name its value and the ends of its interval, and `words` are its label and its note.
    """
    part = {axis: [0] for axis in cubes.axes(cube) if axis not in result.dims}
    if result.sizes.get("M", np.inf) < cube.sizes.get("M", 0):
        part["M"] = cubes.arms(cube)[1]
    cube, summary = cube.isel(part), summary.isel(part)
    view = views.curve_view(cube, summary)
    scale = cubes.scale_of(cube, view.roles["x"])
    if scale not in result.variables:  # its rule depends on an axis that the result lacks
        cube = cube.drop_vars(scale)
    table = view.select(result).to_dataframe().reset_index()
    drawn = table.assign(
        **dict(zip(("centre", "band_low", "band_high"), map(table.get, columns), strict=True))
    )
    lost = table.get("lost", 0)
    drawn = drawn.assign(trials_diverged=lost, trials_computed=lost + table.get("pairs", 1))
    figure, notes = plot_points(cube, view, drawn, words[1], labels.wrapped(words[0], 2.0), reference)
    return Plot(name, panels.caption(cube, notes), figure, table)


def scaling_plot(
    name: str, cube: xr.Dataset, summary: xr.Dataset, metric: str, fit: xr.Dataset | None, *notes: str
) -> Plot:
    """A metric against 1/√M, with the line of its `scaling_fit` if there is one."""
    view = views.history_view(cube.isel(M=[0]), summary.isel(M=[0]))
    table = points(view.select(summary).isel(M=cubes.arms(cube)[1]), metric)
    table = table.rename(columns={"trials_diverged": "lost"})
    said = [f"Mean {cubes.words(cube, metric)} ± 1 s.d."]
    said[0] += " against 1/√M." if fit is None else ", with the least-squares line in 1/√M."
    said += [*notes, *view.omissions(cube)]
    if fit is not None:
        lines = fit[["intercept", "slope"]].expand_dims(M=cube["M"].to_numpy()).to_dataframe().reset_index()
        table = table.merge(lines, on=cubes.axes(cube))
    if table["lost"].any():
        said.append("Open marks and gaps leave out trials that diverged.")
    key, scale = panels.colour_key(cube, view), cubes.scale_of(cube, "M")
    figure, grid = panels.grid(cube, view, table[table[scale] > 0], said, margin=panels.key_width(key))
    for panel in grid:
        panel.axes.sharey(grid[0].axes)
        for level, colour in panels.colours(cube, view).items():
            own = panel.points if level is None else panel.points[panel.points[view.roles["hue"]] == level]
            _draw_scaling(
                panel.axes, own.sort_values(scale), scale, colour, cube[metric].attrs.get("valid_max")
            )
        panel.axes.sharex(grid[0].axes)
    root_axis(grid[0].axes, table[scale][table[scale] > 0].unique())
    grid[0].axes.autoscale(axis="y")
    panels.label_edges(grid, r"$M$, placed at $1/\sqrt{M}$", labels.quantity(cube, metric, 2.0))
    panels.add_key(figure, key)
    return Plot(name, panels.caption(cube, said), figure, table)


def _draw_scaling(
    axes: Axes, series: pd.DataFrame, scale: str, colour: style.Colour, ceiling: float | None
) -> None:
    x, mean, sd = series[scale] ** -0.5, series["mean"], series["sd"]
    low, high = np.maximum(mean - sd, np.minimum(mean, 0)), (mean + sd).clip(upper=ceiling)
    band(axes, x, mean, low, high, colour, linestyle="none")
    if (some := series["lost"] > 0).any():
        axes.plot(x[some], mean[some], "o", color=colour, markerfacecolor="white", markersize=4, zorder=3)
    if "slope" in series:
        axes.plot(x, series["intercept"] + series["slope"] * x, "-.", color=colour, linewidth=1)
