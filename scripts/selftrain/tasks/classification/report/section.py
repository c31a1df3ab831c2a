"""The findings, tables and figures that open a classifier's report."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.plots.spec import Chart, ChartBuilder
from selftrain.report import findings, general, sections, trends
from selftrain.report.sections import Section
from selftrain.stats import cubes, sweeps
from selftrain.stats.summary import as_table, summarize
from selftrain.tasks.classification.report.answer.advice import advice
from selftrain.tasks.classification.report.answer.classes import class_warnings
from selftrain.tasks.classification.report.answer.context import context
from selftrain.tasks.classification.report.answer.datasets import by_dataset
from selftrain.tasks.classification.report.answer.extrapolation import outlook
from selftrain.tasks.classification.report.answer.figures import answer_charts
from selftrain.tasks.classification.report.answer.verdict import answer, is_answerable
from selftrain.tasks.classification.report.bounds import figures as bound_figures
from selftrain.tasks.classification.report.bounds import findings as bound_findings
from selftrain.tasks.classification.report.bounds import tables


def section(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    if not is_answerable(cube):
        return general.section(cube, summary)
    parts = by_dataset(cube)
    if len(parts) == 1:
        (cube,) = parts.values()
        content = _answered(cube, summary)
    else:
        content = _side_by_side(parts)
    content += Section(caveats(cube, summary))
    if "risk" in cube:
        bounds = _bounds(cube.compute(), summary)
        content = Section(leading=bounds.further) + content + Section(bounds.findings, bounds.tables)
    # The answer words and draws these two.
    if positive := int((cube["M"] > 0).sum()):
        content.tables["gain"] = sections.table_of(sweeps.paired_gain(cube))
    if positive >= 3:
        content.tables["scaling"] = sections.table_of(sweeps.scaling_fit(cube))
    content += trends.best_weight(cube, summary)
    content.records["answer"] = _with_all_that_is_printed(content, json.loads(cube.attrs.get("notes", "[]")))
    return content


def _asks_about_gain(cube: xr.Dataset) -> bool:
    """A certificate alone uses no unlabeled data, and a given teacher uses no labels."""
    return bool(cube["M"].any()) and tables.uses_pool(cube) and cubes.settings(cube)["teacher_error"] is None


def _answered(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    """For one data set. Its record's `warnings` are sentences, by name."""
    best = answer(cube)
    content = advice(cube, best)
    if "risk" in cube and not _asks_about_gain(cube):
        return Section(records=content.records)
    ahead, warnings = outlook(cube, best), class_warnings(cube, best)
    content.records["answer"]["warnings"] |= warnings
    return content + Section(
        [*warnings.values(), *context(cube, best), ahead.sentence],
        {} if ahead.table is None else {"extrapolation": ahead.table},
        leading=list(answer_charts(cube, summary, best, ahead)),
    )


def _side_by_side(parts: dict[str, xr.Dataset]) -> Section:
    """Each data set's findings and figures under its name. Its figures are numbered in the axis's order."""
    content = Section()
    extrapolations = {}
    records = {}
    warnings = {}
    for number, (name, part) in enumerate(parts.items(), 1):
        own = _answered(part.assign_attrs(title=f"{part.attrs['title']}: {name}"), summarize(part))
        records[name] = _with_all_that_is_printed(own, [])
        for kind, sentence in own.records["answer"]["warnings"].items():
            warnings[f"{name}: {kind}"] = f"{name}: {sentence}"
        findings = [f"{name}: {finding}" for finding in own.findings]
        content += Section(findings, leading=[partial(_numbered, drawing, number) for drawing in own.leading])
        if "extrapolation" in own.tables:
            extrapolations[name] = own.tables["extrapolation"]
    if extrapolations:
        content.tables["extrapolation"] = pd.concat(extrapolations, names=["dataset"]).reset_index(0)
    content.records["answer"] = {"datasets": records, "warnings": warnings}
    return content


def _numbered(drawing: ChartBuilder, number: int) -> Chart | None:
    plot = drawing()
    return plot and replace(plot, name=f"{plot.name}_{number}")


def _with_all_that_is_printed(content: Section, notes: list[str]) -> dict[str, Any]:
    """A record for answer.json. `notes` are the cube's warnings on its data and settings."""
    record = content.records["answer"]
    return record | {
        "warnings": [*record["warnings"], "cautions"] if notes else list(record["warnings"]),
        "warning_messages": [*record["warnings"].values(), *notes],
        "findings": content.findings,
    }


def _bounds(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    compared, assumed = tables.comparison(cube), tables.assumption(cube)
    return Section(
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
