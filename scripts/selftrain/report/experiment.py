"""Everything that is said and drawn about one cube."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import xarray as xr

from selftrain.report import cubes, general, views
from selftrain.report.accounts import Account
from selftrain.report.clashes import set_apart, without_clashes
from selftrain.report.curves import curves
from selftrain.report.distributions import distributions
from selftrain.report.heat_maps import heat_map
from selftrain.report.histories import history
from selftrain.report.previews import Previews
from selftrain.report.saving import Drawing, Plot, save_all
from selftrain.report.style import styled
from selftrain.report.summary import as_table, summarize
from selftrain.report.tables import write_csv
from selftrain.report.typefaces import provide_for

MOST_METRICS = 6
SMALL = 20e6  # bytes; a larger cube is read a variable at a time, whenever one is needed
_ANALYSES = ("gain", "tuned_gain", "scaling", "best_lam")  # figures, whose names a result may also have


def describe(
    cube: xr.Dataset,
    folder: Path,
    account: Callable[[xr.Dataset, xr.Dataset], Account] = general.account,
    workers: int = 1,
    previews: Previews | None = None,
) -> list[str]:
    """Write the tables and figures/ into the existing `folder`, and return the findings."""
    opened, cube = cube, without_clashes(cubes.given(cube))
    cube = cube.compute() if cube.nbytes < SMALL else cube
    summary = summarize(cube)
    write_csv(as_table(summary), folder / "summary.csv")
    with styled():
        words = [cube.attrs.get("title", ""), *cube.variables]
        words += [text for axis in cube.indexes.values() if axis.dtype.kind == "O" for text in axis]
        lacking = provide_for("".join(map(str, words)))
        said = account(cube, summary)
        drawings = [*said.leading, *plots(cube, summary), *said.further]
        opened.close()  # each process that needs the file then opens it for itself
        save_all(drawings, folder / "figures", workers, previews)
    for name, table in said.tables.items():
        write_csv(table, folder / f"{name}.csv")
    for name, record in said.records.items():
        strict = json.loads(json.dumps(record), parse_constant=lambda _: None)  # JSON has no NaN
        (folder / f"{name}.json").write_text(json.dumps(strict, indent=2) + "\n")
    return said.findings + lacking


def plots(cube: xr.Dataset, summary: xr.Dataset) -> Iterator[Drawing]:
    """The figures that suit the swept axes, most important first."""
    metrics = cubes.metrics(cube)[:MOST_METRICS]
    # The headline metric is drawn even without values, because its figure says why there are none.
    metrics[1:] = [metric for metric in metrics[1:] if summary[f"{metric}_count"].any()]
    swept = cubes.swept_axes(cube)
    ours = {f"{metrics[0]}_heat_map", *(_ANALYSES if {"M", "lam"} & set(cube.dims) else ())}

    def curves_of(metric: str) -> Plot:
        name = set_apart(metric, {*ours, *metrics}) if metric in ours else metric
        return replace(curves(cube, summary, views.curve_view(cube, summary), metric), name=name)

    if swept:
        yield partial(curves_of, metrics[0])
    else:
        yield partial(distributions, cube, summary, metrics)
    if squares := views.heat_map_view(cube, summary):
        yield partial(heat_map, cube, summary, squares, metrics[0])
    if summary[f"{metrics[0]}_count"].any():
        for name in cubes.histories(cube):
            yield partial(history, cube, summary, views.history_view(cube, summary), name)
    if swept:
        for metric in metrics[1:]:
            yield partial(curves_of, metric)
