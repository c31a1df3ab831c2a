"""Chooses linear or logarithmic axes and their ticks, and keeps bands on them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.scale import SymmetricalLogTransform
from numpy.typing import ArrayLike

from selftrain.core.text import as_typed
from selftrain.plots import labels, style
from selftrain.plots.spec import Axis
from selftrain.stats.summary import is_skewed

LOG_RATIO = 30


def spans_decades(values: ArrayLike) -> bool:
    """Whether the finite values are all positive and far enough apart for a log scale."""
    numbers = np.asarray(values, dtype=float)
    numbers = numbers[np.isfinite(numbers)]
    return bool(numbers.size and numbers.min() > 0 and numbers.max() >= LOG_RATIO * numbers.min())


def with_band(points: pd.DataFrame, *, non_negative: bool) -> pd.DataFrame:
    """Add what is drawn: `centre`, `band_low` and `band_high`.

    They are the quartiles if a cell is skewed. Else they are mean ± s.d., cut at zero or a log axis's foot.
    """
    if is_skewed(points):
        return points.assign(centre=points["median"], band_low=points["q25"], band_high=points["q75"])
    floor = 0 if non_negative else -np.inf
    if spans_decades(points["mean"]):
        floor = _log_foot(points["mean"])
    low = (points["mean"] - points["sd"]).clip(lower=floor)
    return points.assign(centre=points["mean"], band_low=low, band_high=points["mean"] + points["sd"])


def metric_axis(label: str, points: pd.DataFrame) -> Axis:
    """The vertical axis for all of a figure's `points`."""
    if points["centre"].isna().all():
        return Axis(label, ticks={})
    if spans_decades(points["centre"]):
        highest = points.filter(["centre", "band_high", "_start"]).max().max()
        return Axis(label, "log", limits=(_log_foot(points["centre"]), 1.8 * highest))
    return Axis(label)


def _log_foot(centres: pd.Series) -> float:
    return float(centres.min()) / 2.5


def setting_axis(label: str, levels: ArrayLike, logarithmic: bool | None = None, inches: float = 2.0) -> Axis:
    """The horizontal axis for a numeric setting, with ticks at its levels if they fit in `inches`."""
    values = np.unique(np.asarray(levels, dtype=float))
    positive = values[values > 0]
    if logarithmic is None:
        logarithmic = values[0] >= 0 and (spans_decades(positive) or _is_geometric(positive))

    if not logarithmic:
        ticks = _ticks_that_fit(values, values, inches)
        return Axis(label, limits=_padded(values), ticks=ticks)
    if values[0] > 0:
        low, high = _padded(np.log10(values))
        ticks = _ticks_that_fit(values, np.log10(values), inches)
        return Axis(label, "log", limits=(10**low, 10**high), ticks=ticks)

    # Zero has no logarithm, so the axis is linear up to the first power of ten.
    powers = 10.0 ** np.arange(np.floor(np.log10(positive[0])), np.floor(np.log10(positive[-1])) + 1)
    transform = SymmetricalLogTransform(10, powers[0], style.SYMLOG_GAP)
    places = transform.transform(values)
    low, high = transform.inverted().transform(np.array(_padded(places)))
    stride = 1 + len(powers) // 5
    round_ticks = {value: f"{value:.8g}" for value in (0, *powers[stride - 1 :: stride])}
    ticks = _ticks_that_fit(values, places, inches) or round_ticks
    return Axis(label, "symlog", linear_below=powers[0], limits=(low, high), ticks=ticks)


def _is_geometric(levels: np.ndarray) -> bool:
    """Whether rising positive levels are far apart, and more evenly spaced on a log axis."""
    if len(levels) < 3 or levels[-1] < 8 * levels[0]:
        return False
    linear = np.diff(levels)
    logarithmic = np.diff(np.log(levels))
    return bool(logarithmic.max() / logarithmic.sum() < 0.85 * linear.max() / linear.sum())


def _padded(places: np.ndarray) -> tuple[float, float]:
    margin = 0.06 * ((places[-1] - places[0]) or 1.0)
    return places[0] - margin, places[-1] + margin


def _ticks_that_fit(values: np.ndarray, places: np.ndarray, inches: float) -> dict[float, str] | None:
    names = [as_typed(value) for value in values]
    widths = np.array([labels.width(name, 8) for name in names])
    gaps = inches * np.diff(places) / (np.ptp(places) or 1.0)
    if np.all(gaps > (widths[1:] + widths[:-1]) / 2 + 0.06):
        return dict(zip(values, names, strict=True))
    return None


def category_axis(label: str, levels: Sequence[object], inches: float) -> Axis:
    """For names, which lie at 0, 1, 2 and so on."""
    names = [labels.level(value) for value in levels]
    is_crowded = max(labels.width(name, 8) for name in names) > inches / len(names) - 0.05
    limits = (-0.5, len(names) - 0.5)
    return Axis(label, limits=limits, ticks=dict(enumerate(names)), is_slanted=is_crowded, has_grid=False)


def square_axis(label: str, levels: Sequence[object], most_ticks: float) -> Axis:
    """For the rows or columns of a heat map."""
    shown = range(0, len(levels), int(np.ceil(len(levels) / most_ticks)))
    ticks = {place + 0.5: as_typed(levels[place]) for place in shown}
    return Axis(label, limits=(0, len(levels)), ticks=ticks, has_grid=False)


def root_axis(M: ArrayLike, *, with_infinity: bool = False) -> Axis:
    """An axis of 1/√M, marked with as many of the values of M as have room."""
    places = np.unique(np.asarray(M, float) ** -0.5)
    kept = [places[0]]
    for place in places[1:]:
        if place - kept[-1] >= np.ptp(places) / 9:
            kept.append(place)
    ticks = {place: f"{place**-2:.0f}" for place in kept}
    if with_infinity:
        ticks = {0: "∞"} | ticks
    return Axis(r"$M$, placed at $1/\sqrt{M}$", margin=0.05, ticks=ticks)
