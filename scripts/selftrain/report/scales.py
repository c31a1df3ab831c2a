"""Linear or logarithmic axes, their ticks, and bands that stay on them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from selftrain.report import cubes, labels
from selftrain.report.summary import is_skewed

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
    points, floor = points.assign(centre=points["mean"]), 0 if non_negative else -np.inf
    if spans_decades(points["mean"]):
        floor = _log_foot(points)
    low = (points["mean"] - points["sd"]).clip(lower=floor)
    return points.assign(band_low=low, band_high=points["mean"] + points["sd"])


def scale_metric(panel: Axes, points: pd.DataFrame) -> None:
    """Set the vertical axis for all of a figure's `points`, after they are drawn."""
    if points["centre"].isna().all():
        panel.set_yticks([])
    elif spans_decades(points["centre"]):
        panel.set_yscale("log")
        panel.set_ylim(_log_foot(points), 1.8 * points.filter(["centre", "band_high", "_start"]).max().max())
        log_ticks(panel.yaxis)
    else:
        panel.set_ymargin(0.08)
        panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_formatter(FuncFormatter(_plain))


def _is_geometric(levels: np.ndarray) -> bool:
    """Whether rising positive levels are far apart, and more evenly spaced on a log axis."""
    if len(levels) < 3 or levels[-1] < 8 * levels[0]:
        return False
    linear, logarithmic = np.diff(levels), np.diff(np.log(levels))
    return bool(logarithmic.max() / logarithmic.sum() < 0.85 * linear.max() / linear.sum())


def scale_setting(
    panel: Axes, levels: ArrayLike, logarithmic: bool | None = None, inches: float = 2.0
) -> None:
    """Set the horizontal axis for a numeric setting, with ticks at its levels where they fit."""
    values = np.unique(np.asarray(levels, dtype=float))
    positive = values[values > 0]
    if logarithmic is None:
        logarithmic = values[0] >= 0 and (spans_decades(positive) or _is_geometric(positive))
    if not logarithmic:
        panel.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif values[0] > 0:
        panel.set_xscale("log")
        log_ticks(panel.xaxis)
    else:
        # Zero has no logarithm, so the axis is linear up to the first power of ten.
        powers = 10.0 ** np.arange(np.floor(np.log10(positive[0])), np.floor(np.log10(positive[-1])) + 1)
        panel.set_xscale("symlog", linthresh=powers[0], linscale=0.5)
        stride = 1 + len(powers) // 5
        panel.set_xticks([0, *powers[stride - 1 :: stride]])
    panel.xaxis.set_minor_locator(NullLocator())
    panel.xaxis.set_major_formatter(FuncFormatter(_plain))

    transform = panel.xaxis.get_transform()
    places = transform.transform(values)
    span = (places[-1] - places[0]) or 1.0
    low, high = transform.inverted().transform(np.array([places[0] - 0.06 * span, places[-1] + 0.06 * span]))
    names = [cubes.level(value) for value in values]
    widths = np.array([labels.width(name, 8) for name in names])
    if np.all(inches * np.diff(places) / span > (widths[1:] + widths[:-1]) / 2 + 0.06):
        panel.set_xticks(values, names)
    panel.set_xlim(low, high)


def name_categories(axes: Axes, levels: Sequence[object], inches: float) -> None:
    names = [labels.level(value) for value in levels]
    axes.set_xticks(range(len(names)), names)
    if max(labels.width(name, 8) for name in names) > inches / len(names) - 0.05:
        axes.set_xticklabels(names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(False, axis="x")


def log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    subs = (
        range(1, 10)
        if high < 5 * low
        else (1, 2, 5)
        if high < 30 * low
        else (1, 3)
        if high < 300 * low
        else (1,)
    )
    axis.set_major_locator(LogLocator(subs=subs, numticks=7 if len(subs) < 9 else 12))
    axis.set_minor_locator(NullLocator())
    if low >= 1e-4 and high < 1e6:
        axis.set_major_formatter(FuncFormatter(_plain))
    else:
        axis.set_major_locator(LogLocator(numticks=7))


def _log_foot(points: pd.DataFrame) -> float:
    return float(points["centre"].min()) / 2.5


def _plain(value: float, _position: int | None) -> str:
    return f"{value:.8g}".replace("-", "−")
