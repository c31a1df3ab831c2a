"""The findings, tables and figures that open a classifier's report."""

import xarray as xr

from selftrain.core.status import Status
from selftrain.report import accounts, cubes, findings, general, trends
from selftrain.report.accounts import Account
from selftrain.report.analysis import sweeps
from selftrain.report.summary import as_table
from selftrain.tasks.classification.report.answer.advice import advice
from selftrain.tasks.classification.report.answer.classes import class_warnings
from selftrain.tasks.classification.report.answer.context import context
from selftrain.tasks.classification.report.answer.extrapolation import outlook
from selftrain.tasks.classification.report.answer.figures import answer_plots
from selftrain.tasks.classification.report.answer.verdict import answer, is_answerable
from selftrain.tasks.classification.report.bounds import figures as bound_figures
from selftrain.tasks.classification.report.bounds import findings as bound_findings
from selftrain.tasks.classification.report.bounds import tables


def account(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    if not is_answerable(cube):
        return general.account(cube, summary)
    bounded = "risk" in cube
    said = Account() if bounded and not _asks_about_gain(cube) else _answered(cube, summary)
    if not said.records:
        said += Account(records=advice(cube, answer(cube)).records)
    said += Account(caveats(cube, summary))
    if bounded:
        bounds = _bounds(cube.compute(), summary)
        said = Account(leading=bounds.further) + said + Account(bounds.findings, bounds.tables)
    # The answer words and draws these two.
    if positive := int((cube["M"] > 0).sum()):
        said.tables["gain"] = accounts.table_of(sweeps.paired_gain(cube))
    if positive >= 3:
        said.tables["scaling"] = accounts.table_of(sweeps.scaling_fit(cube))
    return said + trends.best_weight(cube, summary)


def _asks_about_gain(cube: xr.Dataset) -> bool:
    """A certificate alone uses no unlabeled data, and a given teacher uses no labels."""
    return bool(cube["M"].any()) and tables.uses_pool(cube) and cubes.settings(cube)["teacher_error"] is None


def _answered(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    best = answer(cube)
    ahead = outlook(cube, best)
    return advice(cube, best) + Account(
        [*class_warnings(cube, best), *context(cube, best), ahead.sentence],
        {} if ahead.table is None else {"extrapolation": ahead.table},
        leading=list(answer_plots(cube, summary, best, ahead)),
    )


def _bounds(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    compared, assumed = tables.comparison(cube), tables.assumption(cube)
    return Account(
        bound_findings.findings(cube, compared, assumed),
        {name: table for name, table in (("bounds", compared), ("assumption", assumed)) if len(table)},
        further=list(bound_figures.figures(cube, summary, assumed).values()),
    )


def caveats(cube: xr.Dataset, summary: xr.Dataset) -> list[str]:
    """How the trials ended, where that bears on the answer."""
    table = as_table(summary)
    computed = table["trials_computed"].sum()
    sentences = [findings.progress(table), findings.divergence(cube, table)]
    # A recipe of one round always ends at its limit, so only those that relabeled are counted.
    if count := int(((cube["status"] == Status.HIT_MAX_ITERATIONS) & (cube["iterations"] > 1)).sum()):
        sentences.append(
            f"{findings.share(count, computed)} used every round of relabeling that "
            "max_iterations allows, and are scored as they then stood."
        )
    if count := int((cube["status"] == Status.TEACHER_TOO_WEAK).sum()):
        sentences.append(f"{findings.share(count, computed)} had too weak a teacher.")
    return [sentence for sentence in sentences if sentence]
