"""The rows of one trial, ready for a model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from selftrain.io.dataset import Dataset
from selftrain.io.split import Split
from selftrain.semi_supervised.features import Features, fit_features


class Rows(NamedTuple):
    x: np.ndarray
    y: np.ndarray  # in the pool, the hidden labels or UNLABELED; they serve only to measure


@dataclass(frozen=True)
class Trial:
    labeled: Rows
    pool: Rows
    test: Rows
    classes: list[Any]
    features: Features | None = None  # None for `two_gaussians`, like `split`
    split: Split | None = None


def fitted_on(data: Dataset, rows: Split, keep_images: bool) -> Features:
    return fit_features(data, np.sort(np.concatenate([rows.labeled, rows.pool])), keep_images=keep_images)


def trial_from(features: Features, rows: Split, M: int) -> Trial:
    data = features.data
    rows = rows._replace(pool=rows.pool[:M])
    labeled, pool, test = (Rows(features.of(at), data.y[at]) for at in (rows.labeled, rows.pool, rows.test))
    return Trial(labeled, pool, test, list(data.classes), features, rows)
