"""Everything that is said and drawn about one cube."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import xarray as xr

from selftrain.report import cubes, general, views
from selftrain.report.accounts import Account
from selftrain.report.curves import curves
from selftrain.report.distributions import distributions
from selftrain.report.heat_maps import heat_map
from selftrain.report.histories import history
from selftrain.report.previews import Previews
from selftrain.report.saving import Drawing, save_all
from selftrain.report.style import styled
from selftrain.report.summary import STATISTICS, as_table, summarize
from selftrain.report.tables import write_csv
from selftrain.report.typefaces import provide_for

MOST_METRICS = 6
SMALL = 20e6  # bytes; a larger cube is read a variable at a time, whenever one is needed
# Columns and figures of the report's own, which a user's setting or result may also be called.
_COLUMNS = re.compile(
    r"mean|sd|median|min|max|count|q[27]5|centre|trials(_computed|_diverged|_blown_up)?|"
    r"gain|ci_(low|high)|pairs|lost|same_step|value"
    r"|intercept|slope|r_squared|exponent|best_lam|band_(low|high)|index|at_edge|(share|control|self_trained)_\w+"
)
_FIGURES = ("gain", "tuned_gain", "scaling", "best_lam")


def describe(
    cube: xr.Dataset,
    folder: Path,
    account: Callable[[xr.Dataset, xr.Dataset], Account] = general.account,
    workers: int = 1,
    previews: Previews | None = None,
) -> list[str]:
    """Write the tables and figures/ into the existing `folder`, and return the findings."""
    opened, cube = cube, _without_clashes(cubes.given(cube))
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


def _without_clashes(cube: xr.Dataset) -> xr.Dataset:
    """An axis named like one of the report's columns, or a metric like one of its figures, gets a final _."""
    statistics = {f"{name}_{kind}" for name in cubes.trial_variables(cube) for kind in STATISTICS}
    taken = [axis for axis in cubes.axes(cube) if _COLUMNS.fullmatch(axis) or axis in statistics]
    taken += [name for name in cubes.metrics(cube) if name in _FIGURES and {"M", "lam"} & set(cube.dims)]
    metrics = " ".join(f"{name}_" if name in taken else name for name in cubes.metrics(cube))
    return cube.rename({name: f"{name}_" for name in taken}).assign_attrs(metrics=metrics) if taken else cube


def plots(cube: xr.Dataset, summary: xr.Dataset) -> Iterator[Drawing]:
    """The figures that suit the swept axes, most important first."""
    metrics = cubes.metrics(cube)[:MOST_METRICS]
    # The headline metric is drawn even without values, because its figure says why there are none.
    metrics[1:] = [metric for metric in metrics[1:] if summary[f"{metric}_count"].any()]
    swept = cubes.swept_axes(cube)
    if swept:
        view = views.curve_view(cube, summary)
        yield partial(curves, cube, summary, view, metrics[0])
    else:
        yield partial(distributions, cube, summary, metrics)
    if squares := views.heat_map_view(cube, summary):
        yield partial(heat_map, cube, summary, squares, metrics[0])
    if summary[f"{metrics[0]}_count"].any():
        for name in cubes.histories(cube):
            yield partial(history, cube, summary, views.history_view(cube, summary), name)
    if swept:
        for metric in metrics[1:]:
            yield partial(curves, cube, summary, view, metric)
