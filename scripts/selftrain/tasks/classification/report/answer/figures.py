"""The figures of the answer."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.text import cell_name
from selftrain.plots import facets, labels, scales, style, views
from selftrain.plots.analyses import scaling_chart
from selftrain.plots.curves import sweep_chart
from selftrain.plots.spec import Axis, Chart, ChartBuilder, Layer, Look, Panel, Reference, Series
from selftrain.stats import baselines, cubes, sweeps
from selftrain.stats.summary import points
from selftrain.tasks.classification.report.answer.classes import recalls
from selftrain.tasks.classification.report.answer.extrapolation import Outlook
from selftrain.tasks.classification.report.answer.verdict import Answer, judged, through

MOST_CLASSES = 30
SELF_TRAINED = Look(style.first_colour(), "none", marker_size=5)
LABELED_ONLY = Look(style.MUTED, marker="")


def answer_charts(
    cube: xr.Dataset, summary: xr.Dataset, answer: Answer, ahead: Outlook
) -> Iterator[ChartBuilder]:
    if answer.cell["M"] == 0:
        return
    treated = {"M": cube["M"].to_numpy() > 0}
    cube, summary = cube.isel(treated), summary.isel(treated)
    yield partial(_gain, cube, summary, answer)
    if through(summary, answer.cell, "M")[f"{answer.metric}_count"].any():
        yield partial(_headline, cube, answer, ahead)
    if "rate_count" in summary and summary["rate_count"].any():
        yield partial(_rate, cube, summary)
    if baselines.has_baseline(cube, "recall"):
        table = recalls(through(cube, answer.cell))
        if len(table):
            yield partial(_recall, cube, answer, table)


def _gain(cube: xr.Dataset, summary: xr.Dataset, answer: Answer) -> Chart:
    view = _view_of(cube, summary, answer.cell)
    shown = view.select(cube)
    table = judged(shown, answer.compared)
    trials = points(view.select(summary), answer.metric)[["trials_computed", "trials_diverged"]]
    drawn = table.join(trials).assign(
        centre=100 * table["gain"], band_low=100 * table["ci_low"], band_high=100 * table["ci_high"]
    )
    widened = f", widened for {answer.compared} comparisons" if answer.compared > 1 else ""
    note = f"Mean paired gain over the labeled-only baseline, with its 95% interval{widened}."
    words = cubes.words(cube, answer.metric)
    label = labels.wrapped(f"Gain in {words} (points)", 2.0)
    chart = sweep_chart("gain", cube, view, drawn, label, [note], reference=0)
    return replace(chart, caption=facets.caption(cube, [f"Gain in {words}.", chart.caption]), points=table)


def _view_of(cube: xr.Dataset, summary: xr.Dataset, cell: Mapping[str, Any]) -> views.View:
    """The usual view of a sweep, moved where necessary to show `cell`."""
    view = views.curve_view(cube, summary)
    shown = {}
    for axis, positions in view.shown.items():
        own = cube[axis].to_numpy().tolist().index(cell[axis])
        nearest = positions[int(np.argmin(np.abs(np.subtract(positions, own))))]
        shown[axis] = [own if position == nearest else position for position in positions]
    return views.View(view.roles, shown)


def _headline(cube: xr.Dataset, answer: Answer, ahead: Outlook) -> Chart:
    table = judged(through(cube, answer.cell, "M"), answer.compared).query("pairs > 0")
    table = _as_scores(table, table["baseline"], "measured")
    notes = ["Bars and shading are the 95% interval of the paired gain, set on the baseline."]
    if ahead.table is None:
        notes.append(ahead.sentence)
    else:
        notes.append("The dashed line is an extrapolation, not a measurement.")
    notes += _place(cube, answer, "M")

    x = table["M"] ** -0.5
    layers: list[Layer] = [Series(x, table["mean"], SELF_TRAINED, table["low"], table["high"])]
    if len(table) == 1:
        layers.append(Reference(table["baseline"].item(), LABELED_ONLY))
    else:
        layers.append(Series(x, table["baseline"], LABELED_ONLY))
    legend = {"Self-trained": SELF_TRAINED, "Labeled only": LABELED_ONLY}
    tables = [table]

    if trend := ahead.trend:
        baseline = table.set_index("M")["baseline"].loc[trend.M].to_numpy()
        fit = _as_scores(trend.gain_at(trend.M).assign(M=trend.M), baseline, "fit")
        legend[r"Fit in $1/\sqrt{M}$"] = line = Look(SELF_TRAINED.colour, marker="", line_width=1)
        layers.append(Series(trend.M**-0.5, fit["mean"], line))
        tables.append(fit)
    if trend and ahead.table is not None:
        M = trend.M[-1] * np.array([1, 1.4, 2, 4, 10, 40, np.inf])
        beyond = _as_scores(trend.gain_at(M).assign(M=M), baseline[-1], "extrapolation")
        legend["Extrapolation"] = dashed = Look(SELF_TRAINED.colour, "--", "")
        layers.append(Series(M**-0.5, beyond["mean"], dashed, beyond["low"], beyond["high"]))
        layers.append(Series(M**-0.5, beyond["baseline"], replace(LABELED_ONLY, line="--")))
        tables.append(beyond)

    x_axis = scales.root_axis(table["M"], with_infinity=ahead.table is not None)
    return Chart(
        name=f"{answer.metric}_scaling",
        caption=facets.caption(cube, [f"Mean {cubes.words(cube, answer.metric)} against 1/√M.", *notes]),
        points=pd.concat(tables, ignore_index=True),
        frame=facets.cube_frame(cube, (6.2, 3.3), notes),
        panels=[Panel(layers, x_axis, Axis(labels.quantity(cube, answer.metric), numbers="percent"))],
        legend=legend,
    )


def _as_scores(gains: pd.DataFrame, baseline: Any, kind: str) -> pd.DataFrame:
    columns = {"mean": "gain", "low": "ci_low", "high": "ci_high"}
    scores = {name: (gains[column] + baseline).clip(0, 1) for name, column in columns.items()}
    return pd.DataFrame({"kind": kind, "M": gains["M"], "baseline": baseline, **scores})


def _rate(cube: xr.Dataset, summary: xr.Dataset) -> Chart:
    # A model without epochs has no rate, and would only leave empty panels.
    rated = summary["rate_count"] > 0
    kept = {axis: rated.any(set(rated.dims) - {axis}).to_numpy() for axis in cubes.axes(cube)}
    part = cube.isel(kept)
    only = {axis: part[axis].item() for axis in cubes.swept_axes(cube) if part.sizes[axis] == 1}
    notes = [f"Only {cell_name(only)} has a rate."] if only else []
    fit = sweeps.scaling_fit(part, "rate") if part.sizes["M"] >= 3 else None
    return scaling_chart("rate_scaling", part, summary.isel(kept), "rate", fit, *notes)


def _recall(cube: xr.Dataset, answer: Answer, table: pd.DataFrame) -> Chart:
    notes = ["Means over trials.", *_place(cube, answer)]
    if len(table) > MOST_CLASSES:
        notes.append(f"Shown: the {MOST_CLASSES} of {len(table)} classes that gain least.")
        table = table.loc[(table["recall"] - table["baseline_recall"]).nsmallest(MOST_CLASSES).index]

    rows = np.arange(len(table))
    has_collapsed = table["collapsed"].to_numpy()
    before, after = table["baseline_recall"].to_numpy(), table["recall"].to_numpy()
    legend = {
        "Labeled only": Look(style.MUTED, "none", marker_size=6.5, is_open=True),
        "Self-trained": SELF_TRAINED,
        "Collapsed": Look(style.ALERT, "none", "X", marker_size=7),
    }
    gaps = np.full(len(table), np.nan)
    layers = [
        Series(np.c_[before, after, after].ravel(), np.c_[rows, rows, gaps].ravel(), Look("0.7", marker="")),
        Series(before, rows, legend["Labeled only"]),
        Series(after[~has_collapsed], rows[~has_collapsed], legend["Self-trained"]),
        Series(after[has_collapsed], rows[has_collapsed], legend["Collapsed"]),
    ]
    if not has_collapsed.any():
        del legend["Collapsed"]
    x = Axis("Recall", limits=(-0.03, 1.03), numbers="percent")
    y = Axis(
        "Class", limits=(len(table) - 0.5, -0.5), ticks=dict(enumerate(map(labels.level, table["class"])))
    )
    return Chart(
        name="recall",
        caption=facets.caption(cube, ["Each class's recall against the baseline's.", *notes]),
        points=table,
        frame=facets.cube_frame(cube, (6.2, max(1.7, 0.8 + 0.22 * len(table))), notes),
        panels=[Panel(layers, x, y)],
        legend=legend,
    )


def _place(cube: xr.Dataset, answer: Answer, *without: str) -> list[str]:
    named = {*cubes.swept_axes(cube), "M", "N"} - set(without)
    return [f"At {cell_name({axis: value for axis, value in answer.cell.items() if axis in named})}."]
