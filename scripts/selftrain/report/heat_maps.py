"""A metric over two numeric settings."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize

from selftrain.report import cubes, labels, panels, scales, style
from selftrain.report.saving import Plot
from selftrain.report.summary import diverged_share, is_skewed, points
from selftrain.report.views import View


def heat_map(cube: xr.Dataset, summary: xr.Dataset, view: View, metric: str) -> Plot:
    x, y = view.roles["x"], view.roles["y"]
    table = points(view.select(summary), metric)
    centre = "median" if is_skewed(table) else "mean"
    shades = _shades(table[centre], cube[metric].attrs.get("better"))
    annotated = len(view.shown[x]) <= 5 and len(view.shown[y]) <= 6
    notes = [f"Each square is the {centre} of one cell's trials."]
    if table["trials_diverged"].any():
        mark = "Brackets give the share" if annotated else "The area of a dot shows the share"
        notes.append(f"{mark} of trials that diverged and are left out; × means all of them.")
    if table["mean"].isna().any():
        notes.append("Grey squares have no value.")
    notes += view.omissions(cube)

    figure, grid = panels.grid(cube, view, table, notes, margin=0.9)
    for panel in grid:
        cells = panel.points.assign(_share=diverged_share(panel.points))
        means, shares = (
            cells.pivot(index=y, columns=x, values=name).loc[view.levels(cube, "y"), view.levels(cube, "x")]
            for name in (centre, "_share")
        )
        _paint(panel.axes, means, shades)
        if annotated:
            _annotate(panel.axes, means.to_numpy(), shares.to_numpy(), shades)
        else:
            _mark_diverged(panel.axes, shares.to_numpy())
    panels.label_edges(grid, labels.quantity(cube, x), labels.quantity(cube, y, 2.0))
    if table["mean"].notna().any():
        bar = panels.add_colour_bar(figure, shades, labels.quantity(cube, metric))
        if isinstance(shades.norm, LogNorm):
            scales.log_ticks(bar.yaxis)
    subject = f"{centre.capitalize()} {cubes.words(cube, metric)} over {x} and {y}."
    return Plot(f"{metric}_heat_map", panels.caption(cube, [subject, *notes]), figure, table)


def _shades(means: pd.Series, better: str | None) -> ScalarMappable:
    """One colour scale for all panels, on which lighter is better."""
    low, high = (means.min(), means.max()) if means.notna().any() else (0.0, 1.0)
    if low == high:
        low, high = low - 0.05 * (abs(low) or 1), high + 0.05 * (abs(high) or 1)
    norm = LogNorm(low, high) if scales.spans_decades(means) else Normalize(low, high)
    return ScalarMappable(norm, "viridis_r" if better == "lower" else "viridis")


def _paint(axes: Axes, means: pd.DataFrame, shades: ScalarMappable) -> None:
    axes.pcolormesh(np.ma.masked_invalid(means.to_numpy()), cmap=shades.cmap).set_norm(shades.norm)
    axes.set_facecolor("0.85")
    axes.spines[:].set_visible(False)
    axes.grid(False)
    widest = max(labels.width(cubes.level(value), 8) for value in means.columns)
    for axis, levels, most in (
        (axes.xaxis, means.columns, 2.3 / (widest + 0.1)),
        (axes.yaxis, means.index, 10),
    ):
        shown = range(0, len(levels), int(np.ceil(len(levels) / most)))
        axis.set_ticks([place + 0.5 for place in shown], [cubes.level(levels[place]) for place in shown])


def _annotate(axes: Axes, means: np.ndarray, shares: np.ndarray, shades: ScalarMappable) -> None:
    light = shades.to_rgba(means)[..., :3] ** 2.2 @ (0.2126, 0.7152, 0.0722)
    luminance = np.where(np.isnan(means), 1, light)
    for (row, column), mean in np.ndenumerate(means):
        share = float(shares[row, column])
        lines = [] if np.isnan(mean) else [cubes.number(mean)]
        if share > 0:
            lines.append("×" if share == 1 else f"({cubes.percent(share)})")
        dark = luminance[row, column] < 0.25
        axes.text(
            column + 0.5,
            row + 0.5,
            "\n".join(lines),
            ha="center",
            va="center",
            fontsize=8 if max(means.shape) <= 4 else 6.5,
            color="white" if dark else "black",
        )


def _mark_diverged(axes: Axes, shares: np.ndarray) -> None:
    area = min(8, 120 / max(shares.shape)) ** 2
    rows, columns = np.nonzero((shares > 0) & (shares < 1))
    sizes = np.maximum(area * shares[rows, columns], 2)
    axes.scatter(columns + 0.5, rows + 0.5, s=sizes, color="white", edgecolor=style.INK, linewidth=0.4)
    rows, columns = np.nonzero(shares == 1)
    axes.scatter(columns + 0.5, rows + 0.5, s=area / 2, marker="x", color=style.INK, linewidth=0.8)
