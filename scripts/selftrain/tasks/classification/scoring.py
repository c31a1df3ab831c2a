"""How well a model does on a trial's test rows."""

import math
from typing import NamedTuple

import numpy as np

from selftrain.tasks.classification.gaussians import exact_recall
from selftrain.tasks.classification.models.classical import Linear
from selftrain.tasks.classification.models.learner import Fitted, predicted
from selftrain.tasks.classification.trials import Trial


class Score(NamedTuple):
    accuracy: float  # NaN if the model diverged, like the others
    balanced_accuracy: float
    recall: np.ndarray  # (classes,), NaN for a class without test rows
    hits: np.ndarray  # (test rows,) whether each is right
    exact: bool = False


def score(model: Fitted, trial: Trial) -> Score:
    (x, y), k = trial.test, len(trial.classes)
    scores = model.scores(x)
    hits = predicted(model, x, scores) == y
    if np.isnan(scores).any() or not len(y):  # an export has no test rows
        return Score(math.nan, math.nan, np.full(k, np.nan), hits)
    if trial.features is None and isinstance(model, Linear):
        recall = exact_recall(model.weights, model.bias)
        return Score(recall.mean(), recall.mean(), recall, hits, exact=True)
    sizes = np.bincount(y, minlength=k)
    recall = np.bincount(y, hits, k) / np.where(sizes > 0, sizes, np.nan)
    return Score(hits.mean(), float(np.nanmean(recall)), recall, hits)


def gain_errors(
    hits: np.ndarray, baseline_hits: np.ndarray, y: np.ndarray, blocks: np.ndarray | None = None
) -> tuple[float, float]:
    """The standard errors, over test rows, of the paired gains in accuracy and in balanced accuracy.

    Rows of one of the `blocks` may err together. An error is never less than that of independent rows.
    """
    change = hits.astype(float) - baseline_hits
    by_class = [change[y == label] for label in np.unique(y)]
    balanced = math.sqrt(sum(rows.var() / max(len(rows) - 1, 1) for rows in by_class)) / len(by_class)
    plain = math.sqrt(change.var() / max(len(change) - 1, 1))
    if blocks is None:
        return plain, balanced
    member, sizes = np.unique(blocks, return_inverse=True)[1], np.maximum(np.bincount(y), 1)

    def clustered(terms: np.ndarray) -> float:
        sums = np.bincount(member, terms)
        return math.sqrt((sums @ sums) * len(sums) / max(len(sums) - 1, 1))

    within = (change - (np.bincount(y, change) / sizes)[y]) / sizes[y] / len(by_class)
    return max(plain, clustered((change - change.mean()) / len(y))), max(balanced, clustered(within))


def decay_rate(losses: list[float]) -> float:
    """The training loss's geometric decay an epoch, over the first quarter of the epochs."""
    span = max(len(losses) // 4, 2) - 1
    if len(losses) < 2 or not losses[0] > 0:
        return math.nan
    return (losses[span] / losses[0]) ** (1 / span)
