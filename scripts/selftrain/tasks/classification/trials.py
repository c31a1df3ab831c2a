"""The rows of one trial, ready for a model."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from selftrain.core.batch import Batch
from selftrain.core.caches import once
from selftrain.core.syntax import load
from selftrain.tasks.classification import gaussians
from selftrain.tasks.classification.dataset import Dataset
from selftrain.tasks.classification.features import Features, fit_features
from selftrain.tasks.classification.split import Split, split_of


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

    @property
    def sampled(self) -> Rows:
        """The labeled rows, without those that an export asked for."""
        if self.features is None or self.split is None or self.features.data.picked is None:
            return self.labeled
        is_sampled = ~self.features.data.picked[self.split.labeled]
        return Rows(self.labeled.x[is_sampled], self.labeled.y[is_sampled])


_READER = "selftrain.tasks.classification.reading:dataset_of"  # by name, which keeps the readers out of keys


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
    data = load(_READER)(batch)
    rows = split_of(data, keys["split"], held_out=shared["held_out"], N=shared["N"])
    # The rows outside the test set are the same at every N, and so are the features fitted on them.
    name = f"{shared['content']}-{shared['held_out']}-{keys['split'].tobytes().hex()}-{keep_images}"
    fitted: dict[str, Any] = once(
        batch.memo, name, lambda: vars(fitted_on(data, rows, keep_images)) | {"data": None}
    )
    return trial_from(replace(Features(**fitted), data=data), rows, M)


def fitted_on(data: Dataset, rows: Split, keep_images: bool) -> Features:
    return fit_features(data, np.sort(np.concatenate([rows.labeled, rows.pool])), keep_images=keep_images)


def trial_from(features: Features, rows: Split, M: int) -> Trial:
    data = features.data
    rows = rows._replace(pool=rows.pool[:M])
    labeled, pool, test = (Rows(features.of(at), data.y[at]) for at in (rows.labeled, rows.pool, rows.test))
    return Trial(labeled, pool, test, list(data.classes), features, rows)
