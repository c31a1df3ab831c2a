"""A metric against a setting or the iteration: curves with bands for numbers, points with bars for names."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.plots import facets, labels, scales, series, style
from selftrain.plots.facets import Facet, Grid
from selftrain.plots.spec import Axis, Chart, Flags, Layer, Look, Panel, Reference, Series
from selftrain.plots.views import View
from selftrain.stats import cubes
from selftrain.stats.bootstrap import MOST_DIVERGED
from selftrain.stats.summary import as_table, diverged_share, is_skewed, points, statistics

# What may qualify a point: its column, and the note that explains its mark.
_NOTES = {
    "trials_diverged": "Strips show the share of trials that diverged; open marks leave them out.",
    "trials_blown_up": "A triangle above a point: some trial blew up, to over ten times the start's error.",
    "_capped": "A bar above a point: over a tenth of its trials stopped at max_iterations, unconverged.",
    "_start": "Thin dotted lines show the start.",
}
_FLAGS = {"trials_blown_up": ("^", 11), "_capped": ("_", 6)}  # a marker, and how far above the point
_STRIP = 0.6  # inches


def metric_chart(cube: xr.Dataset, summary: xr.Dataset, view: View, metric: str) -> Chart:
    shown = view.select(summary)
    table = scales.with_band(points(shown, metric), non_negative=not (summary[f"{metric}_min"] < 0).any())
    table["band_high"] = table["band_high"].clip(upper=cube[metric].attrs.get("valid_max"))
    centre = "median" if is_skewed(table) else "mean"

    can_converge = cubes.setting(view.select(cube), "tol") > 0
    is_capped = (shown["share_hit_max_iterations"] > MOST_DIVERGED) & can_converge
    start = shown.get(f"initial_{metric}_{centre}", np.nan)
    marks = as_table(shown[["trials"]].assign(_capped=is_capped, _start=start))
    drawn = table.assign(_capped=marks["_capped"])
    if (table["centre"] > marks["_start"] / 2).any():  # else it would only squeeze the curves
        drawn["_start"] = marks["_start"]

    chart = sweep_chart(metric, cube, view, drawn, labels.in_words(cube, metric, 2.0), [spread_note(table)])
    subject = f"The {cubes.words(cube, metric)} against {view.roles['x']}."
    return replace(chart, caption=facets.caption(cube, [subject, chart.caption]), points=table)


def history_chart(cube: xr.Dataset, summary: xr.Dataset, view: View, name: str) -> Chart | None:
    """None if the cells that would be drawn have no value."""
    metric = cube[name].attrs["history_of"]
    step = str(cube[name].dims[-1])
    axes = cubes.axes(cube)
    # Only the cells that are drawn are read: all the histories of a large sweep may not fit in memory.
    spread = statistics(cubes.measured(view.select(cube), name))
    if not spread["count"].any():
        return None
    table = spread[["mean", "sd", "count", "median", "q25", "q75"]].to_dataframe([*axes, step])
    counts = as_table(view.select(summary)[["trials", "trials_computed", "trials_diverged"]])
    table = table.reset_index().merge(counts, on=axes)
    # A cell with no values keeps its first row, which carries its diverged count.
    table = table[table["mean"].notna() | (table[step] == table[step].min())]
    table = scales.with_band(table, non_negative=not (spread["min"] < 0).any())

    table["band_high"] = table["band_high"].clip(upper=cube[name].attrs.get("valid_max"))
    notes = [spread_note(table)]
    if step == "iteration":
        notes.append("A trial that has stopped keeps its last value.")
    over_time = View({**view.roles, "x": step}, view.shown)
    chart = sweep_chart(name, cube, over_time, table, labels.in_words(cube, metric, 2.0), notes)
    subject = f"The {cubes.words(cube, metric)} during training."
    return replace(chart, caption=facets.caption(cube, [subject, chart.caption]))


def sweep_chart(
    name: str,
    cube: xr.Dataset,
    view: View,
    table: pd.DataFrame,
    y_label: str,
    notes: Sequence[str],
    reference: float | None = None,
    *,
    as_percent: bool = False,
) -> Chart:
    """Each cell's `centre`, from `band_low` to `band_high`, laid out as the `view` says.

    A `reference` is drawn as a horizontal line, and keeps the vertical axis linear. The caption is the notes.
    """
    notes = [*notes, *(text for column, text in _NOTES.items() if column in table and table[column].any())]
    notes += view.omissions(cube)
    grid = Grid.of(cube, view)
    hue = Facet.of(cube, view, "hue")
    dashes = Facet.of(cube, view, "style")
    placed, x = _placed(cube, view, table, inches=3.8 if len(grid) == 1 else 2.3)
    has_values = table["centre"].notna().any()
    y = Axis(y_label) if reference is not None and has_values else scales.metric_axis(y_label, table)
    if as_percent:
        y = Axis(y_label, numbers="percent")
    looks = _looks(cube, view, placed)

    curves, strips = [], []
    shares = Axis("Diverged", limits=(-0.15, 1.15), ticks={0: "0%", 1: "100%"})
    for title, own in grid.panels(placed):
        groups = [(dashes.rows(hue.rows(own, level), dash), look) for (level, dash), look in looks.items()]
        layers = _layers(series.widened_where_hidden(groups, table["centre"]))
        if reference is not None and own["centre"].notna().any():
            layers.append(Reference(reference, style.ZERO_LINE))
        curves.append(Panel(layers, x, y, title, facets.why_empty(own)))
        strips.append(Panel(_diverged_shares(groups), x, shares, title))

    legend = _legend(cube, view)
    if len(grid.columns) == 2 and len(legend) <= 3:  # without a column for it, the figure fits on a phone
        curves[0] = replace(curves[0], legend=legend)
        legend = {}
    has_strips = bool(table["trials_diverged"].any())
    columns = len(grid.columns)
    size = grid.size(beside=facets.legend_width(legend), taller=_STRIP if has_strips else 0)
    chart = Chart(
        name, " ".join(notes), table, facets.cube_frame(cube, size, notes), curves, columns, legend=legend
    )
    return _under_strips(chart, strips) if has_strips else chart


def _placed(cube: xr.Dataset, view: View, table: pd.DataFrame, inches: float) -> tuple[pd.DataFrame, Axis]:
    """The points in the order of their `_place`, and the horizontal axis."""

    def position(role: str) -> np.ndarray:
        if role not in view.roles:
            return np.zeros(len(table), dtype=int)
        return np.asarray(pd.Index(view.levels(cube, role)).get_indexer(table[view.roles[role]]))

    name = view.roles["x"]
    label = labels.in_words(cube, name)
    if cubes.is_numeric(cube, name):
        place = table[cubes.scale_of(cube, name)].to_numpy()
        axis = scales.setting_axis(label, place)
    else:
        number = position("hue") * len(view.levels(cube, "style")) + position("style")
        place = series.dodged(position("x"), number, number.max() + 1)
        axis = scales.category_axis(label, view.levels(cube, "x"), inches)
    return table.assign(_place=place).sort_values("_place", kind="stable"), axis


def _looks(cube: xr.Dataset, view: View, placed: pd.DataFrame) -> dict[tuple[object, object], Look]:
    """By the levels of hue and style."""
    hues = facets.hue_looks(cube, view)
    dashes = view.levels(cube, "style")
    is_joined = cubes.is_numeric(cube, view.roles["x"])
    looks = {}
    for (level, look), (number, dash) in product(hues.items(), enumerate(dashes)):
        if "style" in view.roles:
            look = replace(look, line=style.LINE_STYLES[number], marker=style.MARKERS[number])
        if not is_joined:
            look = replace(look, line="none")
        elif view.roles["x"] not in cubes.axes(cube):  # a history
            look = replace(look, marker="")
        elif placed["_place"].nunique() > 15:
            look = replace(look, marker_size=2.5)
        looks[level, dash] = look
    return looks


def _legend(cube: xr.Dataset, view: View) -> dict[str, Look]:
    hues = {
        level: replace(look, marker="", line_width=2) for level, look in facets.hue_looks(cube, view).items()
    }
    if "style" not in view.roles:
        return facets.legend_of(Facet.of(cube, view, "hue"), hues)
    solid = {level: replace(look, line="-") for level, look in hues.items()}
    legend = facets.legend_of(Facet.of(cube, view, "hue"), solid)
    for number, label in enumerate(Facet.of(cube, view, "style").labels.values()):
        legend[label] = Look(style.INK, style.LINE_STYLES[number], style.MARKERS[number])
    return legend


def _layers(groups: Sequence[series.Group]) -> list[Layer]:
    layers = [layer for own, look in groups for layer in series.curve(own, look)]
    for (own, look), (column, (marker, lift)) in product(groups, _FLAGS.items()):
        if column in own:
            flagged = own[own[column] > 0]
            layers.append(
                Flags(
                    flagged["_place"],
                    flagged["centre"],
                    Look(look.colour, marker=marker, marker_size=5),
                    lift,
                )
            )
    return layers + _starts(groups)


def _starts(groups: Sequence[series.Group]) -> list[Layer]:
    """A thin dotted line for each series, or one for all if they start alike."""
    first, first_look = groups[0]
    if "_start" not in first:
        return []
    starts = [own[["_place", "_start"]].to_numpy(float) for own, _ in groups]
    if all(each.shape == starts[0].shape and np.allclose(each, starts[0], atol=1e-6) for each in starts):
        groups = [(first, replace(first_look, colour=style.INK))]
    layers: list[Layer] = []
    for own, look in groups:
        marker = "" if look.line != "none" and len(own) > 1 else "_"
        layers.append(Series(own["_place"], own["_start"], Look(look.colour, ":", marker, line_width=0.9)))
    return layers


def _diverged_shares(groups: Sequence[series.Group]) -> list[Layer]:
    """Equal shares are common, so each series has smaller marks than the one before."""
    layers: list[Layer] = []
    for order, (own, look) in enumerate(groups):
        size = 2.5 + 3 * (1 - (order + 1) / len(groups))
        thin = replace(look, marker=look.marker or "o", marker_size=size, line_width=0.8)
        points = own if look.marker else own.iloc[:1]  # a history has one share
        layers.append(Series(points["_place"], diverged_share(points), thin))
    return layers


def _under_strips(chart: Chart, strips: Sequence[Panel]) -> Chart:
    """Put a strip above each panel. It takes over the title."""
    panels: list[Panel] = []
    for start in range(0, len(strips), chart.columns):
        row = slice(start, start + chart.columns)
        panels += strips[row]
        panels += [replace(panel, title="") for panel in chart.panels[row]]
    return replace(chart, panels=panels, row_heights=[1, 4] * (len(strips) // chart.columns))


def spread_note(table: pd.DataFrame) -> str:
    """What the marks stand for, and how many trials are behind each."""
    counts = table["count"][table["count"] > 0]
    if counts.empty:
        return "No trial has a value."
    if counts.max() == 1:
        return "One trial a point."
    size = str(counts.max()) if counts.min() == counts.max() else f"{counts.min()} to {counts.max()}"
    if is_skewed(table):
        return f"Median and quartiles of {size} trials, as a mean would mislead."
    cuts = {
        "below": table["band_low"] > table["mean"] - table["sd"],
        "above": table["band_high"] < table["mean"] + table["sd"],
    }
    sides = " and ".join(side for side, cut in cuts.items() if cut.any())
    return f"Mean ± 1 s.d. of {size} trials{f', cut off {sides}' if sides else ''}."
