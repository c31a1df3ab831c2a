"""Which model to use, what to expect of it, and what to do next."""

import math
import shlex
from typing import Any

import numpy as np
import xarray as xr

from selftrain.core.text import counted
from selftrain.report.sections import Section
from selftrain.semi_supervised import algorithms
from selftrain.semi_supervised.sizes import RANDOM_SHARE
from selftrain.stats import cubes
from selftrain.stats.estimates import WORTHWHILE
from selftrain.stats.intervals import Z
from selftrain.stats.random_rows import unseen_share
from selftrain.stats.summary import statistics
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.comparison import compares_algorithms
from selftrain.tasks.classification.report.answer.datasets import pool_of
from selftrain.tasks.classification.report.answer.promise import promised, unseen_rows
from selftrain.tasks.classification.report.answer.verdict import (
    Answer,
    through,
)

NEARLY_PERFECT = 0.95  # a score
NOTABLE = 0.02  # of the pool, in classes without a label


def prefers_self_training(cube: xr.Dataset, best: Answer) -> bool:
    """A shown gain decides. For an algorithm that usually gains, an estimate above zero is enough.

    The few random rows of a labeling loop must show more than a lower estimate to overrule such an algorithm.
    """
    algorithm = algorithms.named((cubes.settings(cube) | best.cell).get("algorithm", "weighted"))
    is_open = best.verdict == "too little evidence" and bool(pool_of(cube)["scoring"]) and not best.is_idle
    return best.verdict == "gain" or (algorithm.usually_gains and (best.gain.value > 0 or is_open))


def verdict_words(cube: xr.Dataset, best: Answer) -> str:
    """Whether unlabeled data helps, as the clause from which the advice follows."""
    verdict = best.verdict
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
    elif not best.gain.value > 0:
        words = "These labels are too few to tell whether unlabeled data helps, as it usually does"
    else:
        words = "Unlabeled data probably helps, though these labels cannot prove it"
    return words + (", in the trials computed so far" if cubes.is_partial(cube) else "")


def _is_all_labeled(cube: xr.Dataset) -> bool:
    return "pools" in cube.attrs and not pool_of(cube)["unlabeled"]


def is_research(cube: xr.Dataset) -> bool:
    """Whether methods are compared, or the rows are made up or altered. Then nobody waits for a model."""
    settings = cubes.settings(cube)
    is_changed = any(np.any(settings.get(name, 0)) for name in ("label_noise", "pool_outside"))
    is_made_up = settings.get("dataset") == "two_gaussians"
    return compares_algorithms(cube) or is_made_up or is_changed or bool(settings.get("withheld"))


def _headline(cube: xr.Dataset, best: Answer, model: str, expected: str) -> str:
    verdict = verdict_words(cube, best)
    if compares_algorithms(cube):
        return f"With {best.cell['algorithm']}, {verdict[0].lower()}{verdict[1:]}."
    if is_research(cube) or not expected:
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
        "more labels" if algorithm.usually_gains or is_research(cube) else "`algorithm: auto`, or more labels"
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
    chosen = prefers_self_training(cube, best)
    cell = through(cube, best.cell)
    model = "self-trained" if chosen else "labeled-only"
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
    needed = _labels_needed(cell, best, pool) if best.verdict == "too little evidence" else None
    findings = [_headline(cube, best, model, expected), best.sentence, _why_no_gain(cube, best, score.value)]
    steps = [] if is_research(cube) else [_next_step(cube, pool)]
    record = {
        "verdict": best.verdict,
        "metric": name,
        "gain": best.gain.value,
        "interval": [best.gain.low, best.gain.high],
        "measured_on": "pool" if pool["scoring"] else "test rows",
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
    if pool["scoring"] and share:
        share = unseen_share(np.array(pool["scoring"]), np.array(pool["counts"]))
    if share < NOTABLE:
        return {}
    sentence = (
        f"About {share:.0%} of the unlabeled rows may be of classes without a label, which no model can "
        f"predict: {pool['counts'].count(1):,} of the classes have only one label. The score to expect "
        "allows for them, and `selftrain label` looks for them."
    )
    return {"unseen_classes": sentence}


def _labels_needed(cell: xr.Dataset, best: Answer, pool: dict[str, Any]) -> int | None:
    """If the models disagree on a share q of the pool, n random rows give the gain to ±1.96·√(q/n)."""
    if "disagreement" not in cell or not pool["unlabeled"]:
        return None
    q = statistics(cubes.measured(cell, "disagreement"))["mean"].item()
    if not q > 0 or math.isnan(best.gain.value):
        return None
    random_rows = q * (Z / max(abs(best.gain.value), WORTHWHILE)) ** 2 - sum(pool["scoring"])
    return min(math.ceil(max(random_rows, 1) / RANDOM_SHARE), pool["unlabeled"])


def _next_step(cube: xr.Dataset, pool: dict[str, Any]) -> str:
    choice = ""
    if "dataset" in cube.dims:
        dataset = cube["dataset"].item()
        choice = f" --at {shlex.quote(f'dataset={dataset}')}"
    export = f"`selftrain export {cube.attrs.get('name', 'NAME')} FOLDER{choice}`"
    if pool["unlabeled"] and "dataset" not in cube.dims:
        label = f"`selftrain label {cube.attrs.get('name', 'NAME')}`"
        return f"Next: {export} writes the model, and {label} asks for the labels that help most."
    if _is_all_labeled(cube):
        return f"Next: {export} writes a model. No row is unlabeled, so it trains on all the labels."
    return f"Next: {export} writes the model."
