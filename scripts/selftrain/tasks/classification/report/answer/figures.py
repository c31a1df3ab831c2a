"""The figures of the answer."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from selftrain.report import cubes, labels, panels, style, views
from selftrain.report.analysis import baselines, sweeps
from selftrain.report.analysis.figures import scaling_plot
from selftrain.report.curves import plot_points
from selftrain.report.drawing import root_axis
from selftrain.report.saving import Drawing, Plot
from selftrain.report.summary import points
from selftrain.tasks.classification.report.answer.classes import recalls
from selftrain.tasks.classification.report.answer.extrapolation import Outlook, Trend
from selftrain.tasks.classification.report.answer.verdict import Answer, judged, through

MOST_CLASSES = 30
COLOUR = style.palette(1, ordered=False)[0]


def answer_plots(cube: xr.Dataset, summary: xr.Dataset, found: Answer, ahead: Outlook) -> Iterator[Drawing]:
    if found.cell["M"] == 0:
        return
    treated = {"M": cube["M"].to_numpy() > 0}
    cube, summary = cube.isel(treated), summary.isel(treated)
    yield partial(_gain, cube, summary, found)
    if through(summary, found.cell, "M")[f"{found.metric}_count"].any():
        yield partial(_headline, cube, found, ahead)
    if "rate_count" in summary and summary["rate_count"].any():
        yield partial(_rate, cube, summary)
    if baselines.has_baseline(cube, "recall") and len(table := recalls(through(cube, found.cell))):
        yield partial(_recall, cube, found, table)


def _gain(cube: xr.Dataset, summary: xr.Dataset, found: Answer) -> Plot:
    view = _view_of(cube, summary, found.cell)
    shown = view.select(cube)
    table = judged(shown, found.compared)
    trials = points(view.select(summary), found.metric)[["trials_computed", "trials_diverged"]]
    drawn = table.join(trials).assign(
        centre=100 * table["gain"], band_low=100 * table["ci_low"], band_high=100 * table["ci_high"]
    )
    widened = f", widened for {found.compared} comparisons" if found.compared > 1 else ""
    note = f"Mean paired gain over the labeled-only baseline, with its 95% interval{widened}."
    words = cubes.words(cube, found.metric)
    figure, notes = plot_points(
        cube, view, drawn, note, labels.wrapped(f"Gain in {words} (points)", 2.0), reference=0
    )
    return Plot("gain", panels.caption(cube, [f"Gain in {words}.", *notes]), figure, table)


def _view_of(cube: xr.Dataset, summary: xr.Dataset, cell: Mapping[str, Any]) -> views.View:
    """The usual view of a sweep, moved where necessary to show `cell`."""
    view, shown = views.curve_view(cube, summary), {}
    for axis, positions in view.shown.items():
        own = cube[axis].to_numpy().tolist().index(cell[axis])
        nearest = positions[int(np.argmin(np.abs(np.subtract(positions, own))))]
        shown[axis] = [own if position == nearest else position for position in positions]
    return views.View(view.roles, shown)


def _headline(cube: xr.Dataset, found: Answer, ahead: Outlook) -> Plot:
    table = judged(through(cube, found.cell, "M"), found.compared).query("pairs > 0")
    table = _as_scores(table, table["baseline"], "measured")
    notes = ["Bars and shading are the 95% interval of the paired gain, set on the baseline."]
    if ahead.table is None:
        notes.append(ahead.sentence)
    else:
        notes.append("The dashed line is an extrapolation, not a measurement.")
    notes += _place(cube, found, "M")
    figure = panels.new_figure(cube, 6.2, 3.3, notes)
    axes, x = figure.add_subplot(), table["M"] ** -0.5
    axes.vlines(x, table["low"], table["high"], color=COLOUR, linewidth=1.2)
    axes.plot(x, table["mean"], "o", color=COLOUR, label="Self-trained", zorder=3)
    if len(table) == 1:
        axes.axhline(table["baseline"].item(), color=style.MUTED, label="Labeled only")
    else:
        axes.plot(x, table["baseline"], color=style.MUTED, label="Labeled only")
    tables = [table]
    if ahead.trend is not None:
        tables += _draw_trend(axes, ahead.trend, table, extended=ahead.table is not None)
    root_axis(axes, table["M"].to_numpy())
    if ahead.table is not None:
        names = [label.get_text() for label in axes.get_xticklabels()]
        axes.set_xticks([0, *axes.get_xticks()], ["∞", *names])
    axes.set_ylabel(labels.quantity(cube, found.metric))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="center right")
    subject = f"Mean {cubes.words(cube, found.metric)} against 1/√M."
    drawn = pd.concat(tables, ignore_index=True)
    return Plot(f"{found.metric}_scaling", panels.caption(cube, [subject, *notes]), figure, drawn)


def _draw_trend(axes: Axes, trend: Trend, measured: pd.DataFrame, *, extended: bool) -> list[pd.DataFrame]:
    baseline = measured.set_index("M")["baseline"].loc[trend.M].to_numpy()
    fit = _as_scores(trend.gain_at(trend.M).assign(M=trend.M), baseline, "fit")
    axes.plot(trend.M**-0.5, fit["mean"], color=COLOUR, linewidth=1, label=r"Fit in $1/\sqrt{M}$")
    if not extended:
        return [fit]
    M = trend.M[-1] * np.array([1, 1.4, 2, 4, 10, 40, np.inf])
    beyond, x = _as_scores(trend.gain_at(M).assign(M=M), baseline[-1], "extrapolation"), M**-0.5
    axes.axvspan(0, x[0], color="0.5", alpha=0.08, linewidth=0)
    axes.fill_between(x, beyond["low"], beyond["high"], color=COLOUR, alpha=0.16, linewidth=0)
    axes.plot(x, beyond["mean"], "--", color=COLOUR, label="Extrapolation")
    axes.plot(x, beyond["baseline"], "--", color=style.MUTED)
    return [fit, beyond]


def _as_scores(gains: pd.DataFrame, baseline: Any, kind: str) -> pd.DataFrame:
    columns = {"mean": "gain", "low": "ci_low", "high": "ci_high"}
    scores = {name: (gains[column] + baseline).clip(0, 1) for name, column in columns.items()}
    return pd.DataFrame({"kind": kind, "M": gains["M"], "baseline": baseline, **scores})


def _rate(cube: xr.Dataset, summary: xr.Dataset) -> Plot:
    # A model without epochs has no rate, and would only leave empty panels.
    rated = summary["rate_count"] > 0
    kept = {axis: rated.any(set(rated.dims) - {axis}).to_numpy() for axis in cubes.axes(cube)}
    part = cube.isel(kept)
    only = {axis: part[axis].item() for axis in cubes.swept_axes(cube) if part.sizes[axis] == 1}
    notes = [f"Only {cubes.cell_name(only)} has a rate."] if only else []
    fit = sweeps.scaling_fit(part, "rate") if part.sizes["M"] >= 3 else None
    return scaling_plot("rate_scaling", part, summary.isel(kept), "rate", fit, *notes)


def _recall(cube: xr.Dataset, found: Answer, table: pd.DataFrame) -> Plot:
    notes = ["Means over trials.", *_place(cube, found)]
    if len(table) > MOST_CLASSES:
        notes.append(f"Shown: the {MOST_CLASSES} of {len(table)} classes that gain least.")
        table = table.loc[(table["recall"] - table["baseline_recall"]).nsmallest(MOST_CLASSES).index]
    figure = panels.new_figure(cube, 6.2, max(1.7, 0.8 + 0.22 * len(table)), notes)
    axes, rows, lost = figure.add_subplot(), np.arange(len(table)), table["collapsed"].to_numpy()
    before, after = table["baseline_recall"].to_numpy(), table["recall"].to_numpy()
    axes.hlines(rows, before, after, color="0.7", linewidth=1.2)
    axes.plot(before, rows, "o", color=style.MUTED, mfc="white", ms=6.5, label="Labeled only")
    axes.plot(after[~lost], rows[~lost], "o", color=COLOUR, ms=4.5, label="Self-trained")
    if lost.any():
        axes.plot(after[lost], rows[lost], "X", color=style.ALERT, ms=7, label="Collapsed")
    axes.set_yticks(rows, [labels.level(name) for name in table["class"]])
    axes.set(xlim=(-0.03, 1.03), ylim=(len(table) - 0.5, -0.5), xlabel="Recall", ylabel="Class")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="center right")
    subject = "Each class's recall against the baseline's."
    return Plot("recall", panels.caption(cube, [subject, *notes]), figure, table)


def _place(cube: xr.Dataset, found: Answer, *without: str) -> list[str]:
    named = {*cubes.swept_axes(cube), "M", "N"} - set(without)
    return [f"At {cubes.cell_name({axis: value for axis, value in found.cell.items() if axis in named})}."]
