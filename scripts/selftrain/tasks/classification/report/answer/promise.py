"""The score to expect on the user's unlabeled rows."""

import math
from typing import Any

import numpy as np
import xarray as xr

from selftrain.stats import baselines, cubes
from selftrain.stats.estimates import Estimate
from selftrain.stats.intervals import Z, wilson
from selftrain.stats.random_rows import pool_score
from selftrain.stats.summary import overlap, statistics


def on_test_rows(cell: xr.Dataset, scores: xr.DataArray, metric: str, pool: dict[str, Any]) -> Estimate:
    """The mean of one `cell`'s `scores` over its trials."""
    over_trials = statistics(scores, overlap(cell))
    mean, low, high = (over_trials[name].item() for name in ("mean", "ci_low", "ci_high"))
    if math.isnan(mean):
        return Estimate()
    # Trials share their rows, and may all score alike. Those rows are still only a sample.
    sampled = wilson(mean, rows_tested(cell, metric, pool, over_trials["count"].item()))
    return Estimate(mean, max(np.fmin(low, sampled.low), 0), min(np.fmax(high, sampled.high), 1))


def promised(cell: xr.Dataset, metric: str, pool: dict[str, Any], *, self_trained: bool) -> Estimate:
    """The score `on_test_rows`, less what classes without a label will cost."""
    if pool["scoring"]:  # rows of the pool, whose classes may well have no other label
        rows = np.array(pool["scoring"])
        recalls = baselines.scores(cell, "recall")[self_trained]
        hits = rows * np.nan_to_num(recalls.mean(set(recalls.dims) - {"class"}).to_numpy())
        if recalls.isnull().all():
            return Estimate()
        return pool_score(hits, rows, sum(pool["counts"]), balanced=metric == "balanced_accuracy")
    tested = on_test_rows(cell, baselines.scores(cell, metric)[self_trained], metric, pool)
    mean, low, high = tested.value, tested.low, tested.high
    if math.isnan(mean):
        return tested
    lost = unseen_classes(pool) if metric == "balanced_accuracy" else unseen_rows(pool)
    value = mean * (1 - lost.value)
    below = math.hypot((mean - low) * (1 - lost.value), mean * (lost.high - lost.value))
    above = math.hypot((high - mean) * (1 - lost.value), mean * (lost.value - lost.low))
    return Estimate(value, max(value - below, 0), min(value + above, 1))


def unseen_rows(pool: dict[str, Any]) -> Estimate:
    """The share of the pool in classes without a label: that of the labels whose class has no other.

    This is Good and Turing's estimate, with Esty's variance.
    """
    once = pool["counts"].count(1)
    twice = pool["counts"].count(2)
    labels = sum(pool["counts"])
    if not pool["unlabeled"] or not once:
        return Estimate(0, 0, 0)
    share = once / labels
    margin = Z * math.sqrt(once + 2 * twice) / labels
    return Estimate(share, max(share - margin, 0), min(share + margin, 1))


def unseen_classes(pool: dict[str, Any]) -> Estimate:
    """The share of the pool's classes that have no label, by Chao's estimate of their number."""
    rows = unseen_rows(pool)
    once = pool["counts"].count(1)
    if not rows.value:
        return rows
    unseen = once * (once - 1) / (2 * (pool["counts"].count(2) + 1))
    share = max(unseen / (unseen + len(pool["counts"])), rows.value)
    return Estimate(share, share * rows.low / rows.value, min(share * rows.high / rows.value, 1))


def rows_tested(cell: xr.Dataset, metric: str, pool: dict[str, Any], trials: int) -> float:
    """How many independent rows of equal weight would measure the score as well as the test rows do."""
    counts = np.array([count for count in pool["scoring"] or pool["counts"] if count] or [cell["N"].item()])
    if pool["test"] or pool["scoring"]:
        rows = pool["test"] or counts.sum()
    elif baselines.fixed_test(cell).item():
        rows = counts.sum() - cell["N"].item() / overlap(cell).item()
    elif ratio := overlap(cell).item():
        rows = (counts.sum() - pool["chosen"]) * (1 - (1 + ratio) ** -trials)
    else:  # the scores are exact
        return math.inf
    if metric == "balanced_accuracy":
        rows *= len(counts) ** 2 / (counts.sum() * (1 / counts).sum())
    elif metric == "pool_accuracy":
        rows /= 1 + statistics(cubes.measured(cell, "share_shift"))["mean"].item()
    return max(rows * pool["independent"], 1)
