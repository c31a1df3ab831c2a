"""The trials of a single cell."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from selftrain.core.status import Status
from selftrain.report import cubes, labels, panels, scales, style
from selftrain.report.saving import Plot
from selftrain.report.summary import points


def distributions(cube: xr.Dataset, summary: xr.Dataset, metrics: list[str]) -> Plot:
    """A histogram of each metric."""
    table = pd.DataFrame({"trial": cube["trial"].to_numpy()})
    table["status"] = [Status(code).name.lower() for code in cube["status"].to_numpy().ravel()]
    for metric in metrics:
        table[metric] = cubes.measured(cube, metric).to_numpy().ravel()
    cell = {axis: cube[axis].to_numpy()[0] for axis in cubes.axes(cube) if axis not in ("M", "N")}
    notes = [f"{cubes.cell_name(cell)}. Dashed lines are means.".lstrip(". ")]
    computed, diverged = summary["trials_computed"].item(), summary["trials_diverged"].item()
    if diverged:
        notes.append(f"{diverged} of {computed} trials diverged and have no value.")

    columns = 2 if len(metrics) == 4 else min(3, len(metrics))
    rows = -(-len(metrics) // columns)
    figure = panels.new_figure(cube, max(4.9, 3.1 * columns), 2.4 * rows, notes)
    for place, metric in enumerate(metrics, start=1):
        axes = figure.add_subplot(rows, columns, place)
        _histogram(axes, table[metric].dropna().to_numpy())
        panels.explain_if_empty(axes, points(summary, metric))
        axes.set(xlabel=labels.quantity(cube, metric), ylabel="Trials")
    return Plot("distribution", panels.caption(cube, ["Distribution over trials.", *notes]), figure, table)


def _histogram(axes: Axes, values: np.ndarray) -> None:
    if not values.size:
        axes.set(xticks=[], yticks=[])
        return
    logarithmic = scales.spans_decades(values)
    bins = min(30, int(np.ceil(1.5 * np.sqrt(values.size))), len(np.unique(values)))
    extent = None
    if np.allclose(values, values[0], rtol=1e-9, atol=1e-300):
        # One narrow bar: the default, a bar of width 1, would suggest a spread.
        half = 0.1 * (abs(values[0]) if abs(values[0]) > 1e-300 else 1)
        bins, extent = 9, (values[0] - half, values[0] + half)
    colour = style.palette(1, ordered=False)[0]
    if logarithmic:
        axes.set_xscale("log")
    edges = np.histogram_bin_edges(np.log10(values) if logarithmic else values, bins, extent)
    # The ends are the least and greatest value, which a power of their logarithm may just miss.
    edges = np.r_[values.min(), 10 ** edges[1:-1], values.max()] if logarithmic else edges
    axes.hist(values, list(edges), color=colour, alpha=0.75, linewidth=0.8)
    axes.axvline(values.mean(), color=style.INK, linestyle="--", linewidth=1)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if logarithmic:
        scales.log_ticks(axes.xaxis)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4))
