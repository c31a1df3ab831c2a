"""The `generate` stage of a data set with an encoder. It embeds the rows, for the later stages to find."""

from selftrain.core.batch import Batch, Output
from selftrain.core.syntax import load
from selftrain.semi_supervised.encoders import network
from selftrain.tasks.classification import generate as plain

KEYED = network  # imported so that its code is in the units' keys


def generate(batch: Batch) -> Output:
    load("selftrain.tasks.classification.data:dataset_of")(batch)
    return plain.generate(batch)
