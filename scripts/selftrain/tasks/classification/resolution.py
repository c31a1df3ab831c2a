"""Settles `all`, `auto`, rules and the withheld classes, from what an experiment's data holds."""

import math
from dataclasses import replace
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment, in_order
from selftrain.core.rules import value_of
from selftrain.semi_supervised import sizes
from selftrain.semi_supervised.models.class_options import positions_of
from selftrain.tasks.classification.metadata import DataSummary
from selftrain.tasks.classification.preparation import GAUSSIANS
from selftrain.tasks.classification.settings import ClassificationSettings as Cell

WITHHELD = 0.4  # the share of the classes, unless they are named


def resolved(experiment: Experiment[Cell]) -> Experiment[Cell]:
    for step in (
        _with_classes_withheld,
        _with_numbers_for_N,
        _with_numbers_for_M,
        _with_model,
        _with_threshold,
    ):
        experiment = step(experiment)
    return experiment


def default_model(experiment: Experiment[Cell], dataset: str) -> str:
    """If one of the algorithms needs a network, all get it, so that they can be compared."""
    if experiment.metadata.data[dataset].kind == "images":
        return "cnn"
    if _needs_network(experiment):
        return "mlp"
    return {"digits": "lda", "two_gaussians": "least_squares"}.get(dataset, "logistic")


def labels_for(N: int | str, summary: DataSummary) -> int:
    count = value_of(N, classes=len(summary.classes))
    if count is None or not 1 <= count < 2**31:
        raise UserError(
            f"N = {N} gives {count} for {len(summary.classes)} classes. It should give 1 or more."
        )
    return count


def largest_N(experiment: Experiment[Cell], summary: DataSummary) -> int:
    return max(labels_for(N, summary) for N in experiment.values("N"))


def most_labeled(experiment: Experiment[Cell], summary: DataSummary) -> int:
    """That a data set can give every cell."""
    return min(map(summary.trainable, experiment.values("test_size")))


def pool_size(inside: int, summary: DataSummary, share: float) -> int:
    """The largest pool with that share of rows from withheld classes, and at most `inside` others."""
    limits = ((inside, 1 - share), (summary.outside, share))
    return min(math.floor(rows / part + 1e-9) for rows, part in limits if part)


def most_unlabeled(experiment: Experiment[Cell], summary: DataSummary) -> int:
    """The pool that a data set can give every cell."""
    inside = summary.unlabeled + max(most_labeled(experiment, summary) - largest_N(experiment, summary), 0)
    return min(pool_size(inside, summary, share) for share in experiment.values("pool_outside"))


def _with_classes_withheld(experiment: Experiment[Cell]) -> Experiment[Cell]:
    """The same ones in every cell, also where `pool_outside` is 0, so that all cells have the same task."""
    names = experiment.base.withheld
    if not names and not any(experiment.values("pool_outside")):
        return experiment
    data = {}
    for dataset, summary in experiment.metadata.data.items():
        k = len(summary.classes)
        if summary.unlabeled or summary.own_counts is not None:
            raise UserError(
                f"pool_outside needs the class of every row, and {dataset} has rows without a label."
            )
        withheld = list(range(k - max(1, round(WITHHELD * k)), k))
        if names:
            withheld = sorted(set(positions_of("withheld", list(names), summary.classes)))
        kept = [position for position in range(k) if position not in withheld]
        if len(kept) < 2:
            raise UserError(
                f"pool_outside withholds {len(withheld)} of the {k} classes of {dataset}, "
                "and two must be left."
            )
        warnings = list(summary.warnings)
        if not names:
            warnings.append(
                f"Every cell trains and tests without these classes of {dataset}: "
                f"{', '.join(map(str, summary.classes[withheld[0] :]))}. `withheld` can name others."
            )
        data[dataset] = replace(
            summary,
            classes=[summary.classes[position] for position in kept],
            counts=[summary.counts[position] for position in kept],
            withheld=withheld,
            outside=sum(summary.counts[position] for position in withheld),
            warnings=warnings,
        )
    return replace(experiment, metadata=replace(experiment.metadata, data=data))


def _with_numbers_for_N(experiment: Experiment[Cell]) -> Experiment[Cell]:
    """`all` is as many as the largest data set has. A rule whose number differs by data set is kept."""
    data: dict[str, DataSummary] = experiment.metadata.data
    values: list[Any] = []
    for N in experiment.values("N"):
        if N == "all":
            if lacking := [name for name, summary in data.items() if not summary.has_pool]:
                raise UserError(
                    f"N is required, since no row of {lacking[0]} is unlabeled.\n"
                    "Set N to the number of labels to use; the other rows join the pool with their "
                    "labels hidden."
                )
            values.append(max(1, *(most_labeled(experiment, summary) for summary in data.values())))
        else:
            counts = {labels_for(N, summary) for summary in data.values()}
            values.append(counts.pop() if len(counts) == 1 else N)
    has_rules = any(isinstance(N, str) and N != "all" for N in experiment.values("N"))
    experiment = replace(experiment, metadata=replace(experiment.metadata, has_rules=has_rules))
    return _with(experiment, "N", in_order(list(dict.fromkeys(values))))


def _with_numbers_for_M(experiment: Experiment[Cell]) -> Experiment[Cell]:
    """`all` is the largest data set's pool. A smaller one gives what it has."""
    data: list[DataSummary] = list(experiment.metadata.data.values())
    pool = max(
        sizes.GAUSSIAN_POOL if each is GAUSSIANS else most_unlabeled(experiment, each) for each in data
    )
    *smaller, largest = experiment.values("M")
    if largest == "all":
        return _with(experiment, "M", [pool])
    # Labeling more rows shrinks the pool, and the same config should still run.
    if any(summary.unlabeled and 0 < pool < largest <= summary.rows for summary in data):
        cut = f"M = {largest:,} is more than the pool has, so it is taken as {pool:,}."
        experiment = replace(experiment, metadata=replace(experiment.metadata, warnings=(cut,)))
        return _with(experiment, "M", [*(M for M in smaller if pool > M), pool])
    return experiment


def _with_model(experiment: Experiment[Cell]) -> Experiment[Cell]:
    inputs = experiment.metadata
    uses_model = any(inputs.estimator(name).own_model is None for name in experiment.values("algorithm"))
    models = {default_model(experiment, dataset) for dataset in inputs.data}
    if experiment.values("model") == ["auto"] and uses_model and len(models) == 1:
        return _with(experiment, "model", list(models))
    return experiment


def _with_threshold(experiment: Experiment[Cell]) -> Experiment[Cell]:
    """Only the methods for networks have defaults other than 0."""
    if experiment.values("threshold") == [None] and not _needs_network(experiment):
        return _with(experiment, "threshold", [0.0])
    return experiment


def _needs_network(experiment: Experiment[Cell]) -> bool:
    return any(experiment.metadata.estimator(name).needs_network for name in experiment.values("algorithm"))


def _with(experiment: Experiment[Cell], name: str, values: list[Any]) -> Experiment[Cell]:
    axes = experiment.axes | ({name: values} if name in experiment.axes else {})
    return replace(experiment, base=experiment.cell({name: values[0]}), axes=axes)
