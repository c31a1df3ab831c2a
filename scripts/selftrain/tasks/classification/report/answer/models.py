"""Our two models beside plain logistic regression, on the same labels and test rows."""

import pandas as pd
import xarray as xr

from selftrain.stats import baselines, cubes
from selftrain.stats.estimates import NEGATIVE, Estimate
from selftrain.stats.summary import overlap, statistics
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.datasets import pool_of
from selftrain.tasks.classification.report.answer.promise import on_test_rows
from selftrain.tasks.classification.report.answer.verdict import Answer, through

LOGISTIC = "Plain logistic regression"


def _scores(cell: xr.Dataset, metric: str) -> dict[str, xr.DataArray]:
    """By model, where some trial has a value."""
    before, after = baselines.scores(cell, metric)
    by_model = {"Labeled-only model": before, "Self-trained model": after}
    if f"logistic_{metric}" in cell:
        by_model = {LOGISTIC: cubes.measured(cell, f"logistic_{metric}")} | by_model
    return {model: scores for model, scores in by_model.items() if scores.count()}


def model_scores(cube: xr.Dataset, answer: Answer) -> pd.DataFrame:
    """One row for each `model`, with its mean `score` in the answer's cell, from `ci_low` to `ci_high`."""
    cell = through(cube, answer.cell)
    rows = []
    for model, scores in _scores(cell, answer.metric).items():
        score = on_test_rows(cell, scores, answer.metric, pool_of(cube))
        rows.append((model, score.value, score.low, score.high))
    return pd.DataFrame(rows, columns=["model", "score", "ci_low", "ci_high"])


def beside_logistic(cube: xr.Dataset, answer: Answer, *, self_trained: bool) -> list[str]:
    """How the advised model compares, if the cube has the yardstick."""
    cell = through(cube, answer.cell)
    scores = _scores(cell, answer.metric)
    model = "Self-trained model" if self_trained else "Labeled-only model"
    if not {LOGISTIC, model} <= scores.keys():
        return []
    lead = Estimate.from_columns(statistics(scores[model] - scores[LOGISTIC], overlap(cell)).squeeze())
    points = float(lead.value)
    if abs(points) < 0.0005:
        comparison = f"the same as the {model.lower()}"
    else:
        comparison = (
            f"{100 * abs(points):.1f} points {'less' if points > 0 else 'more'} than the {model.lower()}"
        )
    score = phrases.percent(scores[LOGISTIC].mean().item())
    sentence = f"{LOGISTIC} on the labels alone scores {score}, {comparison}."
    if lead.lies_in(NEGATIVE):
        sentence += " It is worth a run with `algorithm: weighted` and `model: logistic`."
    return [sentence]
