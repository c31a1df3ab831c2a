"""What the networks cost. No stage imports this, so retuning it makes no result stale."""

import math
from itertools import pairwise
from typing import Any

from selftrain.semi_supervised.neural.options import NETWORKS, resolved, split_options


def estimate(
    model: str, options: dict[str, Any], shape: tuple[int, ...], gpu: bool, unlabeled_ratio: int = 0
) -> tuple[float, float, int, int]:
    """Seconds of one fit, seconds to score one row, bytes of one dump, and bytes of working memory.

    The memory leaves out the data and torch itself. A user's module is taken for the default cnn on images
    and for the default mlp on features. The GPU's rates are guesses.
    """
    if model in NETWORKS:
        options = resolved(model, options)
    else:
        model = "cnn" if len(shape) == 3 else "mlp"
        options = resolved(model, split_options(options)[0])
    layers = _layers(model, options, shape)
    weights = sum(inputs * outputs for inputs, outputs, _ in layers)
    products = sum(inputs * outputs * places for inputs, outputs, places in layers)
    activations = math.prod(shape) + sum(outputs * places for _, outputs, places in layers)

    per_layer, per_product, per_number = (4e-4, 2e-14, 2e-11) if gpu else (1e-4, 2.5e-11, 2e-9)
    row = products * per_product + activations * per_number
    # The backward pass costs twice the forward one. An unlabeled row also has a pass on its weak view.
    passes = (3 + 4 * unlabeled_ratio) * options["batch_size"]
    step = (
        (len(layers) + 1) * per_layer * (2.5 if unlabeled_ratio else 1) + passes * row + weights * per_number
    )
    # Weights, gradients, momentum and a saved copy; and three kept tensors a layer.
    memory = 16 * weights + 12 * activations * (1 + unlabeled_ratio) * options["batch_size"] + 2**27
    return (
        options["epochs"] * options["steps_per_epoch"] * step,
        row,
        4 * weights + 2048 * len(layers),
        memory,
    )


def _layers(model: str, options: dict[str, Any], shape: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Inputs, outputs and the number of places where it is applied, for each layer with weights."""
    classes = 10  # the last layer is a small part of any of these networks
    if model == "mlp" or len(shape) != 3:
        widths = [math.prod(shape), *options.get("hidden", []), classes]
        return [(inputs, outputs, 1) for inputs, outputs in pairwise(widths)]
    if model == "cnn":
        stages = [(options["width"] * 2**level, level) for level in range(3)]
    else:
        stages = [(16, 0)] + [(160 * 2**level, level) for level in range(3) for _ in range(8)]
    height, width, channels = shape
    layers = []
    for outputs, level in stages:
        layers.append((9 * channels, outputs, math.ceil(height / 2**level) * math.ceil(width / 2**level)))
        channels = outputs
    return [*layers, (channels * (9 if model == "cnn" else 1), classes, 1)]
