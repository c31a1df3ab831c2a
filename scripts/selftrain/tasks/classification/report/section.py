"""The findings, tables and figures that open a classifier's report."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.core.text import listed
from selftrain.plots.automatic import automatic_charts
from selftrain.plots.spec import Chart, ChartBuilder
from selftrain.report import findings, general, sections, terms, trends
from selftrain.report.sections import Narrative, Section
from selftrain.stats import cubes, sweeps
from selftrain.stats.summary import as_table, summarize
from selftrain.tasks.classification.report.answer.acceptance import acceptance
from selftrain.tasks.classification.report.answer.advice import advice, is_research, prefers_self_training
from selftrain.tasks.classification.report.answer.classes import (
    class_warnings,
    collapse,
    commonest_mistake,
    confusions,
)
from selftrain.tasks.classification.report.answer.comparison import compares_algorithms, comparison
from selftrain.tasks.classification.report.answer.context import context
from selftrain.tasks.classification.report.answer.datasets import by_dataset
from selftrain.tasks.classification.report.answer.extrapolation import outlook
from selftrain.tasks.classification.report.answer.figures import answer_charts
from selftrain.tasks.classification.report.answer.models import beside_logistic
from selftrain.tasks.classification.report.answer.rounds import by_round
from selftrain.tasks.classification.report.answer.verdict import answer, is_answerable
from selftrain.tasks.classification.report.bounds import figures as bound_figures
from selftrain.tasks.classification.report.bounds import findings as bound_findings
from selftrain.tasks.classification.report.bounds import tables
from selftrain.tasks.classification.report.terms import TERMS


def section(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    if not is_answerable(cube):
        return general.section(cube, summary) + Section(terms=TERMS)
    parts = by_dataset(cube)
    if len(parts) == 1:
        (cube,) = parts.values()
        content = _answered(cube, summary)
    else:
        content = _side_by_side(parts)
    content += caveats(cube, summary) + Section(terms=terms.TERMS | TERMS)
    if "risk" in cube:
        bounds = _bounds(cube.compute(), summary)
        content = content + bounds if content.findings else bounds + content
    # The answer's figures show the scores of each data set, and their gain along M.
    has_more = bool(set(cubes.swept_axes(cube)) - {"M", "dataset"}) or not content.figures
    curves = Section(figures=list(automatic_charts(cube, summary, curves=has_more, every_metric=False)))
    content = curves + content if compares_algorithms(cube) else content + curves
    if (cube["M"] > 0).sum() >= 3:
        content.tables["scaling"] = sections.table_of(sweeps.scaling_fit(cube))
    content += trends.best_weight(cube, summary)
    content.records["answer"] = _with_all_that_is_said(content, json.loads(cube.attrs.get("notes", "[]")))
    return content


def _asks_about_gain(cube: xr.Dataset) -> bool:
    """A certificate alone uses no unlabeled data, and a given teacher uses no labels."""
    return bool(cube["M"].any()) and tables.uses_pool(cube) and cubes.settings(cube)["teacher_error"] is None


def _answered(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    """For one data set. Its record's `warnings` are sentences, by name."""
    best = answer(cube)
    content = advice(cube, best)
    if compares_algorithms(cube):
        content = comparison(cube, best) + content
    if cube["M"].any():
        gain = sweeps.paired_gain(cube, best.metric, comparisons=best.compared)
        content.tables["gain"] = sections.table_of(gain)
    warnings = content.records["answer"]["warnings"]
    if "risk" in cube and not _asks_about_gain(cube):
        return Section(tables=content.tables, warnings=list(warnings.values()), records=content.records)
    warnings |= collapse(cube)
    is_advised = prefers_self_training(cube, best)
    warnings |= class_warnings(cube, best, self_trained=is_advised)
    ahead = outlook(cube, best)
    if ahead:
        content.tables["extrapolation"] = ahead.table
    accepted = acceptance(cube, best, self_trained=is_advised)
    content.records["answer"]["acceptance"] = accepted.tables.get("acceptance", pd.DataFrame()).to_dict(
        "records"
    )
    content += by_round(cube) + (replace(accepted, inset=[]) if is_research(cube) else accepted)
    return content + Section(
        findings=[
            *beside_logistic(cube, best, self_trained=is_advised),
            *context(cube, best),
            *commonest_mistake(confusions(cube, best, self_trained=is_advised)),
            *([ahead.sentence] if ahead else []),
        ],
        figures=list(answer_charts(cube, summary, best, ahead, self_trained=is_advised)),
        warnings=list(warnings.values()),
    )


def _side_by_side(parts: dict[str, xr.Dataset]) -> Section:
    """Each data set's findings and figures under its name. Its figures are numbered in the axis's order."""
    content = Section()
    tables: dict[str, list[pd.DataFrame]] = {}
    records = {}
    warnings = {}
    for number, (name, part) in enumerate(parts.items(), 1):
        own = _answered(part.assign_attrs(title=f"{part.attrs['title']}: {name}"), summarize(part))
        records[name] = _with_all_that_is_said(own, [])
        for kind, sentence in own.records["answer"]["warnings"].items():
            warnings[f"{name}: {kind}"] = f"{name}: {sentence}"
        content += Section(
            findings=[f"{name}: {finding}" for finding in own.findings[:1]],
            details=[f"{name}: {finding}" for finding in own.findings[1:] + own.details],
            steps=own.steps if number == 1 else [],
            figures=[partial(_numbered, drawing, number, name) for drawing in own.figures],
        )
        for kind, table in own.tables.items():
            tables.setdefault(kind, []).append(table if "dataset" in table else table.assign(dataset=name))
    if content.findings:
        content.findings.insert(0, _on_all({name: record["verdict"] for name, record in records.items()}))
    return content + Section(
        tables={kind: pd.concat(each, ignore_index=True) for kind, each in tables.items()},
        warnings=list(warnings.values()),
        records={"answer": {"datasets": records, "warnings": warnings}},
    )


def _on_all(verdicts: dict[str, str]) -> str:
    """One sentence on the verdicts of several data sets."""
    verbs = {
        "gain": "helps",
        "loss": "hurts",
        "no gain": "brings no gain",
        "too little evidence": "may or may not help",
    }
    names = {
        verb: [name for name in verdicts if verdicts[name] == verdict] for verdict, verb in verbs.items()
    }
    return (
        f"Unlabeled data {'; it '.join(f'{verb} on {listed(some)}' for verb, some in names.items() if some)}."
    )


def _numbered(drawing: ChartBuilder, number: int, dataset: str) -> Chart | None:
    chart = drawing()
    return chart and replace(chart, name=f"{chart.name}_{number}", caption=f"{dataset}: {chart.caption}")


def _with_all_that_is_said(content: Section, notes: list[str]) -> dict[str, Any]:
    """A record for answer.json. `notes` are the cube's warnings on its data and settings."""
    record = content.records["answer"]
    return record | {
        "warnings": [*record["warnings"], "cautions"] if notes else list(record["warnings"]),
        "warning_messages": [*record["warnings"].values(), *notes],
        "findings": Narrative.of(vars(content)).sentences,
    }


def _bounds(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    compared, assumed = tables.comparison(cube), tables.assumption(cube)
    return Section(
        bound_findings.findings(cube, compared, assumed),
        {name: table for name, table in (("bounds", compared), ("assumption", assumed)) if len(table)},
        figures=list(bound_figures.figures(cube, summary, assumed).values()),
    )


def caveats(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    """How the trials ended, where that bears on the answer."""
    table = as_table(summary)
    computed = table["trials_computed"].sum()
    content = Section(
        warnings=list(filter(None, [findings.progress(table), findings.divergence(cube, table)]))
    )
    # A recipe of one round always ends at its limit, so only those that relabeled are counted.
    if count := int(((cube["status"] == Status.HIT_MAX_ITERATIONS) & (cube["iterations"] > 1)).sum()):
        content.details.append(
            f"{findings.share(count, computed)} used every round of relabeling that "
            "max_iterations allows, and are scored as they then stood."
        )
    if count := int((cube["status"] == Status.TEACHER_TOO_WEAK).sum()):
        content.warnings.append(f"{findings.share(count, computed)} had too weak a teacher.")
    return content
