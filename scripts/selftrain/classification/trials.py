"""The rows of one trial, ready for a model."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from selftrain.batch import Batch
from selftrain.classification import gaussians
from selftrain.classification.data.dataset import Dataset, Reading
from selftrain.classification.data.reader import read
from selftrain.classification.features import Features, fit_features
from selftrain.classification.split import Split, split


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


def dataset_of(batch: Batch) -> Dataset:
    files, reading = batch.files, batch.shared["reading"]
    dataset: Any = files.get("dataset", "digits")
    options = reading | {"ignore": tuple(reading["ignore"])}
    return _read(
        Reading(dataset, files.get("unlabeled"), files.get("test"), **options), batch.shared["content"]
    )


@lru_cache(maxsize=1)
def _read(reading: Reading, content: str) -> Dataset:
    """`content` keeps a file that has changed from being taken for the one in memory."""
    return read(reading)


def draw_trial(batch: Batch, position: int, M: int, *, keep_images: bool) -> Trial:
    """The batch's trial at `position`, with a pool of M rows."""
    shared = batch.shared
    keys = {name: found[position] for name, found in batch.cells[0].upstream["generate"].items()}
    if shared["content"] == "two_gaussians":
        return Trial(
            Rows(*gaussians.draw(keys["labeled"], shared["N"], alternate=True)),
            Rows(*gaussians.draw(keys["unlabeled"], M)),
            Rows(*gaussians.draw(keys["test"], shared["held_out"], alternate=True)),
            [0, 1],
        )
    data = dataset_of(batch)
    rows = split(data.y, data.is_test, keys["split"], held_out=shared["held_out"], N=shared["N"])
    return trial_from(data, rows, M, keep_images=keep_images)


def trial_from(data: Dataset, rows: Split, M: int, *, keep_images: bool) -> Trial:
    features = fit_features(data, np.sort(np.concatenate([rows.labeled, rows.pool])), keep_images=keep_images)
    rows = rows._replace(pool=rows.pool[:M])
    labeled, pool, test = (Rows(features.of(at), data.y[at]) for at in (rows.labeled, rows.pool, rows.test))
    return Trial(labeled, pool, test, list(data.classes), features, rows)
