"""Draws a `Chart` with seaborn. Call `render` inside `style.styled()`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from selftrain.plots import style
from selftrain.plots.spec import (
    Axis,
    Chart,
    ColourBar,
    Flags,
    Frame,
    HeatMap,
    Histogram,
    Layer,
    Look,
    Panel,
    Reference,
    Series,
)


def render(chart: Chart) -> Figure:
    figure = _framed_figure(chart.frame)
    rows = math.ceil(len(chart.panels) / chart.columns)
    grid = figure.add_gridspec(rows, chart.columns, height_ratios=chart.row_heights)

    owners: dict[Axis, Axes] = {}  # the first panel that has each axis
    for position, panel in enumerate(chart.panels):
        axes = figure.add_subplot(grid[position], sharex=owners.get(panel.x), sharey=owners.get(panel.y))
        owners.setdefault(panel.x, axes)
        owners.setdefault(panel.y, axes)
        _draw_panel(axes, panel, chart.colour_bar)
    for position, (axes, panel) in enumerate(zip(figure.axes, chart.panels, strict=True)):
        for name, axis in (("x", panel.x), ("y", panel.y)):
            if owners[axis] is axes:
                _scale_axis(axes, name, axis)
        _label_panel(axes, chart, position)

    if chart.colour_bar:
        _add_colour_bar(figure, chart.colour_bar)
    if chart.legend:
        place = "outside lower center" if chart.legend_columns else "outside center right"
        figure.legend(handles=_handles(chart.legend), loc=place, ncols=chart.legend_columns or 1)  # type: ignore[call-overload]
    return figure


def _framed_figure(frame: Frame) -> Figure:
    figure = Figure(figsize=(frame.width, frame.height), layout="constrained")
    if frame.title:
        title = figure.suptitle(frame.title, wrap=True)
        if frame.is_alert:
            title.set_color(style.ALERT)
    if frame.note:
        figure.supxlabel(
            frame.note, fontsize=style.NOTE_SIZE, color=style.MUTED, x=0.1 / frame.width, ha="left"
        )
    return figure


def _draw_panel(axes: Axes, panel: Panel, colour_bar: ColourBar | None) -> None:
    # Seaborn would otherwise lay out the ticks after each layer, to decide on labels of its own.
    axes.set(xlabel=" ", ylabel=" ")
    for layer in panel.layers:
        _draw_layer(axes, layer, colour_bar)
    if panel.message:
        axes.text(0.5, 0.5, panel.message, transform=axes.transAxes, ha="center", color=style.MUTED)
    if panel.legend:
        axes.legend(handles=_handles(panel.legend), fontsize=7.5, handlelength=2)


def _draw_layer(axes: Axes, layer: Layer, colour_bar: ColourBar | None) -> None:
    match layer:
        case Series():
            _draw_series(axes, layer)
        case Flags():
            _draw_flags(axes, layer)
        case Reference(y, look):
            axes.axhline(y, zorder=1.9, **_line_properties(replace(look, marker="")))
        case Histogram(values, edges):
            sns.histplot(x=values, bins=list(edges), color=style.first_colour(), ax=axes)
            axes.axvline(values.mean(), color=style.INK, linestyle="--", linewidth=1)
        case HeatMap():
            _draw_heat_map(axes, layer, colour_bar)


def _draw_series(axes: Axes, series: Series) -> None:
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    is_gap = np.isnan(y)
    if series.low is not None:
        _draw_intervals(axes, x, np.asarray(series.low, float), np.asarray(series.high, float), series.look)
    if is_gap.all():
        return
    # Seaborn leaves out NaN, and would join the points on either side unless they were different units.
    pieces = np.cumsum(is_gap) if is_gap.any() else None
    sns.lineplot(
        x=x,
        y=y,
        units=pieces,
        estimator=None,
        sort=False,
        legend=False,
        ax=axes,
        **_line_properties(series.look),
    )


def _draw_intervals(axes: Axes, x: np.ndarray, low: np.ndarray, high: np.ndarray, look: Look) -> None:
    has_bar = ~np.isnan(high)
    if look.line != "none":
        axes.fill_between(x, low, high, color=look.colour, alpha=0.16, linewidth=0)
        # A band needs two neighbouring points, so a point that has no neighbour keeps its bar.
        padded = np.pad(has_bar, 1)
        has_bar &= ~padded[:-2] & ~padded[2:]
    if has_bar.any():
        axes.vlines(x[has_bar], low[has_bar], high[has_bar], color=look.colour, linewidth=1.2)


def _draw_flags(axes: Axes, flags: Flags) -> None:
    if not len(flags.x):
        return
    y, transform = flags.y, axes.transData
    if y is None:
        y = np.ones(len(flags.x))
        transform = axes.get_xaxis_transform()
    lifted = offset_copy(transform, axes.figure, y=flags.lift, units="points")  # type: ignore[arg-type]
    properties = _line_properties(replace(flags.look, line="none"))
    axes.add_artist(
        Line2D(np.asarray(flags.x), np.asarray(y), transform=lifted, clip_on=False, zorder=3, **properties)
    )


def _draw_heat_map(axes: Axes, layer: HeatMap, colour_bar: ColourBar | None) -> None:
    colours = _colours(colour_bar or ColourBar("", (0, 1), "viridis"))
    low, high = colours.get_clim()
    sns.heatmap(
        layer.values,
        vmin=low,
        vmax=high,
        norm=colours.norm,
        cmap=colours.cmap,
        annot=layer.texts,
        fmt="",
        annot_kws={"fontsize": 8 if max(layer.values.shape) <= 4 else 6.5},
        cbar=False,
        xticklabels=False,
        yticklabels=False,
        ax=axes,
    )
    axes.set_facecolor("0.85")
    axes.spines[["left", "bottom"]].set_visible(True)


def _colours(bar: ColourBar) -> ScalarMappable:
    norm = LogNorm(*bar.limits) if bar.is_logarithmic else Normalize(*bar.limits)
    return ScalarMappable(norm, sns.color_palette(bar.colour_map, as_cmap=True))


def _add_colour_bar(figure: Figure, bar: ColourBar) -> None:
    drawn = figure.colorbar(_colours(bar), ax=figure.axes, label=bar.label, aspect=30, pad=0.02)
    if bar.is_logarithmic:
        _set_log_ticks(drawn.ax.yaxis)


def _line_properties(look: Look) -> dict[str, Any]:
    properties = {
        "color": look.colour,
        "linestyle": look.line,
        "linewidth": look.line_width,
        "marker": look.marker,
        "markersize": look.marker_size,
        "markerfacecolor": "white" if look.is_open else look.colour,
        "markeredgecolor": look.colour,
        "markeredgewidth": 0.8,
    }
    return {name: value for name, value in properties.items() if value is not None}


def _handles(legend: Mapping[str, Look]) -> list[Line2D]:
    return [Line2D([], [], label=label, **_line_properties(look)) for label, look in legend.items()]


def _label_panel(axes: Axes, chart: Chart, position: int) -> None:
    """An axis that goes on in the panel below, or on the left, is labeled there."""
    panel = chart.panels[position]
    panels = chart.panels
    below = position + chart.columns
    labels_x = below >= len(panels) or panels[below].x is not panel.x
    labels_y = position % chart.columns == 0 or panels[position - 1].y is not panel.y
    axes.set(
        title=panel.title, xlabel=panel.x.label if labels_x else "", ylabel=panel.y.label if labels_y else ""
    )
    axes.xaxis.label.set_visible(True)  # seaborn hides that of a heat map without ticks
    axes.yaxis.label.set_visible(True)
    axes.tick_params(labelbottom=labels_x, labelleft=labels_y)
    axes.xaxis.grid(panel.x.has_grid and style.has_grid())
    axes.yaxis.grid(panel.y.has_grid and style.has_grid())
    if panel.x.is_slanted:
        for label in axes.get_xticklabels():
            label.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")


def _scale_axis(axes: Axes, name: str, spec: Axis) -> None:
    """`name` is x or y."""
    axis = axes.xaxis if name == "x" else axes.yaxis
    if spec.scale == "symlog":
        set_scale = axes.set_xscale if name == "x" else axes.set_yscale
        set_scale("symlog", linthresh=spec.linear_below, linscale=style.SYMLOG_GAP)
    elif spec.scale == "log":
        axes.set(**{f"{name}scale": "log"})
    if spec.limits:
        axes.set(**{f"{name}lim": spec.limits})
    else:
        axes.set(**{f"{name}margin": spec.margin})

    axis.set_minor_locator(ticker.NullLocator())
    if spec.ticks is not None:
        axis.set_major_locator(ticker.FixedLocator(list(spec.ticks)))
        axis.set_major_formatter(ticker.FixedFormatter(list(spec.ticks.values())))
    elif spec.scale == "log":
        _set_log_ticks(axis)
    elif spec.scale == "linear":
        is_whole = spec.numbers == "whole"
        axis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=is_whole))
        axis.set_major_formatter(_percentage if spec.numbers == "percent" else _plain_number)


def _set_log_ticks(axis: XAxis | YAxis) -> None:
    """The fewer decades are in view, the more ticks each has."""
    low, high = axis.get_view_interval()
    axis.set_minor_locator(ticker.NullLocator())
    if low < 1e-4 or high >= 1e6:
        axis.set_major_locator(ticker.LogLocator(numticks=7))
        return
    multiples_by_span = {5: tuple(range(1, 10)), 30: (1, 2, 5), 300: (1, 3), math.inf: (1,)}
    multiples = next(each for span, each in multiples_by_span.items() if high < span * low)
    axis.set_major_locator(ticker.LogLocator(subs=multiples, numticks=12 if len(multiples) == 9 else 7))
    axis.set_major_formatter(_plain_number)


def _percentage(value: float, position: float) -> str:
    return f"{_plain_number(100 * value, position)}%"


def _plain_number(value: float, _position: float) -> str:
    return f"{value:.8g}".replace("-", "−")
