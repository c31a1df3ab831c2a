"""Everything that is said and drawn about one cube."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import xarray as xr

from selftrain.report import cubes, views
from selftrain.report.analysis.automatic import analyses
from selftrain.report.curves import curves
from selftrain.report.distributions import distributions
from selftrain.report.findings import caveats, findings
from selftrain.report.heat_maps import heat_map
from selftrain.report.histories import history
from selftrain.report.previews import Previews
from selftrain.report.saving import Drawing, save_all
from selftrain.report.style import styled
from selftrain.report.summary import as_table, summarize
from selftrain.report.tables import write_csv
from selftrain.tasks.classification.report.answer.classes import class_warnings
from selftrain.tasks.classification.report.answer.context import context
from selftrain.tasks.classification.report.answer.extrapolation import outlook
from selftrain.tasks.classification.report.answer.figures import answer_plots
from selftrain.tasks.classification.report.answer.verdict import answer, is_answerable
from selftrain.tasks.classification.report.bounds import tables as bound_tables
from selftrain.tasks.classification.report.bounds.figures import figures as bound_figures
from selftrain.tasks.classification.report.bounds.findings import findings as bound_findings

MOST_METRICS = 6


def describe(cube: xr.Dataset, folder: Path, workers: int = 1, previews: Previews | None = None) -> list[str]:
    """Write the tables and figures/ into the existing `folder`, and return the findings."""
    summary = summarize(cube)
    write_csv(as_table(summary), folder / "summary.csv")
    with styled():
        leading: Iterable[Drawing] = ()
        if "risk" in cube and not _asks_about_gain(cube):
            said = caveats(cube, summary)
        elif is_answerable(cube):
            said, leading = _answered(cube, summary, folder)
        else:
            said = findings(cube, summary)
        if "risk" in cube:
            about_bounds, drawn = _bounded(cube.compute(), summary, folder)
            said, leading = said + about_bounds, chain(drawn, leading)
        analysed = analyses(cube, summary)
        further = filter(None, (analysis.plot for analysis in analysed))
        drawings = list(chain(leading, plots(cube, summary), further))
        cube.close()  # each process that needs the file then opens it for itself
        save_all(drawings, folder / "figures", workers, previews)
    for analysis in analysed:
        write_csv(analysis.table, folder / f"{analysis.name}.csv")
    return said + [analysis.finding for analysis in analysed if analysis.finding]


def _asks_about_gain(cube: xr.Dataset) -> bool:
    """A certificate alone uses no unlabeled data, and a given teacher uses no labels."""
    settings = cubes.settings(cube)
    return bool(cube["M"].any()) and settings["algorithm"] != "certify" and settings["teacher_error"] is None


def _answered(cube: xr.Dataset, summary: xr.Dataset, folder: Path) -> tuple[list[str], Iterator[Drawing]]:
    """The findings and figures that open a classifier's report. Writes its extrapolation, if it has one."""
    found = answer(cube)
    ahead = outlook(cube, found)
    if ahead.table is not None:
        write_csv(ahead.table, folder / "extrapolation.csv")
    said = [found.sentence, *class_warnings(cube, found), *context(cube, found), ahead.sentence]
    return said + caveats(cube, summary), answer_plots(cube, summary, found, ahead)


def _bounded(cube: xr.Dataset, summary: xr.Dataset, folder: Path) -> tuple[list[str], Iterator[Drawing]]:
    """The findings and figures of the pseudo-label algorithms' bounds. Writes their tables."""
    compared, assumed = bound_tables.comparison(cube), bound_tables.assumption(cube)
    for name, table in (("bounds", compared), ("assumption", assumed)):
        if len(table):
            write_csv(table, folder / f"{name}.csv")
    return bound_findings(cube, compared, assumed), iter(bound_figures(cube, summary, assumed).values())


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
