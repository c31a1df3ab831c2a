"""Figures 4–9 of the paper, each beside its control, and tensor initialization."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from selftrain.core.status import Status
from selftrain.report import cubes, style
from selftrain.report.analysis import fits, sweeps
from selftrain.report.drawing import band, finished, framed, root_axis
from selftrain.report.panels import add_colour_bar
from selftrain.report.saving import Drawing, Plot
from selftrain.report.summary import statistics
from selftrain.tasks.teacher_student.report.boundary import phase_boundary, successes
from selftrain.tasks.teacher_student.report.study import DEPTHS, DISTANCES, NEAR, Study

ERROR = r"Relative error $\|W - W^*\|_F \,/\, \|W^*\|_F$"
RATE = "Convergence rate (lower is faster)"
_SYMBOLS = {"N": "N", "eta": "η", "init_rounds": "rounds", "init": "init"}
_DIVERGED = "Open marks leave out diverged trials; × marks a cell in which over a tenth diverged."


def figures(study: Study) -> Iterator[Drawing]:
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
        found: list[Any] = [study[role] for role in needs]
        if all(
            cube is not None
            and not cubes.is_partial(cube)
            and set(cubes.swept_axes(cube)) == set(axes.split())
            for cube, axes in zip(found, needs.values(), strict=True)
        ):
            yield partial(draw, study, *found)


def _table(cube: xr.Dataset, metric: str, panel: str) -> pd.DataFrame:
    found = statistics(sweeps.dependable(cube, metric))[["mean", "sd", "count"]]
    found["share_diverged"] = (cube["status"] == Status.DIVERGED).mean("trial")
    return found.to_dataframe().reset_index().assign(panel=panel)


def _series(table: pd.DataFrame, hue: str | None) -> Iterator[tuple[pd.DataFrame, style.Colour, str]]:
    if hue is None:
        yield table, style.palette(1, ordered=False)[0], ""
        return
    groups = table.groupby(hue)
    for (level, series), colour in zip(groups, style.palette(len(groups), ordered=True), strict=True):
        yield series, colour, f"{_SYMBOLS[hue]} = {cubes.level(level)}"


def _curves(axes: Axes, table: pd.DataFrame, x: str, hue: str | None, **line: Any) -> None:
    """Mean ± 1 s.d., with divergence marked."""
    for order, (series, colour, label) in enumerate(_series(table, hue)):
        mean, sd = series["mean"], series["sd"]
        band(axes, series[x], mean, np.maximum(mean - sd, 0), mean + sd, colour, label, **line)
        some, many = series[series["share_diverged"] > 0], series[mean.isna()]
        axes.plot(some[x], some["mean"], "o", color=colour, markerfacecolor="white", markersize=4, zorder=3)
        height = [0.97 - 0.04 * order] * len(many)
        axes.plot(many[x], height, "x", color=colour, transform=axes.get_xaxis_transform())
    if hue:
        axes.legend(fontsize=7, handlelength=1.6)


def _fitted(axes: Axes, x: Any, y: Any, colour: Any) -> np.ndarray:
    x, y = np.asarray(x, float), np.asarray(y, float)
    known = ~np.isnan(y)
    if known.sum() < 2:
        return np.full_like(x, np.nan)
    intercept, slope, _ = fits.line(x[known], y[known, None])
    axes.plot(x[known], intercept + slope * x[known], "-.", color=colour, linewidth=1)
    return np.where(known, intercept + slope * x, np.nan)


def _landscape(study: Study) -> Plot:
    errors = study.landscape / study.landscape.mean(axis=2).max(axis=1)[:, None, None]
    note = (
        f"Mean ± 1 s.d. of {errors.shape[-1]} teachers and directions, divided by each depth's largest mean. "
        "Dash-dotted lines are fitted up to distance 0.1."
    )
    figure, panels = framed("Figure 4: generalization error against distance", note, 2)
    tables = []
    for axes, power, name in zip(panels, (1, 0.5), ("Generalization error", "Its square root"), strict=True):
        for depth, values, colour in zip(DEPTHS, errors**power, style.palette(4, ordered=True), strict=True):
            mean, sd = values.mean(axis=1), values.std(axis=1)
            band(
                axes,
                DISTANCES,
                mean,
                np.maximum(mean - sd, 0),
                mean + sd,
                colour,
                f"depth {depth}",
                markersize=3,
            )
            intercept, slope, _ = fits.line(DISTANCES[NEAR], mean[NEAR, None])
            axes.plot(DISTANCES, intercept + slope * DISTANCES, "-.", color=colour, linewidth=0.8)
            tables.append(
                pd.DataFrame({"panel": name, "depth": depth, "distance": DISTANCES, "mean": mean, "sd": sd})
            )
        axes.set(
            xlabel=r"Distance $\|W - W^*\|_F \,/\, \|W^*\|_F$", ylabel=f"{name}, normalized", ylim=(0, 1.3)
        )
    panels[0].legend()
    return finished(
        "figure_4", figure, f"Generalization error against the distance to the teacher. {note}", tables
    )


def _scaling(study: Study, main: xr.Dataset, steps: xr.Dataset, *, metric: str) -> Plot:
    number, words, label = (5, "error", ERROR) if metric == "error" else (6, "convergence rate", RATE)
    note = (
        f"Left: mean ± 1 s.d. of {main.sizes['trial']} trials, dash-dotted fits in 1/√M, "
        "and dotted lines for M = 0. "
        f"Right: paired gain over M = 0 with its 95% interval, in {steps.sizes['trial']} trials; below 0, "
        "unlabeled data does harm. Cells in which over a tenth of the trials diverged are left out."
    )
    figure, (left, right) = framed(f"Figure {number}: {words} against unlabeled samples", note, 2)
    table = _table(main, metric, "left")
    curve = table[table["M"] > 0].assign(x=lambda rows: rows["M"] ** -0.5)
    _curves(left, curve, "x", "N", linestyle="none")
    for series, colour, _ in _series(table, "N"):
        some = series[series["M"] > 0]
        table.loc[some.index, "fit"] = _fitted(left, some["M"] ** -0.5, some["mean"], colour)
        for control in series.loc[series["M"] == 0, "mean"].dropna():
            left.axhline(control, color=colour, linestyle=":", linewidth=1.2)
    root_axis(left, curve["M"].unique())
    left.set(ylabel=label, title=study.step("scaling"))
    left.legend(fontsize=7, handlelength=1, ncols=4, columnspacing=0.8, loc="lower center")
    left.margins(y=0.14)

    tables = [table]
    if 0 in steps["M"]:
        gain = sweeps.paired_gain(steps.assign({metric: sweeps.dependable(steps, metric)}), metric)
        tables.append(gains := gain.to_dataframe().reset_index().assign(panel="right"))
        right.axhline(0, color=style.MUTED, linewidth=0.8)
        for series, colour, name in _series(gains, "eta"):
            band(
                right, series["M"] ** -0.5, series["gain"], series["ci_low"], series["ci_high"], colour, name
            )
        root_axis(right, gains["M"].unique())
        right.set(ylabel="Gain over $M$ = 0", title=f"Control: other step sizes, N = {steps['N'].item()}")
        right.legend(fontsize=7, handlelength=1.6)
    return finished(f"figure_{number}", figure, f"The {words} against M. {note}", tables)


def _spread(study: Study, main: xr.Dataset, steps: xr.Dataset) -> Plot:
    note = f"Mean ± 1 s.d. of {main.sizes['trial']} trials (left) and {steps.sizes['trial']} (right). "
    note += _DIVERGED
    figure, (left, right) = framed(
        "Figure 7: convergence rate against the spread of unlabeled inputs", note, 2
    )
    tables = [_table(main, "rate", "left"), _table(steps, "rate", "right")]
    _curves(left, tables[0], "delta_tilde", None)
    _curves(right, tables[1], "delta_tilde", "eta")
    left.set(xlabel=r"$\tilde{\delta}$", ylabel=RATE, title=study.step("spread"))
    right.margins(y=0.2)  # room for the marks of divergence
    right.set(xlabel=r"$\tilde{\delta}$", title="Control: other step sizes")
    return finished("figure_7", figure, f"The convergence rate against δ̃. {note}", tables)


def _weight(study: Study, main: xr.Dataset, steps: xr.Dataset) -> Plot:
    note = (
        f"Mean ± 1 s.d. of {main.sizes['trial']} trials (left) and {steps.sizes['trial']} (controls). "
        f"Dash-dotted lines are fitted up to the best λ, which is ringed. {_DIVERGED}"
    )
    figure, panels = framed("Figure 8: error against the weight of the labeled term", note, 3, sharey=True)
    shown = (
        (main, study.step("weight")),
        (steps.isel(eta=-1, M=0), f"Control: M = {steps['M'][0].item()}, η = {steps['eta'][-1].item():g}"),
        (steps.isel(eta=0, M=-1), f"Control: η = {steps['eta'][0].item():g}"),
    )
    tables = []
    for axes, (cube, title) in zip(panels, shown, strict=True):
        table = _table(cube, "error", title)
        table["lam_hat"] = cube["lam_hat"].transpose(*cube["status"].dims[:-1]).to_numpy().ravel()
        tables.append(table)
        _curves(axes, table, "lam_hat", "N")
        for series, colour, _ in _series(table.dropna(subset="mean"), "N"):
            falling = series.iloc[: int(series["mean"].argmin()) + 1]
            _fitted(axes, falling["lam_hat"], falling["mean"], colour)
            axes.plot(
                *falling[["lam_hat", "mean"]].iloc[-1], "o", color=colour, fillstyle="none", markersize=9
            )
        axes.set(xlabel=r"$\hat{\lambda}$", title=title)
    for axes in panels[:2]:
        axes.get_legend().remove()  # type: ignore[union-attr]
    panels[2].legend(fontsize=7, handlelength=1.6, ncols=2, loc="upper center")
    panels[0].set(ylabel=ERROR, ylim=(0, 0.75))
    return finished("figure_8", figure, f"The error against λ̂. {note}", tables)


def _phase(study: Study, main: xr.Dataset, supervised: xr.Dataset) -> Plot:
    note = (
        f"Share of {main.sizes['trial']} trials that reach error 0.01; a diverged trial fails. "
        "Points are the N at which half succeed, with 95% intervals and a fitted line."
    )
    figure, panels = framed("Figure 9: labels needed to recover the teacher", note, 4, sharey=True)
    largest = f"η = {supervised['eta'][-1].item():g}"
    shown = (
        (supervised.isel(eta=-1), f"M = 0, λ = 1, {largest}"),
        (main.isel(M=[-1]), f"M = {main['M'][-1].item()}, {study.step('phase')}"),
        (main.isel(M=[0]), f"Control: M = {main['M'][0].item()}, same λ and η"),
        (supervised.isel(eta=-2), f"Control: M = 0, λ = 1, η = {supervised['eta'][-2].item():g}"),
    )
    tables = []
    for axes, (cube, title) in zip(panels, shown, strict=True):
        share = successes(cube).mean("trial").squeeze().transpose("N", "d")
        mesh = axes.pcolormesh(share["d"], share["N"], share, cmap="gray", vmin=0, vmax=1, rasterized=True)
        edge = phase_boundary(cube).squeeze()
        axes.vlines(edge["d"], edge["boundary_ci_low"], edge["boundary_ci_high"], color=style.ALERT)
        axes.plot(edge["d"], edge["boundary"], "o", color=style.ALERT, markersize=3.5)
        _fitted(axes, edge["d"], edge["boundary"], style.ALERT)
        axes.set(xlabel="Input size $d$", title=title)
        axes.grid(False)
        points = xr.Dataset({"share_succeeded": share, "boundary": edge["boundary"]})
        tables.append(points.to_dataframe().reset_index().assign(panel=title))
    panels[0].set_ylabel("Labeled samples $N$")
    add_colour_bar(figure, mesh, "Share that succeed")
    return finished("figure_9", figure, f"The phase transition in d and N. {note}", tables)


def _tensor(study: Study, error: xr.Dataset, success: xr.Dataset) -> Plot:
    note = (
        f"Left: mean ± 1 s.d. of {error.sizes['trial']} trials, without and with rounds of refinement. "
        f"Right: share of {success.sizes['trial']} trials that reach error 0.01, ± 1 standard error."
    )
    figure, (left, right) = framed("Tensor initialization", note, 2)
    table = _table(error, "initial_error", "left")
    _curves(left, table, "N", "init_rounds")
    left.set(xlabel="Labeled samples $N$", ylabel="Relative error of the start")
    found = statistics(successes(success.isel(eta=-1)))[["mean", "sd", "count"]].to_dataframe().reset_index()
    for series, colour, name in _series(found, "init"):
        mean, error_of_mean = series["mean"], series["sd"] / np.sqrt(series["count"])
        band(right, series["N"], mean, mean - error_of_mean, mean + error_of_mean, colour, name)
    right.set(
        xlabel="Labeled samples $N$",
        ylabel="Share that recover $W^*$",
        title=f"η = {success['eta'][-1].item():g}",
    )
    right.legend()
    caption = f"The error of tensor initialization, and how often training succeeds from it. {note}"
    return finished("tensor", figure, caption, [table, found.assign(panel="right")])
