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
from selftrain.plots.spec import Axis, Chart, ChartBuilder, Layer, Look, Panel, Series
from selftrain.report.trends import LEAST_R_SQUARED
from selftrain.stats import baselines, cubes, sweeps
from selftrain.stats.estimates import NEGATIVE, POSITIVE, Estimate
from selftrain.stats.summary import points
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.classes import confusions, recalls
from selftrain.tasks.classification.report.answer.confusion import confusion_chart
from selftrain.tasks.classification.report.answer.datasets import pool_of
from selftrain.tasks.classification.report.answer.extrapolation import Outlook
from selftrain.tasks.classification.report.answer.models import model_scores
from selftrain.tasks.classification.report.answer.verdict import Answer, judged, through

MOST_CLASSES = 30
SELF_TRAINED = Look(style.first_colour(), "none", marker_size=5)
LABELED_ONLY = Look(style.MUTED, marker="")


def answer_charts(
    cube: xr.Dataset, summary: xr.Dataset, answer: Answer, ahead: Outlook | None, *, self_trained: bool
) -> Iterator[ChartBuilder]:
    """`self_trained` says which model is advised."""
    scores = model_scores(cube, answer)
    if len(scores):
        yield partial(_models, cube, answer, scores)
    confused = confusions(cube, answer, self_trained=self_trained)
    if len(confused):
        yield partial(confusion_chart, cube, confused, self_trained, _place(cube, answer))
    if answer.cell["M"] == 0:
        return
    treated = {"M": cube["M"].to_numpy() > 0}
    cube, summary = cube.isel(treated), summary.isel(treated)
    if cubes.swept_axes(cube):
        yield partial(_gain, cube, summary, answer)
    if ahead:
        yield partial(_extrapolation, cube, answer, ahead)
    if "rate_count" in summary and summary["rate_count"].any() and cube.sizes["M"] >= 3:
        yield partial(_rate, cube, summary)
    if baselines.has_baseline(cube, "recall") and not pool_of(cube)["scoring"]:
        table = recalls(through(cube, answer.cell))
        # Otherwise the confusion matrix has said it.
        if table["collapsed"].any() or (len(table) and confused.empty):
            yield partial(_recall, cube, answer, table)


def _models(cube: xr.Dataset, answer: Answer, scores: pd.DataFrame) -> Chart:
    words = cubes.words(cube, answer.metric)
    notes = [f"Each model's mean {words} on rows that it was not trained on, with its 95% interval."]
    notes += _place(cube, answer)
    layers: list[Layer] = []
    for row, (model, score, low, high) in enumerate(scores.itertuples(index=False)):
        colour = style.first_colour() if model.startswith("Self") else style.CONTROL
        layers.append(Series([low, high], [row, row], Look(colour, marker="")))
        layers.append(Series([score], [row], Look(colour, "none", marker_size=7)))
    names = [
        f"{model}\n{phrases.percent(score)}"
        for model, score in zip(scores["model"], scores["score"], strict=True)
    ]
    x = Axis(labels.quantity(cube, answer.metric), numbers="percent")
    y = Axis(limits=(len(scores) - 0.5, -0.5), ticks=dict(enumerate(names)), has_grid=False)
    return Chart(
        name="models",
        caption=facets.caption(cube, notes),
        points=scores,
        frame=facets.cube_frame(cube, (5.0, 0.6 + 0.5 * len(scores)), notes),
        panels=[Panel(layers, x, y)],
    )


def _gain(cube: xr.Dataset, summary: xr.Dataset, answer: Answer) -> Chart:
    view = _view_of(cube, summary, answer.cell)
    shown = view.select(cube)
    table = judged(shown, answer.compared)
    trials = points(view.select(summary), answer.metric)[["trials_computed", "trials_diverged"]]
    drawn = table.join(trials).assign(
        centre=100 * table["gain"], band_low=100 * table["ci_low"], band_high=100 * table["ci_high"]
    )
    widened = f", widened for {answer.compared} comparisons" if answer.compared > 1 else ""
    note = f"What self-training gains over the labeled-only model, with its 95% interval{widened}."
    words = cubes.words(cube, answer.metric)
    label = labels.wrapped(f"Gain in {words} (points)", 2.0)
    chart = sweep_chart("gain", cube, view, drawn, label, [note], reference=0)
    return replace(chart, caption=facets.caption(cube, [chart.caption]), points=table)


def _view_of(cube: xr.Dataset, summary: xr.Dataset, cell: Mapping[str, Any]) -> views.View:
    """The usual view of a sweep, moved where necessary to show `cell`."""
    view = views.curve_view(cube, summary)
    shown = {}
    for axis, positions in view.shown.items():
        own = cube[axis].to_numpy().tolist().index(cell[axis])
        nearest = positions[int(np.argmin(np.abs(np.subtract(positions, own))))]
        shown[axis] = [own if position == nearest else position for position in positions]
    return views.View(view.roles, shown)


def _extrapolation(cube: xr.Dataset, answer: Answer, ahead: Outlook) -> Chart:
    trend = ahead.trend
    table = judged(through(cube, answer.cell, "M"), answer.compared).query("pairs > 0")
    table = _as_scores(table, table["baseline"], "measured")
    baseline = table.set_index("M")["baseline"].loc[trend.M].to_numpy()
    fit = _as_scores(trend.gain_at(trend.M).assign(M=trend.M), baseline, "fit")
    M = trend.M[-1] * np.array([1, 1.4, 2, 4, 10, 40, np.inf])
    beyond = _as_scores(trend.gain_at(M).assign(M=M), baseline[-1], "extrapolation")

    line = Look(SELF_TRAINED.colour, marker="", line_width=1)
    dashed = Look(SELF_TRAINED.colour, "--", "")
    x = table["M"] ** -0.5
    layers = [
        Series(x, table["mean"], SELF_TRAINED, table["low"], table["high"]),
        Series(x, table["baseline"], LABELED_ONLY),
        Series(trend.M**-0.5, fit["mean"], line),
        Series(M**-0.5, beyond["mean"], dashed, beyond["low"], beyond["high"]),
        Series(M**-0.5, beyond["baseline"], replace(LABELED_ONLY, line="--")),
    ]
    notes = [
        "Bars and shading are the 95% interval of the gain, set on the labeled-only score.",
        "The dashed line is an extrapolation, not a measurement.",
        *_place(cube, answer, "M"),
    ]
    x_axis = scales.root_axis(table["M"], with_infinity=True)
    return Chart(
        name=f"{answer.metric}_scaling",
        caption=facets.caption(cube, [f"Mean {cubes.words(cube, answer.metric)} against 1/√M.", *notes]),
        points=pd.concat([table, fit, beyond], ignore_index=True),
        frame=facets.cube_frame(cube, (6.2, 3.3), notes),
        panels=[Panel(layers, x_axis, Axis(labels.quantity(cube, answer.metric), numbers="percent"))],
        legend={
            "Self-trained": SELF_TRAINED,
            "Labeled only": LABELED_ONLY,
            r"Fit in $1/\sqrt{M}$": line,
            "Extrapolation": dashed,
        },
    )


def _as_scores(gains: pd.DataFrame, baseline: Any, kind: str) -> pd.DataFrame:
    columns = {"mean": "gain", "low": "ci_low", "high": "ci_high"}
    scores = {name: (gains[column] + baseline).clip(0, 1) for name, column in columns.items()}
    return pd.DataFrame({"kind": kind, "M": gains["M"], "baseline": baseline, **scores})


def _rate(cube: xr.Dataset, summary: xr.Dataset) -> Chart | None:
    """None unless the rate clearly follows a line in 1/√M somewhere."""
    # A model without epochs has no rate, and would only leave empty panels.
    rated = summary["rate_count"] > 0
    kept = {axis: rated.any(set(rated.dims) - {axis}).to_numpy() for axis in cubes.axes(cube)}
    part = cube.isel(kept)
    only = {axis: part[axis].item() for axis in cubes.swept_axes(cube) if part.sizes[axis] == 1}
    notes = [f"Only {cell_name(only)} has a rate."] if only else []
    fit = sweeps.scaling_fit(part, "rate")
    slope = Estimate.from_columns(fit, "slope")
    holds = (slope.lies_in(POSITIVE) | slope.lies_in(NEGATIVE)) & (fit["r_squared"] >= LEAST_R_SQUARED)
    if not holds.any():
        return None
    return scaling_chart("rate_scaling", part, summary.isel(kept), "rate", fit.where(holds), *notes)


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
        caption=facets.caption(cube, ["Each class's recall against the labeled-only model's.", *notes]),
        points=table,
        frame=facets.cube_frame(cube, (6.2, max(1.7, 0.8 + 0.22 * len(table))), notes),
        panels=[Panel(layers, x, y)],
        legend=legend,
    )


def _place(cube: xr.Dataset, answer: Answer, *without: str) -> list[str]:
    setting = phrases.setting(cube, answer.cell, *without)
    return [f"At {setting}."] if setting else []
