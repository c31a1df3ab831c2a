"""Which of several algorithms is best, and by how much."""

import math
from typing import Any

import xarray as xr

from selftrain.core.text import listed
from selftrain.report import sections
from selftrain.report.sections import Section
from selftrain.stats import cubes
from selftrain.stats.comparison import compare
from selftrain.stats.estimates import POSITIVE, Estimate
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.verdict import Answer, through

NOT_LEE = (
    "`pseudo_label` is Min and Tai's algorithm, which trains on the pool alone. Lee's Pseudo-Label is "
    "`online_pseudo_label`."
)


def compares_algorithms(cube: xr.Dataset) -> bool:
    return cube.sizes.get("algorithm", 1) > 1


def comparison(cube: xr.Dataset, best: Answer) -> Section:
    """The best algorithm against the others, in the setting of the answer."""
    winner = best.cell["algorithm"]
    others = cube.sizes["algorithm"] - 1
    behind = compare(cube, "algorithm", winner, best.metric, comparisons=others)
    here = sections.table_of(through(behind, best.cell, "algorithm"))
    rivals = here[(here["algorithm"] != winner) & (here["pairs"] > 0)].sort_values("gain", ascending=False)
    details = [NOT_LEE] if "pseudo_label" in cube["algorithm"] else []
    if rivals.empty:
        return Section(details=details)

    second, *further = rivals.to_dict("records")
    score = cubes.measured(through(cube, best.cell), best.metric).mean().item()
    place = phrases.setting(cube, best.cell, "algorithm")
    is_clear = all(_lead(row).lies_in(POSITIVE) for row in (second, *further))
    findings = [
        f"Of the {others + 1} algorithms, {winner} {'is best' if is_clear else 'scores highest'}"
        f"{f' at {place}' if place else ''}, with {phrases.percent(score)} {cubes.words(cube, best.metric)}: "
        f"it leads {_by_how_much(second)}."
    ]
    sentences = [f"It leads {listed(list(map(_by_how_much, further)))}."] if further else []
    if unclear := [row["algorithm"] for row in (second, *further) if not _lead(row).lies_in(POSITIVE)]:
        sentences.append(f"These trials cannot tell it from {listed(unclear)}.")
    widened = f", and the intervals hold for all {others} comparisons together" if others > 1 else ""
    sentences.append(f"Algorithms are compared trial by trial, on the same rows{widened}.")
    findings.append(" ".join(sentences + details))
    return Section(findings, {"comparison": sections.table_of(behind).assign(reference=winner)})


def _lead(row: dict[Any, Any]) -> Estimate:
    return -Estimate.from_columns(row, "gain")


def _by_how_much(row: dict[Any, Any]) -> str:
    lead = _lead(row)
    text = f"{row['algorithm']} by {phrases.points(lead.value + 0.0).removeprefix('+')} points"
    return text if math.isnan(lead.low) else f"{text} (95% interval {phrases.span(lead.low, lead.high)})"
