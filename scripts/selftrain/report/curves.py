"""A metric against one setting: curves with bands for numbers, points with bars for names."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from selftrain.report import cubes, labels, panels, scales, style
from selftrain.report.analysis.resampling import MOST_DIVERGED
from selftrain.report.saving import Plot
from selftrain.report.summary import as_table, diverged_share, is_skewed, points
from selftrain.report.views import View

# What a point may have to own up to: its column, and the note that explains its mark.
_NOTES = {
    "trials_diverged": "Strips show the share of trials that diverged; open marks leave them out.",
    "trials_blown_up": "A triangle above a point: some trial blew up, to over ten times the start's error.",
    "_capped": "A bar above a point: over a tenth of its trials stopped at max_iterations, unconverged.",
    "_start": "Thin dotted lines show the start.",
}
_MARKS = {"trials_blown_up": ("^", 11), "_capped": ("_", 6)}  # and how many points above


def curves(cube: xr.Dataset, summary: xr.Dataset, view: View, metric: str) -> Plot:
    non_negative, shown = not (summary[f"{metric}_min"] < 0).any(), view.select(summary)
    table = scales.with_band(points(shown, metric), non_negative=non_negative)
    table["band_high"] = table["band_high"].clip(upper=cube[metric].attrs.get("valid_max"))
    centre = "median" if is_skewed(table) else "mean"
    capped = (shown["share_hit_max_iterations"] > MOST_DIVERGED) & (
        cubes.setting(view.select(cube), "tol") > 0
    )
    marks = as_table(shown.assign(_capped=capped, _start=shown.get(f"initial_{metric}_{centre}", np.nan)))
    drawn = table.assign(_capped=marks["_capped"])
    if (table["centre"] > marks["_start"] / 2).any():  # else it would only squeeze the curves
        drawn["_start"] = marks["_start"]
    figure, notes = plot_points(cube, view, drawn, spread_note(table), labels.quantity(cube, metric, 2.0))
    subject = f"{centre.capitalize()} {cubes.words(cube, metric)} against {view.roles['x']}."
    return Plot(metric, panels.caption(cube, [subject, *notes]), figure, table)


def plot_points(
    cube: xr.Dataset, view: View, table: pd.DataFrame, note: str, y: str, reference: float | None = None
) -> tuple[Figure, list[str]]:
    """Draw each cell's `centre` from `band_low` to `band_high`, and return the figure with its notes.

    A `reference` is drawn as a horizontal line, and keeps the vertical axis linear.
    """
    x = view.roles["x"]
    numeric = cubes.is_numeric(cube, x)
    diverged = bool(table["trials_diverged"].any())
    notes = [
        note,
        *(text for name, text in _NOTES.items() if name in table and table[name].any()),
        *view.omissions(cube),
    ]

    key = panels.colour_key(cube, view) + _style_key(cube, view)
    placed = _placed(cube, view, table)
    margin = panels.key_width(key)
    figure, grid = panels.grid(cube, view, placed, notes, strips=diverged, margin=margin)
    colours = list(panels.colours(cube, view).values())
    for panel in grid:
        panel.axes.sharey(grid[0].axes)
        _draw(panel, view, colours, joined=numeric)
        panels.explain_if_empty(panel.axes, panel.points)
        if reference is not None and panel.points["centre"].notna().any():
            panel.axes.axhline(reference, color=style.MUTED, linewidth=0.8)
        for axes in filter(None, (panel.axes, panel.strip)):
            if numeric:
                scales.scale_setting(axes, placed["_place"])
            else:
                scales.name_categories(axes, view.levels(cube, "x"), 3.8 if len(grid) == 1 else 2.3)
    if reference is None or table["centre"].isna().all():
        scales.scale_metric(grid[0].axes, table)
    else:
        grid[0].axes.autoscale(axis="y")
    panels.label_edges(grid, labels.quantity(cube, x), y)
    panels.add_key(figure, key)
    return figure, notes


def spread_note(table: pd.DataFrame) -> str:
    """What the marks stand for, and how many trials are behind each."""
    counts = table["count"][table["count"] > 0]
    if counts.empty:
        return "No trial has a value."
    if counts.max() == 1:
        return "One trial a point."
    size = str(counts.max()) if counts.min() == counts.max() else f"{counts.min()} to {counts.max()}"
    if is_skewed(table):
        return f"Median and quartiles of {size} trials, as some cells are skewed."
    cuts = {
        "below": table["band_low"] > table["mean"] - table["sd"],
        "above": table["band_high"] < table["mean"] + table["sd"],
    }
    sides = " and ".join(side for side, cut in cuts.items() if cut.any())
    return f"Mean ± 1 s.d. of {size} trials{f', cut off {sides}' if sides else ''}."


def _placed(cube: xr.Dataset, view: View, table: pd.DataFrame) -> pd.DataFrame:
    """Add each point's horizontal `_place`, its relative `_height`, and its levels' `_hue` and `_style`."""

    def position(role: str) -> np.ndarray:
        if role not in view.roles:
            return np.zeros(len(table), dtype=int)
        return np.asarray(pd.Index(view.levels(cube, role)).get_indexer(table[view.roles[role]]))

    hue, dash = position("hue"), position("style")
    if cubes.is_numeric(cube, view.roles["x"]):
        place = table[cubes.scale_of(cube, view.roles["x"])].to_numpy()
    else:
        series = hue * (dash.max() + 1) + dash
        place = position("x") + 0.6 * ((series + 0.5) / (series.max() + 1) - 0.5)
    height = np.log(table["centre"]) if scales.spans_decades(table["centre"]) else table["centre"]
    extent = height.max() - height.min()
    table = table.assign(_height=height / extent if extent > 1e-6 * height.abs().max() else 0 * height)
    return table.assign(_place=place, _hue=hue, _style=dash).sort_values("_place", kind="stable")


def _draw(panel: panels.Panel, view: View, colours: list[style.Colour], *, joined: bool) -> None:
    points, axes = panel.points, panel.axes
    names = ("_hue", "_style", "_place", "centre", "band_low", "band_high", "trials_diverged")
    hues, dashes, x, mean, low, high, diverged = (points[name].to_numpy() for name in names)
    size = 4.5 if len(set(x)) <= 15 or not joined else 2.5
    groups = sorted(set(zip(hues, dashes, strict=True)))
    series = [(hues == hue) & (dashes == dash) for hue, dash in groups]
    for order, ((hue, dash), own) in enumerate(zip(groups, series, strict=True)):
        colour, marker = colours[hue], style.MARKERS[dash]
        pattern = style.LINE_STYLES[dash] if dash else panels.dashes(view, colour)
        line = {"color": colour, "marker": marker, "linestyle": pattern if joined else "none"}
        _draw_spread(axes, x[own], low[own], high[own], colour, joined=joined)
        # A curve that later ones would hide is drawn wider, and shows around them.
        hidden = sum(_coincide(x, points["_height"].to_numpy(), own, other) for other in series[order + 1 :])
        axes.plot(x[own], mean[own], ms=size + 2 * hidden, lw=1.5 + hidden, mew=0.8, **line)
        if "_start" in points:
            start = points["_start"].to_numpy()
            shared = len(set(zip(x, start.round(6), strict=True))) <= len(set(x))
            mark = "" if joined and own.sum() > 1 else "_"
            axes.plot(x[own], start[own], ":", marker=mark, lw=0.9, color=style.INK if shared else colour)
        for name, (mark, lift) in _MARKS.items():
            if name in points and (some := own & (points[name].to_numpy() > 0)).any():
                above = axes.transData + ScaledTranslation(0, lift / 72, axes.figure.dpi_scale_trans)
                axes.plot(x[some], mean[some], mark, color=colour, ms=5, transform=above, clip_on=False)
        if panel.strip:
            if (some := own & (diverged > 0)).any():
                panel.axes.plot(x[some], mean[some], marker, color=colour, mfc="white", ms=size, zorder=3)
            # Equal shares are common, so the series are shifted apart by a few points.
            shift = (order - (len(groups) - 1) / 2) * min(2.5, 10 / len(groups)) * joined
            shifted = panel.strip.transData + ScaledTranslation(
                shift / 72, 0, panel.strip.figure.dpi_scale_trans
            )
            shares = diverged_share(points).to_numpy()[own]
            panel.strip.plot(x[own], shares, linewidth=0.8, ms=2.5, transform=shifted, **line)


def _coincide(x: np.ndarray, height: np.ndarray, one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two series are mostly too close to tell apart."""
    gaps = np.abs(height[one] - height[other]) if np.array_equal(x[one], x[other]) else np.ones(1)
    return bool((gaps < 0.012).sum() > (gaps >= 0.012).sum())


def _draw_spread(
    axes: Axes, x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: style.Colour, *, joined: bool
) -> None:
    bars = ~np.isnan(high)
    if joined:
        axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
        # A band needs two neighbouring points, so a point that has no neighbour keeps its bar.
        padded = np.pad(bars, 1)
        bars &= ~padded[:-2] & ~padded[2:]
    if bars.any():
        axes.vlines(x[bars], low[bars], high[bars], color=colour, linewidth=1.2)


def _style_key(cube: xr.Dataset, view: View) -> list[Artist]:
    if "style" not in view.roles:
        return []
    names = [labels.setting(cube, view.roles["style"], value) for value in view.levels(cube, "style")]
    return [
        Line2D([], [], color=style.INK, marker=marker, linestyle=dashes, markersize=4, label=name)
        for name, marker, dashes in zip(names, style.MARKERS, style.LINE_STYLES, strict=False)
    ]
