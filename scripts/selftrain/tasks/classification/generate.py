"""The `generate` stage: the keys of the streams that split the data, or draw it."""

import numpy as np

from selftrain.core.batch import Batch, Output
from selftrain.core.streams import stream_key

STREAMS = ("split", "labeled", "unlabeled", "test")


def generate(batch: Batch) -> Output:
    keys = {name: [stream_key(batch.seed, trial, name) for trial in batch.trials] for name in STREAMS}
    return Output({name: np.array(by_trial)[None] for name, by_trial in keys.items()})
