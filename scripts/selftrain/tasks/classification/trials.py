"""The rows and the model of one of a batch's trials."""

from dataclasses import replace
from typing import Any

from selftrain.core.batch import Batch
from selftrain.core.caches import once
from selftrain.core.syntax import load
from selftrain.io.split import split_of
from selftrain.semi_supervised.features import Features
from selftrain.semi_supervised.models.specification import ModelSpec
from selftrain.semi_supervised.trial import Rows, Trial, fitted_on, trial_from
from selftrain.tasks.classification import gaussians

_READER = "selftrain.tasks.classification.data:dataset_of"  # by name, which keeps the readers out of keys


def draw_trial(batch: Batch, position: int, M: int, *, keep_images: bool) -> Trial:
    """The batch's trial at `position`, with a pool of M rows."""
    shared = batch.shared
    keys = {name: by_trial[position] for name, by_trial in batch.cells[0].upstream["generate"].items()}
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


def model_of(batch: Batch) -> ModelSpec:
    shared = batch.shared
    return ModelSpec(
        shared["model"], shared["model_options"], shared["shape"], shared["classes"], batch.device
    )
