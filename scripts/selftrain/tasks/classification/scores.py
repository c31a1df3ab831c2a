"""How well a model does on a trial's test rows."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from selftrain.semi_supervised import calibration
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.models.classical import ClassicalLearner, Linear
from selftrain.semi_supervised.models.learner import Fitted, TrainingSet, predicted
from selftrain.semi_supervised.sampling import at_most
from selftrain.semi_supervised.sizes import CONFIDENCES
from selftrain.semi_supervised.trial import Trial
from selftrain.tasks.classification.gaussians import exact_recall

MOST_CALIBRATED = 1000  # test rows


class Score(NamedTuple):
    accuracy: float  # NaN if the model diverged, like the others
    balanced_accuracy: float
    recall: np.ndarray  # (classes,), NaN for a class without test rows
    guesses: np.ndarray  # (test rows,) the class that each is given
    scores: np.ndarray  # (test rows, classes) log-probabilities
    exact: bool = False


def score(model: Fitted, trial: Trial) -> Score:
    (x, y), k = trial.test, len(trial.classes)
    scores = model.scores(x)
    guesses = predicted(model, x, scores)
    if np.isnan(scores).any() or not len(y):  # an export has no test rows
        return Score(math.nan, math.nan, np.full(k, np.nan), guesses, scores)
    if trial.features is None and isinstance(model, Linear):
        recall = exact_recall(model.weights, model.bias)
        return Score(recall.mean(), recall.mean(), recall, guesses, scores, exact=True)
    hits = guesses == y
    sizes = np.bincount(y, minlength=k)
    recall = np.bincount(y, hits, k) / np.where(sizes > 0, sizes, np.nan)
    return Score(hits.mean(), float(np.nanmean(recall)), recall, guesses, scores)


def guessed(model: Fitted, rows: np.ndarray) -> np.ndarray:
    """The class that the model gives each row."""
    return predicted(model, rows, model.scores(rows)) if len(rows) else np.empty(0, int)


def confusion(scored: Score, trial: Trial) -> np.ndarray:
    """(classes, classes): how many test rows of each class were given each class."""
    k = len(trial.classes)
    counts = np.bincount(trial.test.y * k + scored.guesses, minlength=k * k).reshape(k, k).astype(np.float32)
    return counts * np.float32(np.nan) if math.isnan(scored.accuracy) else counts


def acceptance(scored: Score, y: np.ndarray) -> dict[str, np.ndarray]:
    """How many test rows reach each confidence, and how many of those are right.

    Confidence is calibrated by an export's rule, with the test rows in the place of its held-out ones.
    """
    if math.isnan(scored.accuracy):
        return dict.fromkeys(("accepted", "accepted_right"), np.full(len(CONFIDENCES), np.nan, np.float32))
    is_right = scored.guesses == y
    some = at_most(MOST_CALIBRATED, np.arange(len(y)))
    accuracy = (is_right[some].sum() + 0.5) / (len(some) + 1)
    weights = np.full(len(some), 1 / len(some))
    rule = calibration.fitted(scored.scores[some], scored.guesses[some], is_right[some], weights, accuracy)
    confidence = rule.probabilities(scored.scores)[np.arange(len(y)), scored.guesses]
    is_accepted = confidence >= np.array(CONFIDENCES)[:, None]
    return {
        "accepted": is_accepted.sum(axis=1, dtype=np.float32),
        "accepted_right": (is_accepted & is_right).sum(axis=1, dtype=np.float32),
    }


def logistic_scores(trial: Trial, pool_shares: np.ndarray) -> dict[str, float]:
    """Those of plain logistic regression on the labeled rows, as a yardstick for a user's data."""
    if trial.features is None:
        return {}

    def flat(x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), -1) / np.float32(255) if x.dtype == np.uint8 else x

    learner = ClassicalLearner(
        "logistic", LogisticRegression(**names.CLASSICAL["logistic"][1]), trial.classes, linear=True
    )
    with warnings.catch_warnings(record=True):  # that it has not converged, which a user cannot mend
        model = learner.fit(TrainingSet(flat(trial.labeled.x), trial.labeled.y, len(trial.labeled.y)), seed=0)
    scored = score(model, replace(trial, test=trial.test._replace(x=flat(trial.test.x))))
    return {
        "logistic_accuracy": scored.accuracy,
        "logistic_balanced_accuracy": scored.balanced_accuracy,
        "logistic_pool_accuracy": with_shares(scored.recall, pool_shares),
    }


def with_shares(recall: np.ndarray, shares: np.ndarray) -> float:
    """The accuracy on rows that have these class shares. A class without test rows is left out."""
    is_tested = ~np.isnan(recall) & (shares > 0)
    return float(np.average(recall[is_tested], weights=shares[is_tested])) if is_tested.any() else math.nan


def gain_error(
    change: np.ndarray, y: np.ndarray, blocks: np.ndarray | None, shares: np.ndarray | None = None
) -> float:
    """The standard error, over test rows, of the mean `change` in hits. Any `shares` weigh the classes.

    Rows of one of the `blocks` may err together. An error is never less than that of independent rows.
    """
    strata = np.zeros(len(y), int) if shares is None else y
    sizes = np.bincount(strata)[strata]
    weights = (1.0 if shares is None else shares[y]) / sizes
    means = np.bincount(strata, change)[strata] / sizes
    terms = (change - means) * weights / (weights.sum() or 1)
    error = math.sqrt(terms**2 @ (sizes / np.maximum(sizes - 1, 1)))
    if blocks is None:
        return error
    sums = np.bincount(np.unique(blocks, return_inverse=True)[1], terms)
    return max(error, math.sqrt((sums @ sums) * len(sums) / max(len(sums) - 1, 1)))


def padded(error: float, rows: int) -> float:
    """A `gain_error` with one more row in favour of each model, so that a few rows never look certain."""
    return math.hypot(error, math.sqrt(2) / (rows + 2))


def decay_rate(losses: list[float]) -> float:
    """The training loss's geometric decay an epoch, over the first quarter of the epochs."""
    span = max(len(losses) // 4, 2) - 1
    if len(losses) < 2 or not losses[0] > 0:
        return math.nan
    return (losses[span] / losses[0]) ** (1 / span)
