"""A metric over two numeric settings."""

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.text import as_typed
from selftrain.plots import facets, labels, scales, style
from selftrain.plots.spec import Chart, ColourBar, Flags, HeatMap, Layer, Look, Panel
from selftrain.plots.views import View
from selftrain.stats import cubes
from selftrain.stats.summary import diverged_share, is_skewed, points


def heat_map_chart(cube: xr.Dataset, summary: xr.Dataset, view: View, metric: str) -> Chart:
    x, y = view.roles["x"], view.roles["y"]
    columns, rows = view.levels(cube, "x"), view.levels(cube, "y")
    table = points(view.select(summary), metric)
    centre = "median" if is_skewed(table) else "mean"

    notes = [f"Each square is the {centre} of one setting's trials."]
    if table["trials_diverged"].any():
        notes.append("The area of a dot shows the share of trials that diverged; × means all of them.")
    if table["mean"].isna().any():
        notes.append("Grey squares have no value.")
    notes += view.omissions(cube)

    widest = max(labels.width(as_typed(value), 8) for value in columns)
    x_axis = scales.square_axis(labels.in_words(cube, x), columns, most_ticks=2.3 / (widest + 0.1))
    y_axis = scales.square_axis(labels.in_words(cube, y, 2.0), rows, most_ticks=10)
    grid = facets.Grid.of(cube, view)
    panels = []
    for title, own in grid.panels(table.assign(_share=diverged_share(table))):
        values = own.pivot(index=y, columns=x, values=centre).loc[rows, columns].to_numpy()
        shares = own.pivot(index=y, columns=x, values="_share").loc[rows, columns].to_numpy()
        panels.append(Panel(_layers(values, shares), x_axis, y_axis, title))

    subject = f"{centre.capitalize()} {cubes.words(cube, metric)} over {x} and {y}."
    return Chart(
        name=f"{metric}_heat_map",
        caption=facets.caption(cube, [subject, *notes]),
        points=table,
        frame=facets.cube_frame(cube, grid.size(beside=0.9), notes),
        panels=panels,
        columns=len(grid.columns),
        colour_bar=_colour_bar(cube, metric, table[centre]),
    )


def _colour_bar(cube: xr.Dataset, metric: str, values: pd.Series) -> ColourBar | None:
    """One scale for all panels, on which lighter is better."""
    if values.isna().all():
        return None
    low, high = values.min(), values.max()
    if low == high:
        margin = 0.05 * (abs(low) or 1)
        low = low - margin
        high = high + margin
    colour_map = "viridis_r" if cube[metric].attrs.get("better") == "lower" else "viridis"
    return ColourBar(labels.in_words(cube, metric), (low, high), colour_map, scales.spans_decades(values))


def _layers(values: np.ndarray, shares: np.ndarray) -> list[Layer]:
    """`shares` are those of the trials that diverged."""
    layers: list[Layer] = [HeatMap(values)]
    largest = min(8, 120 / max(shares.shape))
    for share in np.unique(shares[shares > 0]):
        rows, columns = np.nonzero(shares == share)
        if share == 1:
            layers.append(
                Flags(columns + 0.5, rows + 0.5, Look(style.INK, marker="x", marker_size=0.7 * largest))
            )
        else:
            dot = Look(style.INK, marker_size=max(largest * share**0.5, 1.4), is_open=True)
            layers.append(Flags(columns + 0.5, rows + 0.5, dot))
    return layers
