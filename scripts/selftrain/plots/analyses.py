"""Figures of the analyses, laid out like the sweep's own."""

from dataclasses import replace

import numpy as np
import xarray as xr

from selftrain.plots import facets, labels, scales, series, views
from selftrain.plots.curves import sweep_chart
from selftrain.plots.spec import Axis, Chart, Layer, Panel
from selftrain.stats import cubes
from selftrain.stats.summary import points, ruled


def estimate_chart(
    name: str,
    cube: xr.Dataset,
    summary: xr.Dataset,
    result: xr.Dataset,
    *,
    column: str,
    label: str,
    note: str,
    reference: float | None = None,
) -> Chart:
    """A `column` of an analysis, with its interval. `result` has some of the cube's axes, or its M > 0."""
    part = {axis: [0] for axis in cubes.axes(cube) if axis not in result.dims}
    if result.sizes.get("M", np.inf) < cube.sizes.get("M", 0):
        part["M"] = cubes.arms(cube)[1]
    cube, summary = cube.isel(part), summary.isel(part)
    view = views.curve_view(cube, summary)
    scale = cubes.scale_of(cube, view.roles["x"])
    if scale not in result.variables:  # its rule depends on an axis that the result lacks
        cube = cube.drop_vars(scale)

    table = view.select(result).to_dataframe().reset_index()
    lost = table.get("lost", 0)
    drawn = series.estimates(table, 0, column)
    drawn = drawn.assign(trials_diverged=lost, trials_computed=lost + table.get("pairs", 1))
    chart = sweep_chart(name, cube, view, drawn, labels.wrapped(label, 2.0), [note], reference)
    return replace(chart, caption=facets.caption(cube, [chart.caption]), points=table)


def arms_chart(name: str, cube: xr.Dataset, summary: xr.Dataset, gain: xr.Dataset) -> Chart:
    """Both arms of a `tuned_gain`. Its interval is set on the control, so a gain is clear where they part."""
    metric = gain.attrs["metric"]
    once = {axis: [0] for axis in cubes.axes(cube) if axis not in gain.dims}
    cube, summary = cube.isel(once), summary.isel(once)
    sign = cubes.direction(cube, metric)
    ends = gain["control_mean"] - sign * gain["ci_low"], gain["control_mean"] - sign * gain["ci_high"]
    arms = gain.assign(centre=gain["self_trained_mean"], band_low=np.fmin(*ends), band_high=np.fmax(*ends))
    arms = arms.reindex(M=cube["M"]).assign(summary.squeeze(list(once), drop=True)[ruled(summary)].data_vars)
    is_control = arms["M"] == arms["M"][cubes.arms(cube)[0]].item()
    arms["centre"] = arms["centre"].where(~is_control, gain["control_mean"].mean("M"))
    if not (arms["centre"] < 0).any():
        arms["band_low"] = arms["band_low"].clip(min=0)

    view = views.arms_view(cube, summary)
    table = view.select(arms).to_dataframe().reset_index()
    drawn = table.assign(trials_diverged=0, trials_computed=1)
    words = cubes.words(cube, metric)
    note = (
        f"The mean {words} of {int(gain['pairs'].max()):,} trials, with and without unlabeled data, each "
        f"tuned. {'Lower' if sign > 0 else 'Higher'} is better. The shading is the 95% interval of the "
        "difference."
    )
    label = labels.in_words(cube, metric, 2.0)
    chart = sweep_chart(name, cube, view, drawn, label, [note], as_percent=cubes.is_share(cube, metric))
    measured = table.dropna(subset="gain").drop(columns=["centre", "band_low", "band_high"])
    return replace(chart, caption=facets.caption(cube, [chart.caption]), points=measured)


def scaling_chart(
    name: str, cube: xr.Dataset, summary: xr.Dataset, metric: str, fit: xr.Dataset, *remarks: str
) -> Chart:
    """A metric against 1/√M, with the line of its `scaling_fit`."""
    view = views.history_view(cube.isel(M=[0]), summary.isel(M=[0]))
    table = points(view.select(summary).isel(M=cubes.arms(cube)[1]), metric)
    notes = [
        f"Mean {cubes.words(cube, metric)} ± 1 s.d., with the least-squares line in 1/√M.",
        *remarks,
        *view.omissions(cube),
    ]
    lines = fit[["intercept", "slope"]].expand_dims(M=cube["M"].to_numpy()).to_dataframe().reset_index()
    table = table.merge(lines, on=cubes.axes(cube))
    if table["trials_diverged"].any():
        notes.append("Open marks and gaps leave out trials that diverged.")

    M = cubes.scale_of(cube, "M")
    drawn = table[table[M] > 0].sort_values(M)
    is_signed = bool((summary[f"{metric}_min"] < 0).any())
    drawn = series.mean_and_sd(
        drawn, drawn[M] ** -0.5, cube[metric].attrs.get("valid_max"), is_signed=is_signed
    )
    x = scales.root_axis(drawn[M])
    y = Axis(labels.in_words(cube, metric, 2.0))
    grid = facets.Grid.of(cube, view)
    hue = facets.Facet.of(cube, view, "hue")
    looks = facets.hue_looks(cube, view)
    panels = []
    for title, own in grid.panels(drawn):
        layers: list[Layer] = []
        for level, look in looks.items():
            curve = hue.rows(own, level)
            layers += series.curve(curve, replace(look, line_width=0))
            fitted = curve["intercept"] + curve["slope"] * curve["_place"]
            layers.append(series.fit_line(curve["_place"], fitted, look))
        panels.append(Panel(layers, x, y, title))

    legend = facets.legend_of(hue, looks)
    return Chart(
        name=name,
        caption=facets.caption(cube, notes),
        points=table.rename(columns={"trials_diverged": "lost"}),
        frame=facets.cube_frame(cube, grid.size(beside=facets.legend_width(legend)), notes),
        panels=panels,
        columns=len(grid.columns),
        legend=legend,
    )
