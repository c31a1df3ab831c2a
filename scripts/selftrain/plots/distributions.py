"""The trials of a single cell."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.core.text import cell_name
from selftrain.plots import facets, labels, scales
from selftrain.plots.spec import Axis, Chart, Histogram, Panel
from selftrain.stats import cubes
from selftrain.stats.summary import points


def distribution_chart(cube: xr.Dataset, summary: xr.Dataset, metrics: list[str]) -> Chart:
    """A histogram of each metric."""
    table = pd.DataFrame({"trial": cube["trial"].to_numpy()})
    table["status"] = [Status(code).name.lower() for code in cube["status"].to_numpy().ravel()]
    panels = []
    for metric in metrics:
        table[metric] = cubes.measured(cube, metric).to_numpy().ravel()
        values = table[metric].dropna().to_numpy()
        label = labels.in_words(cube, metric)
        if values.size:
            x = Axis(label, "log" if scales.spans_decades(values) else "linear", margin=0.05)
            panels.append(Panel([Histogram(values, _edges(values))], x, Axis("Trials", numbers="whole")))
        else:
            message = facets.why_empty(points(summary, metric))
            panels.append(Panel([], Axis(label, ticks={}), Axis("Trials", ticks={}), message=message))

    cell = {axis: cube[axis].to_numpy()[0] for axis in cubes.axes(cube) if axis not in ("M", "N")}
    notes = [f"{cell_name(cell)}. Dashed lines are means.".lstrip(". ")]
    computed, diverged = summary["trials_computed"].item(), summary["trials_diverged"].item()
    if diverged:
        notes.append(f"{diverged} of {computed} trials diverged and have no value.")

    columns = 2 if len(metrics) == 4 else min(3, len(metrics))
    size = max(4.9, 3.1 * columns), 2.4 * math.ceil(len(metrics) / columns)
    caption = facets.caption(cube, ["Distribution over trials.", *notes])
    return Chart("distribution", caption, table, facets.cube_frame(cube, size, notes), panels, columns)


def _edges(values: np.ndarray) -> np.ndarray:
    if np.allclose(values, values[0], rtol=1e-9, atol=1e-300):
        # One narrow bar: the default, a bar of width 1, would suggest a spread.
        half = 0.1 * (abs(values[0]) if abs(values[0]) > 1e-300 else 1)
        return np.linspace(values[0] - half, values[0] + half, 10)
    bins = min(30, math.ceil(1.5 * math.sqrt(values.size)), len(np.unique(values)))
    spaced = np.geomspace if scales.spans_decades(values) else np.linspace
    return spaced(values.min(), values.max(), bins + 1)
