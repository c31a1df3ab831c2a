"""The risk against each bound by iteration, convergence against the pool's size, and ε(r)."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import xarray as xr

from selftrain.plots import facets, labels, series, style, views
from selftrain.plots.spec import Axis, Chart, ChartBuilder, Layer, Look, Panel, Reference, Series
from selftrain.stats import cubes
from selftrain.stats.summary import statistics
from selftrain.tasks.classification.report.bounds import tables

_VACUOUS = Look(style.MUTED, ":", line_width=1)


def figures(cube: xr.Dataset, summary: xr.Dataset, assumed: pd.DataFrame) -> dict[str, ChartBuilder]:
    """Those that the cube's axes allow, by name."""
    drawings: dict[str, ChartBuilder] = {}
    if cube.sizes["iteration"] > 2 and cube["risk"].notnull().any():
        drawings["bounds"] = partial(by_iteration, cube, summary)
        if cube.sizes["M"] > 1:
            drawings["convergence"] = partial(convergence, cube, summary)
    if cube.sizes.get("noise_ratio", 1) > 1 and len(assumed):
        drawings["assumption"] = partial(assumption, cube, summary)
    return drawings


def _curves(cube: xr.Dataset, view: views.View, name: str) -> pd.DataFrame:
    spread = statistics(cubes.measured(view.select(cube), name))[["mean", "sd", "count"]]
    return spread.to_dataframe().reset_index().assign(variable=name)


def _over_iterations(curve: pd.DataFrame, look: Look) -> list[Layer]:
    return series.curve(series.mean_and_sd(curve.fillna({"sd": 0}), curve["iteration"]), look)


def _iteration_axis(table: pd.DataFrame) -> Axis:
    return Axis("Iteration", limits=(-0.3, table["iteration"].max() + 0.3), numbers="whole")


def _chart(
    name: str,
    cube: xr.Dataset,
    view: views.View,
    table: pd.DataFrame,
    sentences: tuple[str, str],
    panels: Sequence[Panel],
    legend: dict[str, Look],
) -> Chart:
    """`sentences` are the subject and the note."""
    grid = facets.Grid.of(cube, view)
    notes = [sentences[1], *view.omissions(cube)]
    frame = facets.cube_frame(cube, grid.size(beside=facets.legend_width(legend)), notes)
    caption = facets.caption(cube, [sentences[0], *notes])
    return Chart(name, caption, table, frame, panels, len(grid.columns), legend=legend)


def by_iteration(cube: xr.Dataset, summary: xr.Dataset) -> Chart:
    view = views.panel_view(cube, summary)
    bounds = tables.names(cube)
    table = pd.concat([_curves(cube, view, name) for name in ("risk", *bounds)], ignore_index=True)
    looks = {"risk": Look(style.INK, marker_size=3, line_width=2)}
    for name, colour in zip(bounds, style.palette(len(bounds), ordered=False), strict=True):
        looks[name] = Look(colour, "-" if cube[name].bound == "proved" else "--", marker_size=3)

    x = _iteration_axis(table)
    y = Axis("Risk and its bounds", limits=(0, 1.1 * max(table["mean"].max(), 0.01)))
    panels = []
    for title, own in facets.Grid.of(cube, view).panels(table):
        layers: list[Layer] = [Reference(float(tables.guessing_error(cube).max()), _VACUOUS)]
        for name, look in looks.items():
            layers += _over_iterations(own[own["variable"] == name], look)
        has_run = own.query("iteration > 0")["mean"].notna().any()
        panels.append(Panel(layers, x, y, title, "" if has_run else "No iteration ran"))
    note = (
        "Mean ± 1 s.d. over the trials that reach each iteration. Solid bounds are proved, and "
        "dashed ones only claimed; a bound below the risk is violated. "
        "Above the dotted line, if it is in view, a bound is vacuous."
    )
    legend = {cube[name].long_name: look for name, look in looks.items()}
    return _chart("bounds", cube, view, table, ("The risk against each bound.", note), panels, legend)


def convergence(cube: xr.Dataset, summary: xr.Dataset) -> Chart:
    view = views.panel_view(cube, summary, hue="M")
    table = _curves(cube, view, "risk")
    looks = facets.hue_looks(cube, view)
    x = _iteration_axis(table)
    y = Axis("Risk")
    panels = []
    for title, own in facets.Grid.of(cube, view).panels(table):
        layers = [layer for M, look in looks.items() for layer in _over_iterations(own[own["M"] == M], look)]
        panels.append(Panel(layers, x, y, title))
    sentences = "The risk for each size of pool.", "Mean ± 1 s.d. over the trials that reach each iteration."
    legend = facets.legend_of(facets.Facet.of(cube, view, "hue"), looks)
    return _chart("convergence", cube, view, table, sentences, panels, legend)


def assumption(cube: xr.Dataset, summary: xr.Dataset) -> Chart:
    once = {"noise_ratio": [0]}
    view = views.panel_view(cube.isel(once), summary.isel(once))
    table = tables.assumption(view.select(cube))
    epsilon, bound = map(Look, style.palette(2, ordered=False))
    x = Axis(labels.quantity(cube, "noise_ratio"), margin=0.05)
    y = Axis("ε, and the bound E* that it gives", "log")
    panels = []
    for title, own in facets.Grid.of(cube, view).panels(table):
        layers: list[Layer] = []
        if len(own):
            best = own.loc[own["best_error"].idxmin()]
            layers = [
                Series(own["noise_ratio"], own["epsilon"], epsilon, own["epsilon_mean"], own["epsilon"]),
                Series(own["noise_ratio"], own["best_error"], bound),
                *series.ringed(best["noise_ratio"], best["best_error"], bound),
                Reference(own["guessing_error"].max(), _VACUOUS),
            ]
        panels.append(Panel(layers, x, y, title))
    note = (
        "ε is the largest over the trials, with a band down to their mean. The least E* is ringed; above the "
        "dotted line it is vacuous."
    )
    sentences = "Assumption 2 at each noise ratio.", note
    return _chart("assumption", cube, view, table, sentences, panels, {"ε(r)": epsilon, "E*": bound})
