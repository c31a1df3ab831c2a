"""Figures 4–9 of the paper, each beside its control, and tensor initialization."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.core.text import as_typed
from selftrain.plots import facets, scales, series, style
from selftrain.plots.spec import (
    Axis,
    Chart,
    ChartBuilder,
    ColourBar,
    Flags,
    HeatMap,
    Layer,
    Look,
    Panel,
    Reference,
    Series,
)
from selftrain.stats import cubes, fits, sweeps
from selftrain.stats.summary import statistics
from selftrain.tasks.teacher_student.report.boundary import phase_boundary, successes
from selftrain.tasks.teacher_student.report.study import DEPTHS, DISTANCES, NEAR, PaperCubes

ERROR = r"Relative error $\|W - W^*\|_F \,/\, \|W^*\|_F$"
RATE = "Convergence rate (lower is faster)"
_SYMBOLS = {"N": "N", "eta": "η", "init_rounds": "rounds", "init": "init", "depth": "depth"}
_DIVERGED = "Open marks leave out diverged trials; × marks a cell in which over a tenth diverged."


def figures(study: PaperCubes) -> Iterator[ChartBuilder]:
    """Those for which the study has the cubes and axes."""
    yield partial(_landscape, study)
    for draw, needs in (
        (partial(_scaling, metric="error"), {"scaling": "N M", "scaling-steps": "eta M"}),
        (partial(_scaling, metric="rate"), {"scaling": "N M", "scaling-steps": "eta M"}),
        (_spread, {"spread": "delta_tilde", "spread-steps": "eta delta_tilde"}),
        (_weight, {"weight": "N lam", "weight-steps": "eta M N lam"}),
        (_phase, {"phase": "d M N", "phase-supervised": "d eta N"}),
        (_tensor, {"tensor-error": "init_rounds N", "tensor-success": "eta init N"}),
    ):
        needed: list[Any] = [study[role] for role in needs]
        if all(
            cube is not None
            and not cubes.is_partial(cube)
            and set(cubes.swept_axes(cube)) == set(axes.split())
            for cube, axes in zip(needed, needs.values(), strict=True)
        ):
            yield partial(draw, study, *needed)


def _chart(
    name: str,
    title: str,
    subject: str,
    note: str,
    panels: Sequence[Panel],
    tables: Sequence[pd.DataFrame],
    legend: dict[str, Look] | None = None,
) -> Chart:
    """A row of panels."""
    width = 0.9 + (3.6 if len(panels) == 2 else 2.9) * len(panels) + facets.legend_width(legend or {})
    frame = facets.frame(title, (width, 3.1), [note])
    points = pd.concat(tables, ignore_index=True)
    return Chart(name, f"{subject} {note}", points, frame, panels, columns=len(panels), legend=legend or {})


def _table(cube: xr.Dataset, metric: str, panel: str) -> pd.DataFrame:
    spread = statistics(sweeps.dependable(cube, metric))[["mean", "sd", "count"]]
    spread["share_diverged"] = (cube["status"] == Status.DIVERGED).mean("trial")
    return spread.to_dataframe().reset_index().assign(panel=panel)


def _groups(table: pd.DataFrame, hue: str | None) -> list[series.Group]:
    if hue is None:
        return [(table, Look(style.first_colour()))]
    parts = [part for _, part in table.groupby(hue)]
    colour_map = "plasma" if hue == "eta" else "viridis"  # a figure may have a legend of each
    colours = style.palette(len(parts), ordered=True, colour_map=colour_map)
    return list(zip(parts, map(Look, colours), strict=True))


def _legend(table: pd.DataFrame, hue: str) -> dict[str, Look]:
    return {f"{_SYMBOLS[hue]} = {as_typed(part[hue].iloc[0])}": look for part, look in _groups(table, hue)}


def _curves(table: pd.DataFrame, x: Any, hue: str | None, line_width: float | None = None) -> list[Layer]:
    """Mean ± 1 s.d., with divergence marked."""
    placed = series.mean_and_sd(table, x).assign(trials_diverged=table.get("share_diverged", 0))
    layers: list[Layer] = []
    for order, (own, look) in enumerate(_groups(placed, hue)):
        layers += series.curve(own, replace(look, line_width=line_width))
        lost = own[own["mean"].isna()]
        layers.append(
            Flags(lost["_place"], None, replace(look, marker="x", marker_size=5), lift=-5 - 6 * order)
        )
    return layers


def _fitted(x: Any, y: Any) -> np.ndarray:
    """The least-squares line at each x that has a y."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    is_known = ~np.isnan(y)
    if is_known.sum() < 2:
        return np.full_like(x, np.nan)
    intercept, slope, _ = fits.line(x[is_known], y[is_known, None])
    return np.where(is_known, intercept + slope * x, np.nan)


def _fit_line(x: Any, y: Any, look: Look) -> Series:
    is_known = ~np.isnan(np.asarray(y))
    return series.fit_line(np.asarray(x)[is_known], np.asarray(y)[is_known], look)


def _landscape(study: PaperCubes) -> Chart:
    errors = study.landscape / study.landscape.mean(axis=2).max(axis=1)[:, None, None]
    x = Axis(r"Distance $\|W - W^*\|_F \,/\, \|W^*\|_F$", margin=0.05)
    panels, tables = [], []
    for power, name in ((1, "Generalization error"), (0.5, "Its square root")):
        table = pd.DataFrame(
            {
                "panel": name,
                "depth": np.repeat(DEPTHS, len(DISTANCES)),
                "distance": np.tile(DISTANCES, len(DEPTHS)),
                "mean": (errors**power).mean(axis=2).ravel(),
                "sd": (errors**power).std(axis=2).ravel(),
            }
        )
        layers = _curves(table, table["distance"], "depth")
        for own, look in _groups(table, "depth"):
            intercept, slope, _ = fits.line(DISTANCES[NEAR], own["mean"].to_numpy()[NEAR, None])
            layers.append(_fit_line(DISTANCES, intercept + slope * DISTANCES, look))
        panels.append(Panel(layers, x, Axis(f"{name}, normalized", limits=(0, 1.3))))
        tables.append(table)
    note = (
        f"Mean ± 1 s.d. of {errors.shape[-1]} teachers and directions, divided by each depth's largest mean. "
        "Dash-dotted lines are fitted up to distance 0.1."
    )
    title = "Figure 4: generalization error against distance"
    subject = "Generalization error against the distance to the teacher."
    return _chart("figure_4", title, subject, note, panels, tables, _legend(tables[0], "depth"))


def _scaling(study: PaperCubes, main: xr.Dataset, steps: xr.Dataset, *, metric: str) -> Chart:
    number, words, label = (5, "error", ERROR) if metric == "error" else (6, "convergence rate", RATE)
    table = _table(main, metric, "left")
    treated = table[table["M"] > 0]
    layers = _curves(treated, treated["M"] ** -0.5, "N", line_width=0)
    for own, look in _groups(table, "N"):
        curve = own[own["M"] > 0]
        table.loc[curve.index, "fit"] = fit = _fitted(curve["M"] ** -0.5, curve["mean"])
        layers.append(_fit_line(curve["M"] ** -0.5, fit, look))
        for control in own.loc[own["M"] == 0, "mean"].dropna():
            layers.append(Reference(control, Look(look.colour, ":", line_width=1.2)))
    x = scales.root_axis(treated["M"])
    y = Axis(label)
    panels = [Panel(layers, x, y, study.step("scaling"))]
    tables = [table]

    if 0 in steps["M"]:
        gain = sweeps.paired_gain(steps.assign({metric: sweeps.dependable(steps, metric)}), metric)
        gains = gain.to_dataframe().reset_index().assign(panel="right")
        layers = [Reference(0, style.ZERO_LINE)]
        for own, look in _groups(series.estimates(gains, gains["M"] ** -0.5, "gain"), "eta"):
            layers += series.curve(own, look)
        x = scales.root_axis(gains["M"])
        y = Axis("Gain over $M$ = 0")
        title = f"Control: other step sizes, N = {steps['N'].item()}"
        panels.append(Panel(layers, x, y, title, legend=_legend(gains, "eta")))
        tables.append(gains)

    note = (
        f"Left: mean ± 1 s.d. of {main.sizes['trial']} trials, dash-dotted fits in 1/√M, "
        "and dotted lines for M = 0. "
        f"Right: paired gain over M = 0 with its 95% interval, in {steps.sizes['trial']} trials; below 0, "
        "unlabeled data does harm. Cells in which over a tenth of the trials diverged are left out."
    )
    title = f"Figure {number}: {words} against unlabeled samples"
    return _chart(
        f"figure_{number}", title, f"The {words} against M.", note, panels, tables, _legend(table, "N")
    )


def _spread(study: PaperCubes, main: xr.Dataset, steps: xr.Dataset) -> Chart:
    left, right = _table(main, "rate", "left"), _table(steps, "rate", "right")
    panels = [
        Panel(
            _curves(left, left["delta_tilde"], None),
            _whole_axis(r"$\tilde{\delta}$", left["delta_tilde"]),
            Axis(RATE),
            study.step("spread"),
        ),
        Panel(
            _curves(right, right["delta_tilde"], "eta"),
            _whole_axis(r"$\tilde{\delta}$", right["delta_tilde"]),
            Axis(margin=0.2),  # room for the marks of divergence
            "Control: other step sizes",
        ),
    ]
    note = f"Mean ± 1 s.d. of {main.sizes['trial']} trials (left) and {steps.sizes['trial']} (right). "
    note += _DIVERGED
    title = "Figure 7: convergence rate against the spread of unlabeled inputs"
    return _chart(
        "figure_7",
        title,
        "The convergence rate against δ̃.",
        note,
        panels,
        [left, right],
        _legend(right, "eta"),
    )


def _whole_axis(label: str, places: pd.Series) -> Axis:
    """A linear axis that also spans the cells without a value."""
    margin = 0.05 * (places.max() - places.min())
    return Axis(label, limits=(places.min() - margin, places.max() + margin))


def _weight(study: PaperCubes, main: xr.Dataset, steps: xr.Dataset) -> Chart:
    shown = {
        study.step("weight"): main,
        f"Control: M = {steps['M'][0].item()}, η = {steps['eta'][-1].item():g}": steps.isel(eta=-1, M=0),
        f"Control: η = {steps['eta'][0].item():g}": steps.isel(eta=0, M=-1),
    }
    y = Axis(ERROR, limits=(0, 0.75))
    panels = []
    tables = []
    for title, cube in shown.items():
        table = _table(cube, "error", title)
        table["lam_hat"] = cube["lam_hat"].transpose(*cube["status"].dims[:-1]).to_numpy().ravel()
        layers = _curves(table, table["lam_hat"], "N")
        for own, look in _groups(table, "N"):
            known = own.dropna(subset="mean")
            if len(known):
                falling = known.iloc[: int(known["mean"].argmin()) + 1]
                layers.append(
                    _fit_line(falling["lam_hat"], _fitted(falling["lam_hat"], falling["mean"]), look)
                )
                layers += series.ringed(falling["lam_hat"].iloc[-1], falling["mean"].iloc[-1], look)
        panels.append(Panel(layers, _whole_axis(r"$\hat{\lambda}$", table["lam_hat"]), y, title))
        tables.append(table)
    note = (
        f"Mean ± 1 s.d. of {main.sizes['trial']} trials (left) and {steps.sizes['trial']} (controls). "
        f"Dash-dotted lines are fitted up to the best λ, which is ringed. {_DIVERGED}"
    )
    title = "Figure 8: error against the weight of the labeled term"
    return _chart("figure_8", title, "The error against λ̂.", note, panels, tables, _legend(tables[-1], "N"))


def _phase(study: PaperCubes, main: xr.Dataset, supervised: xr.Dataset) -> Chart:
    shown = {
        f"M = 0, λ = 1, η = {supervised['eta'][-1].item():g}": supervised.isel(eta=-1),
        f"M = {main['M'][-1].item()}, {study.step('phase')}": main.isel(M=[-1]),
        f"Control: M = {main['M'][0].item()}, same λ and η": main.isel(M=[0]),
        f"Control: M = 0, λ = 1, η = {supervised['eta'][-2].item():g}": supervised.isel(eta=-2),
    }
    y_axes: dict[tuple[int, ...], Axis] = {}  # panels with the same N share one
    panels, tables = [], []
    for title, cube in shown.items():
        share = successes(cube).mean("trial").squeeze().transpose("N", "d")
        edge = phase_boundary(cube).squeeze()
        N, d = share["N"].to_numpy(), share["d"].to_numpy()
        columns = np.arange(len(d)) + 0.5
        look = Look(style.ALERT, "none", marker_size=3.5)
        in_rows = partial(np.interp, xp=N, fp=np.arange(len(N)) + 0.5)
        low, high = in_rows(edge["boundary_ci_low"]), in_rows(edge["boundary_ci_high"])
        layers: list[Layer] = [
            HeatMap(share.to_numpy()),
            Series(columns, in_rows(edge["boundary"]), look, low, high),
            _fit_line(columns, in_rows(_fitted(d, edge["boundary"])), look),
        ]
        y = y_axes.setdefault(tuple(N), scales.square_axis("Labeled samples $N$", list(N), most_ticks=8))
        panels.append(Panel(layers, scales.square_axis("Input size $d$", list(d), most_ticks=6), y, title))
        points = xr.Dataset({"share_succeeded": share, "boundary": edge["boundary"]})
        tables.append(points.to_dataframe().reset_index().assign(panel=title))
    note = (
        f"Share of {main.sizes['trial']} trials that reach error 0.01; a diverged trial fails. "
        "Points are the N at which half succeed, with 95% intervals and a fitted line."
    )
    title = "Figure 9: labels needed to recover the teacher"
    chart = _chart("figure_9", title, "The phase transition in d and N.", note, panels, tables)
    return replace(chart, colour_bar=ColourBar("Share that succeed", (0, 1), "gray"))


def _tensor(study: PaperCubes, error: xr.Dataset, success: xr.Dataset) -> Chart:
    errors = _table(error, "initial_error", "left")
    shares = statistics(successes(success.isel(eta=-1)))[["mean", "sd", "count"]].to_dataframe().reset_index()
    standard_errors = shares.assign(sd=shares["sd"] / np.sqrt(shares["count"]))
    panels = [
        Panel(
            _curves(errors, errors["N"], "init_rounds"),
            Axis("Labeled samples $N$"),
            Axis("Relative error of the start"),
            legend=_legend(errors, "init_rounds"),
        ),
        Panel(
            _curves(standard_errors, shares["N"], "init"),
            Axis("Labeled samples $N$"),
            Axis("Share that recover $W^*$"),
            f"η = {success['eta'][-1].item():g}",
            legend=_legend(shares, "init"),
        ),
    ]
    note = (
        f"Left: mean ± 1 s.d. of {error.sizes['trial']} trials, without and with rounds of refinement. "
        f"Right: share of {success.sizes['trial']} trials that reach error 0.01, ± 1 standard error."
    )
    subject = "The error of tensor initialization, and how often training succeeds from it."
    return _chart(
        "tensor", "Tensor initialization", subject, note, panels, [errors, shares.assign(panel="right")]
    )
