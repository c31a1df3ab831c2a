"""Fits `auto` without the labels that were drawn at random, and scores it on those.

The next rows are chosen without them too. A choice that knew them would keep away from them, which would
leave the model weakest just where it is scored.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from selftrain.io.dataset import RANDOM, UNLABELED, Dataset
from selftrain.semi_supervised.algorithms.auto import Auto
from selftrain.semi_supervised.features import Features, fit_features
from selftrain.semi_supervised.final_fit import FinalFit
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.models.learner import Fitted
from selftrain.semi_supervised.models.specification import ModelSpec
from selftrain.semi_supervised.sampling import at_most
from selftrain.semi_supervised.sizes import MOST_WORDS
from selftrain.stats.estimates import Estimate
from selftrain.stats.intervals import Z
from selftrain.stats.random_rows import pool_score
from selftrain.tasks.classification.scores import gain_error, guessed, padded

MOST_POOL, LEAST_POOL = 3000, 500  # rows to self-train on
MOST_VALUES = 2_000_000  # in their features


@dataclass(frozen=True)
class Scored:
    features: Features  # of the data with the labels that the next choice may know
    model: Fitted | None = None  # None until two classes can be trained on
    score: Estimate = field(default_factory=Estimate)
    gain: Estimate = field(default_factory=Estimate)  # over the labeled-only model
    tested: int = 0  # the random rows that these are from

    def classes_of(self, rows: np.ndarray) -> np.ndarray:
        """UNLABELED where there is no model."""
        if self.model is None:
            return np.full(len(rows), UNLABELED)
        return guessed(self.model, self.features.of(rows))


def scored(data: Dataset, algorithm: Auto, seed: int, *, balanced: bool) -> Scored:
    """`data` has no test set. At most half of its labels are held out."""
    rows = at_most(int(np.count_nonzero(data.y != UNLABELED)) // 2, np.flatnonzero(data.was_drawn(RANDOM)))
    is_random = np.isin(np.arange(len(data.y)), rows)
    y = data.y[rows]
    hidden = replace(data, y=np.where(is_random, UNLABELED, data.y), drawn=None, groups=None, times=None)
    trained = np.unique(hidden.y[hidden.y != UNLABELED])
    if len(trained) < 2:  # then a second class is too precious to hide from the choice
        features = fit_features(data, np.arange(len(data.y)), keep_images=False)
        if not len(trained) or not len(y) or (balanced and len(data.classes) < 2):
            return Scored(features)
        return Scored(features, score=_score(data, y, y == trained[0], balanced), tested=len(y))

    width = np.prod(data.x.shape[1:]) + MOST_WORDS * len(data.texts)
    M = int(np.clip(MOST_VALUES // width, LEAST_POOL, MOST_POOL))
    spec = ModelSpec(names.BLEND, {"balanced": balanced}, shape=data.x.shape[1:], classes=len(data.classes))
    final = FinalFit(hidden, spec, algorithm, M, seed)
    model = final.self_trained().model_
    if not len(y):
        return Scored(final.features, model)

    x = final.features.of(rows)
    is_right = guessed(model, x) == y
    change = is_right.astype(float) - (guessed(final.baseline, x) == y)
    gain = np.average(change, weights=1 / np.bincount(y)[y] if balanced else None)
    error = gain_error(change, y, None, np.ones(len(data.classes)) if balanced else None)
    margin = Z * padded(error, len(y))
    interval = max(gain - margin, -1), min(gain + margin, 1)
    score = _score(data, y, is_right, balanced)
    return Scored(final.features, model, score=score, gain=Estimate(gain, *interval), tested=len(y))


def _score(data: Dataset, y: np.ndarray, is_right: np.ndarray, balanced: bool) -> Estimate:
    k = len(data.classes)
    hits, rows = np.bincount(y, is_right, k), np.bincount(y, minlength=k)
    return pool_score(hits, rows, int(np.count_nonzero(data.y != UNLABELED)), balanced=balanced)
