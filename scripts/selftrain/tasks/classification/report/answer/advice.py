"""Which model to use, what to expect of it, and what to do next."""

import math
import shlex
from typing import Any

import xarray as xr

from selftrain.core.text import counted
from selftrain.report.sections import Section
from selftrain.semi_supervised import algorithms
from selftrain.stats import cubes
from selftrain.stats.estimates import Estimate
from selftrain.stats.summary import statistics
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.datasets import pool_of
from selftrain.tasks.classification.report.answer.promise import promised, unseen_rows
from selftrain.tasks.classification.report.answer.verdict import WORTHWHILE, Answer, through, verdict_of

NOTABLE = 0.02  # of the pool, in classes without a label
_ON_POOL = {
    "gain": "Unlabeled data helps",
    "loss": "Unlabeled data hurts",
    "no gain": "There is no gain",
    "too little evidence": "The labels still leave it open whether unlabeled data helps",
}


def _evidence(cube: xr.Dataset, best: Answer) -> dict[str, Any]:
    """From the rows that an earlier export asked for, if they are labeled; else from the test rows."""
    if settled := pool_of(cube)["pool_gain"]:
        return {
            "verdict": verdict_of(Estimate(settled["gain"], *settled["interval"])),
            "metric": "accuracy",
            "gain": settled["gain"],
            "interval": settled["interval"],
            "measured_on": "pool",
        }
    return {
        "verdict": best.verdict,
        "metric": best.metric,
        "gain": best.gain.value,
        "interval": [best.gain.low, best.gain.high],
        "measured_on": "test rows",
    }


def prefers_self_training(cube: xr.Dataset, best: Answer) -> bool:
    """A shown gain decides. For an algorithm that usually gains, an estimate above zero is enough."""
    evidence = _evidence(cube, best)
    if best.metric == "balanced_accuracy" and best.verdict != "too little evidence":
        evidence = {"verdict": best.verdict, "gain": best.gain.value}
    algorithm = algorithms.named((cubes.settings(cube) | best.cell).get("algorithm", "weighted"))
    return evidence["verdict"] == "gain" or (algorithm.usually_gains and evidence["gain"] > 0)


def advice(cube: xr.Dataset, best: Answer) -> Section:
    """The findings that open the report, and answer.json, for one data set's part of a cube."""
    pool = pool_of(cube)
    evidence = _evidence(cube, best)
    chosen = prefers_self_training(cube, best)
    cell = through(cube, best.cell)
    model = "self-trained" if chosen else "labeled-only"
    metric = evidence["metric"]
    if metric == "accuracy" and best.metric == "pool_accuracy":
        metric = best.metric
    score = promised(cell, metric, pool, self_trained=chosen)
    name = "accuracy" if metric == "pool_accuracy" else metric
    use = ""
    if not math.isnan(score.value):
        where = "the unlabeled rows" if pool["unlabeled"] else "rows like the labeled ones"
        if "pool_differs" in pool["warnings"] and metric != "pool_accuracy":
            where = "rows like the labeled ones"
        use = (
            f"Use the {model} model, and expect {phrases.percent(score.value)} {cubes.words(cube, name)} "
            f"({phrases.percent(score.low)} to {phrases.percent(score.high)}) on {where}."
        )
    warnings = pool["warnings"] | _unseen(pool)
    needed = _labels_needed(cell, best, pool) if evidence["verdict"] == "too little evidence" else None
    step = _next_step(cube, pool, needed)
    findings = [use, _on_pool(pool["pool_gain"], evidence), best.sentence, *warnings.values(), step]
    record = evidence | {
        "metric": name,
        "score": score.value,
        "score_interval": [score.low, score.high],
        "warnings": warnings,
        "model": model,
        "N": best.cell["N"],
        "M": best.cell["M"],
        "labels_needed": needed,
    }
    return Section(list(filter(None, findings)), records={"answer": record})


def _unseen(pool: dict[str, Any]) -> dict[str, str]:
    share = unseen_rows(pool).value
    if share < NOTABLE:
        return {}
    sentence = (
        f"About {share:.0%} of the unlabeled rows may be of classes without a label, which no model can "
        f"predict: {pool['counts'].count(1):,} of the classes have only one label. The score to expect "
        "allows for them. Labeling more rows, drawn at random, would find them."
    )
    return {"unseen_classes": sentence}


def _on_pool(settled: dict[str, Any], evidence: dict[str, Any]) -> str:
    if not settled:
        return ""
    text = (
        f"{_ON_POOL[evidence['verdict']]} on the pool: {phrases.points(settled['gain'])} points of accuracy "
        "(95% "
        f"interval {phrases.span(*settled['interval'])}) for the two models of previous_export, from "
        f"{settled['labeled']:,} of the {settled['disagreeing']:,} rows on which they disagree."
    )
    return text + (
        " Some rows were skipped, which biases this unless it was by chance." if settled["skipped"] else ""
    )


def _labels_needed(cell: xr.Dataset, best: Answer, pool: dict[str, Any]) -> int | None:
    """With n labels among a share q of disagreeing rows, the gain is known to ±1.96q/√n at worst."""
    settled = pool["pool_gain"]
    if "disagreement" not in cell or not pool["unlabeled"]:
        return None
    if settled:
        q = settled["disagreeing"] / settled["pool"]
    else:
        q = statistics(cubes.measured(cell, "disagreement"))["mean"].item()
    gain = settled.get("gain", best.gain.value)
    rows = settled.get("disagreeing", q * pool["unlabeled"])
    if not q > 0 or math.isnan(gain):
        return None
    unlimited = (1.96 * q / max(abs(gain), WORTHWHILE)) ** 2
    return min(
        math.ceil(rows), max(math.ceil(unlimited / (1 + unlimited / rows)), settled.get("labeled", 0) + 10)
    )


def _next_step(cube: xr.Dataset, pool: dict[str, Any], needed: int | None) -> str:
    dataset = cubes.settings(cube).get("dataset")
    choice = ""
    if "dataset" in cube.dims:
        dataset = cube["dataset"].item()
        choice = f" --at {shlex.quote(f'dataset={dataset}')}"
    export = f"`selftrain export {cube.attrs.get('name', 'NAME')} FOLDER{choice}`"
    if dataset == "two_gaussians":
        return ""
    if needed and pool["pool_gain"]:
        return f"Next: label the earlier label_next.csv down to row {needed:,}, and run again."
    if needed:
        return (
            f"Next: {export} writes the model and label_next.csv. Labeling about "
            f"{counted(needed, 'row')} from its "
            "top would settle whether unlabeled data helps: set previous_export to that folder, and run "
            "again."
        )
    if "pool_differs" in pool["warnings"]:
        return (
            f"Next: {export} writes the model and label_next.csv. Label some of its rows, the unusual ones "
            "too, and run again."
        )
    if not pool["unlabeled"] and "pools" in cube.attrs:
        return (
            f"Next: {export} writes a model. No row is unlabeled, so it trains on all the labels, and not "
            "on N."
        )
    return f"Next: {export} writes the model."
