"""The layers that show a table of points: its `centre`, from `band_low` to `band_high`, at `_place`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selftrain.plots import scales
from selftrain.plots.spec import Flags, Layer, Look, Series
from selftrain.stats.estimates import Estimate

Group = tuple[pd.DataFrame, Look]  # the points of one series


def curve(points: pd.DataFrame, look: Look) -> list[Layer]:
    """A point that leaves out diverged trials has an open mark."""
    layers: list[Layer] = [
        Series(points["_place"], points["centre"], look, points["band_low"], points["band_high"])
    ]
    if look.marker and "trials_diverged" in points:
        lacking = points[points["trials_diverged"] > 0]
        mark = replace(look, marker=look.marker.replace("x", "o"), is_open=True)
        layers.append(Flags(lacking["_place"], lacking["centre"], mark))
    return layers


def fit_line(x: Any, y: Any, look: Look) -> Series:
    """A fitted line, in the colour of the points that it is fitted to."""
    return Series(x, y, Look(look.colour, "-.", "", line_width=1))


def ringed(x: float, y: float, look: Look) -> list[Layer]:
    """A ring around one point of a curve."""
    return [Flags([x], [y], replace(look, marker_size=9, is_open=True)), Flags([x], [y], look)]


def mean_and_sd(
    points: pd.DataFrame, x: Any, ceiling: float | None = None, *, is_signed: bool = False
) -> pd.DataFrame:
    """The points at `x`, as mean ± 1 s.d. The band stops at zero unless the quantity `is_signed`."""
    mean, sd = points["mean"], points["sd"]
    low = mean - sd if is_signed else np.maximum(mean - sd, np.minimum(mean, 0))
    return points.assign(_place=x, centre=mean, band_low=low, band_high=(mean + sd).clip(upper=ceiling))


def estimates(points: pd.DataFrame, x: Any, name: str) -> pd.DataFrame:
    """The points at `x`, as the column `name` with its interval."""
    estimate = Estimate.from_columns(points, name)
    return points.assign(_place=x, centre=estimate.value, band_low=estimate.low, band_high=estimate.high)


def dodged(position: Any, series: Any, count: int) -> Any:
    """Where the points of `count` series stand side by side, at the `position` of a name."""
    return position + 0.6 * ((series + 0.5) / count - 0.5)


def widened_where_hidden(groups: Sequence[Group], centres: pd.Series) -> list[Group]:
    """A curve that later ones would hide is drawn wider, and shows around them. `centres` fill the axis."""
    scaled = np.log if scales.spans_decades(centres) else np.asarray
    extent = float(scaled(centres.max()) - scaled(centres.min()))
    closest = max(0.012 * extent, 1e-8 * abs(scaled(centres.max())), 1e-300)

    def coincide(one: pd.DataFrame, other: pd.DataFrame) -> bool:
        if not np.array_equal(one["_place"], other["_place"]):
            return False
        gaps = abs(scaled(one["centre"].to_numpy()) - scaled(other["centre"].to_numpy()))
        return bool((gaps < closest).sum() > (gaps >= closest).sum())

    widened = []
    for order, (points, look) in enumerate(groups):
        hiding = sum(coincide(points, later) for later, _ in groups[order + 1 :])
        marker_size = (look.marker_size or 4.5) + 2 * hiding
        widened.append((points, replace(look, marker_size=marker_size, line_width=1.5 + hiding)))
    return widened
