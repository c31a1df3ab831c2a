"""Marks that the figures of analyses and studies share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selftrain.report import panels
from selftrain.report.saving import Plot


def framed(title: str, note: str, columns: int = 1, *, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    """A row of panels between a title and a note, both plain text."""
    width = 5.4 if columns == 1 else 0.9 + (3.6 if columns == 2 else 2.9) * columns
    figure = panels.framed(title, width, 3.1, [note])
    return figure, list(figure.subplots(1, columns, squeeze=False, sharey=sharey)[0])


def band(
    axes: Axes, x: Any, middle: Any, low: Any, high: Any, colour: Any, label: str = "", **line: Any
) -> None:
    """Points inside a shaded band, or a bar if there is one point."""
    x, middle, low, high = (np.asarray(values, float) for values in (x, middle, low, high))
    if np.isfinite(middle).sum() > 1:
        axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
    else:
        axes.vlines(x, low, high, color=colour, linewidth=1.2)
    line = {"marker": "o", "markersize": 4, **line}
    axes.plot(x, middle, color=colour, label=label or None, **line)


def root_axis(axes: Axes, M: Sequence[int] | np.ndarray) -> None:
    """Mark an axis of 1/√M with the values of M, as many as have room."""
    places = np.sort(np.asarray(M, float))[::-1] ** -0.5
    kept = [places[0]]
    for place in places[1:]:
        if place - kept[-1] >= (places[-1] - places[0]) / 9:
            kept.append(place)
    axes.set_xticks(kept, [f"{place**-2:.0f}" for place in kept])
    axes.set_xlabel(r"$M$, placed at $1/\sqrt{M}$")


def finished(name: str, figure: Figure, caption: str, tables: Sequence[pd.DataFrame]) -> Plot:
    return Plot(name, caption, figure, pd.concat(tables, ignore_index=True))
