"""The figures that suit a cube's axes, and that every experiment gets unasked."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import xarray as xr

from selftrain.plots import views
from selftrain.plots.curves import history_chart, metric_chart
from selftrain.plots.distributions import distribution_chart
from selftrain.plots.heat_maps import heat_map_chart
from selftrain.plots.spec import Chart, ChartBuilder
from selftrain.stats import cubes
from selftrain.stats.axis_names import set_apart

MOST_METRICS = 6
_ANALYSES = ("gain", "tuned_gain", "scaling", "best_lam")  # figures, whose names a result may also have


def automatic_charts(
    cube: xr.Dataset, summary: xr.Dataset, *, curves: bool = True, every_metric: bool = True
) -> Iterator[ChartBuilder]:
    """The most important comes first. Without `curves`, the headline metric is taken to be drawn already."""
    # The headline metric is drawn even without values, because its figure says why there are none.
    headline, *others = cubes.metrics(cube)[:MOST_METRICS]
    others = [metric for metric in others if summary[f"{metric}_count"].any()]
    is_sweep = bool(cubes.swept_axes(cube))
    taken = {f"{headline}_heat_map"}
    if {"M", "lam"} & set(cube.dims):
        taken.update(_ANALYSES)

    def curves_of(metric: str) -> Chart:
        name = set_apart(metric, {*taken, headline, *others}) if metric in taken else metric
        return replace(metric_chart(cube, summary, views.curve_view(cube, summary), metric), name=name)

    if curves and is_sweep:
        yield partial(curves_of, headline)
        if squares := views.heat_map_view(cube, summary):
            yield partial(heat_map_chart, cube, summary, squares, headline)
    elif curves:
        yield partial(distribution_chart, cube, summary, [headline, *others])
    if summary[f"{headline}_count"].any():
        for name in cubes.histories(cube):
            yield partial(history_chart, cube, summary, views.history_view(cube, summary), name)
    if is_sweep and every_metric:
        for metric in others:
            yield partial(curves_of, metric)
