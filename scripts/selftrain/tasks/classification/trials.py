"""The rows and the model of one of a batch's trials."""

from dataclasses import replace
from typing import Any

import numpy as np

from selftrain.core.batch import Batch
from selftrain.core.caches import once
from selftrain.core.files import fingerprint
from selftrain.core.streams import stream_key
from selftrain.core.syntax import load
from selftrain.io.dataset import UNLABELED
from selftrain.io.split import split_of
from selftrain.semi_supervised.features import Features
from selftrain.semi_supervised.models.specification import ModelSpec
from selftrain.semi_supervised.trial import Rows, Trial, fitted_on, trial_from
from selftrain.tasks.classification import conditions, gaussians

_READER = "selftrain.tasks.classification.data:dataset_of"  # by name, which keeps the readers out of keys


def draw_trial(batch: Batch, position: int, M: int, *, keep_images: bool) -> Trial:
    """The batch's trial at `position`, with a pool of M rows."""
    shared = batch.shared
    keys = {name: by_trial[position] for name, by_trial in batch.cells[0].upstream["generate"].items()}
    keys |= {name: stream_key(batch.seed, batch.trials[position], name) for name in ("labels", "label noise")}
    if shared["content"] == "two_gaussians":
        is_balanced = shared["labels_drawn"] != "random"
        trial = Trial(
            Rows(*gaussians.draw(keys["labeled"], shared["N"], alternate=is_balanced)),
            Rows(*gaussians.draw(keys["unlabeled"], M)),
            Rows(*gaussians.draw(keys["test"], shared["held_out"], alternate=True)),
            [0, 1],
        )
    else:
        trial = _from_data(batch, keys, M, keep_images)
    if not shared["label_noise"]:
        return trial
    labeled = conditions.with_wrong_labels(
        trial.labeled, keys["label noise"], share=shared["label_noise"], classes=len(trial.classes)
    )
    return replace(trial, labeled=labeled)


def _from_data(batch: Batch, keys: dict[str, np.ndarray], M: int, keep_images: bool) -> Trial:
    shared = batch.shared
    data = load(_READER)(batch)
    if shared["withheld"]:
        data = conditions.without_classes(data, shared["withheld"])
    if shared["labels_drawn"] == "stratified":
        rows = split_of(data, keys["split"], held_out=shared["held_out"], N=shared["N"])
    else:
        rows = split_of(data, keys["split"], held_out=shared["held_out"], N=len(data.y))
        rows = conditions.redrawn(data, rows, keys["labels"], how=shared["labels_drawn"], N=shared["N"])
    # The rows outside the test set are the same at every N, and so are the features fitted on them.
    name = fingerprint(
        [shared["content"], shared["held_out"], shared["withheld"], keys["split"].tolist(), keep_images]
    )
    fitted: dict[str, Any] = once(
        batch.memo, name, lambda: vars(fitted_on(data, rows, keep_images)) | {"data": None}
    )
    if shared["withheld"]:  # every other row has a label
        is_outside = data.y == UNLABELED
        pool = conditions.mixed(rows.pool, is_outside[rows.pool], shared.get("pool_outside", 0))
        rows = rows._replace(test=rows.test[~is_outside[rows.test]], pool=pool)
    return trial_from(replace(Features(**fitted), data=data), rows, M)


def model_of(batch: Batch) -> ModelSpec:
    shared = batch.shared
    return ModelSpec(
        shared["model"],
        shared["model_options"],
        shape=shared["shape"],
        classes=shared["classes"],
        device=batch.device,
        network_defaults=shared["network_defaults"],
    )
