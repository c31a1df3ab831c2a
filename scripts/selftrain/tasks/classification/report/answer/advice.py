"""Which model to use, what to expect of it, and what to do next."""

import math
import shlex
from typing import Any

import numpy as np
import xarray as xr

from selftrain.core.text import counted
from selftrain.report.sections import Section
from selftrain.semi_supervised import algorithms
from selftrain.stats import cubes
from selftrain.stats.estimates import Estimate
from selftrain.stats.summary import statistics
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.comparison import compares_algorithms
from selftrain.tasks.classification.report.answer.datasets import pool_of
from selftrain.tasks.classification.report.answer.promise import promised, unseen_rows
from selftrain.tasks.classification.report.answer.verdict import (
    WORTHWHILE,
    Answer,
    GainVerdict,
    through,
    verdict_of,
)

NEARLY_PERFECT = 0.95  # a score
NOTABLE = 0.02  # of the pool, in classes without a label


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


def _deciding(cube: xr.Dataset, best: Answer) -> tuple[GainVerdict, float]:
    """The verdict and the gain that choose the model. The pool's own rows tell only of plain accuracy."""
    if best.metric == "balanced_accuracy" and best.verdict != "too little evidence":
        return best.verdict, best.gain.value
    evidence = _evidence(cube, best)
    return evidence["verdict"], evidence["gain"]


def prefers_self_training(cube: xr.Dataset, best: Answer) -> bool:
    """A shown gain decides. For an algorithm that usually gains, an estimate above zero is enough."""
    verdict, gain = _deciding(cube, best)
    algorithm = algorithms.named((cubes.settings(cube) | best.cell).get("algorithm", "weighted"))
    return verdict == "gain" or (algorithm.usually_gains and gain > 0)


def verdict_words(cube: xr.Dataset, best: Answer) -> str:
    """Whether unlabeled data helps, as the clause from which the advice follows."""
    verdict, _ = _deciding(cube, best)
    if best.is_idle:
        words = "No unlabeled row was used"
    elif verdict in ("gain", "loss"):
        words = f"Unlabeled data {'helps' if verdict == 'gain' else 'hurts'}"
    elif not prefers_self_training(cube, best):
        is_open = verdict == "too little evidence"
        words = (
            "There is too little evidence that unlabeled data helps"
            if is_open
            else "Unlabeled data brings no gain"
        )
    elif verdict == "no gain":
        words = "Unlabeled data changes little, but is slightly ahead"
    else:
        words = "Unlabeled data probably helps, though these labels cannot prove it"
    return words + (", in the trials computed so far" if cubes.is_partial(cube) else "")


def _is_all_labeled(cube: xr.Dataset) -> bool:
    return "pools" in cube.attrs and not pool_of(cube)["unlabeled"]


def _is_research(cube: xr.Dataset) -> bool:
    """Whether methods are compared, or the rows are made up or altered. Then nobody waits for a model."""
    settings = cubes.settings(cube)
    is_changed = any(np.any(settings.get(name, 0)) for name in ("label_noise", "pool_outside"))
    is_made_up = settings.get("dataset") == "two_gaussians"
    return compares_algorithms(cube) or is_made_up or is_changed or bool(settings.get("withheld"))


def _headline(cube: xr.Dataset, best: Answer, model: str, expected: str) -> str:
    verdict = verdict_words(cube, best)
    if compares_algorithms(cube):
        return f"With {best.cell['algorithm']}, {verdict[0].lower()}{verdict[1:]}."
    if _is_research(cube) or not expected:
        return f"{verdict}."
    if _is_all_labeled(cube):  # so the model that an export trains is neither of the two
        labels = counted(best.cell["N"], "label")
        return f"{verdict}: from {labels}, expect the {model} model to reach {expected}."
    return f"{verdict}: use the {model} model, and expect {expected}."


def _why_no_gain(cube: xr.Dataset, best: Answer, score: float) -> str:
    if best.verdict == "gain" or best.is_idle or math.isnan(best.gain.value):
        return ""
    algorithm = algorithms.named((cubes.settings(cube) | best.cell).get("algorithm", "weighted"))
    remedy = (
        "more labels"
        if algorithm.usually_gains or _is_research(cube)
        else "`algorithm: auto`, or more labels"
    )
    if best.verdict == "too little evidence":
        return "With so few labels, even a real gain cannot be told from chance. More would settle it."
    if score >= NEARLY_PERFECT:
        return "That is expected when the labels alone leave so few errors. Try a smaller N to see a gain."
    return (
        "That is expected when the classes do not form clusters, or when the first model errs often, since "
        f"self-training repeats its mistakes. Try {remedy}."
    )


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
    expected = ""
    if not math.isnan(score.value):
        where = "the unlabeled rows" if pool["unlabeled"] else "rows like the labeled ones"
        if "pool_differs" in pool["warnings"] and metric != "pool_accuracy":
            where = "rows like the labeled ones"
        expected = (
            f"{phrases.percent(score.value)} {cubes.words(cube, name)} "
            f"({phrases.percent(score.low)} to {phrases.percent(score.high)}) on {where}"
        )
    warnings = pool["warnings"] | _unseen(pool)
    needed = _labels_needed(cell, best, pool) if evidence["verdict"] == "too little evidence" else None
    findings = [
        _headline(cube, best, model, expected),
        _on_pool(pool["pool_gain"]),
        best.sentence,
        "" if pool["pool_gain"] else _why_no_gain(cube, best, score.value),
    ]
    steps = [] if _is_research(cube) else [_next_step(cube, pool, needed)]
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
    return Section(
        list(filter(None, findings)), steps=steps, details=list(best.remarks), records={"answer": record}
    )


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


def _on_pool(settled: dict[str, Any]) -> str:
    if not settled:
        return ""
    text = (
        f"On the pool, self-training changes the accuracy by {phrases.points(settled['gain'])} points "
        f"(95% interval {phrases.span(*settled['interval'])}) for the two models of previous_export, from "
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
    choice = ""
    if "dataset" in cube.dims:
        dataset = cube["dataset"].item()
        choice = f" --at {shlex.quote(f'dataset={dataset}')}"
    export = f"`selftrain export {cube.attrs.get('name', 'NAME')} FOLDER{choice}`"
    if needed and pool["pool_gain"]:
        return f"Next: label the earlier label_next.csv down to row {needed:,}, and run again."
    if needed:
        return (
            f"Next: {export} writes the model. To settle the question, label about {counted(needed, 'row')} "
            "of its label_next.csv, and run again with `previous_export: FOLDER`."
        )
    if "pool_differs" in pool["warnings"]:
        return (
            f"Next: {export} writes the model and label_next.csv. Label some of its rows, the unusual ones "
            "too, and run again."
        )
    if _is_all_labeled(cube):
        return f"Next: {export} writes a model. No row is unlabeled, so it trains on all the labels."
    return f"Next: {export} writes the model."
