"""The findings, tables and figures that open a classifier's report."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.report import accounts, cubes, findings, general, trends
from selftrain.report.accounts import Account
from selftrain.report.analysis import sweeps
from selftrain.report.saving import Drawing, Plot
from selftrain.report.summary import as_table, summarize
from selftrain.tasks.classification.report.answer.advice import advice
from selftrain.tasks.classification.report.answer.classes import class_warnings
from selftrain.tasks.classification.report.answer.context import context
from selftrain.tasks.classification.report.answer.datasets import by_dataset
from selftrain.tasks.classification.report.answer.extrapolation import outlook
from selftrain.tasks.classification.report.answer.figures import answer_plots
from selftrain.tasks.classification.report.answer.verdict import answer, is_answerable
from selftrain.tasks.classification.report.bounds import figures as bound_figures
from selftrain.tasks.classification.report.bounds import findings as bound_findings
from selftrain.tasks.classification.report.bounds import tables


def account(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    if not is_answerable(cube):
        return general.account(cube, summary)
    parts = by_dataset(cube)
    if len(parts) == 1:
        (cube,) = parts.values()
        said = _answered(cube, summary)
    else:
        said = _side_by_side(parts)
    said += Account(caveats(cube, summary))
    if "risk" in cube:
        bounds = _bounds(cube.compute(), summary)
        said = Account(leading=bounds.further) + said + Account(bounds.findings, bounds.tables)
    # The answer words and draws these two.
    if positive := int((cube["M"] > 0).sum()):
        said.tables["gain"] = accounts.table_of(sweeps.paired_gain(cube))
    if positive >= 3:
        said.tables["scaling"] = accounts.table_of(sweeps.scaling_fit(cube))
    said += trends.best_weight(cube, summary)
    said.records["answer"] = _with_all_that_is_printed(said, json.loads(cube.attrs.get("notes", "[]")))
    return said


def _asks_about_gain(cube: xr.Dataset) -> bool:
    """A certificate alone uses no unlabeled data, and a given teacher uses no labels."""
    return bool(cube["M"].any()) and tables.uses_pool(cube) and cubes.settings(cube)["teacher_error"] is None


def _answered(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    """For one data set. Its record's `warnings` are sentences, by name."""
    best = answer(cube)
    said = advice(cube, best)
    if "risk" in cube and not _asks_about_gain(cube):
        return Account(records=said.records)
    ahead, warnings = outlook(cube, best), class_warnings(cube, best)
    said.records["answer"]["warnings"] |= warnings
    return said + Account(
        [*warnings.values(), *context(cube, best), ahead.sentence],
        {} if ahead.table is None else {"extrapolation": ahead.table},
        leading=list(answer_plots(cube, summary, best, ahead)),
    )


def _side_by_side(parts: dict[str, xr.Dataset]) -> Account:
    """Each data set's findings and figures under its name. Its figures are numbered in the axis's order."""
    said, extrapolations, records, warnings = Account(), {}, {}, {}
    for number, (name, part) in enumerate(parts.items(), 1):
        own = _answered(part.assign_attrs(title=f"{part.attrs['title']}: {name}"), summarize(part))
        records[name] = _with_all_that_is_printed(own, [])
        for kind, sentence in own.records["answer"]["warnings"].items():
            warnings[f"{name}: {kind}"] = f"{name}: {sentence}"
        findings = [f"{name}: {finding}" for finding in own.findings]
        said += Account(findings, leading=[partial(_numbered, drawing, number) for drawing in own.leading])
        if "extrapolation" in own.tables:
            extrapolations[name] = own.tables["extrapolation"]
    if extrapolations:
        said.tables["extrapolation"] = pd.concat(extrapolations, names=["dataset"]).reset_index(0)
    said.records["answer"] = {"datasets": records, "warnings": warnings}
    return said


def _numbered(drawing: Drawing, number: int) -> Plot | None:
    plot = drawing()
    return plot and replace(plot, name=f"{plot.name}_{number}")


def _with_all_that_is_printed(said: Account, notes: list[str]) -> dict[str, Any]:
    """A record for answer.json. `notes` are the cube's cautions on its data and settings."""
    record = said.records["answer"]
    return record | {
        "warnings": [*record["warnings"], *["cautions"] * bool(notes)],
        "warning_messages": [*record["warnings"].values(), *notes],
        "findings": said.findings,
    }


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
