"""The `train` stage: self-training in each cell, scored against the labeled-only baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from selftrain.core.batch import Batch, Output
from selftrain.core.status import Status
from selftrain.core.streams import stream_key
from selftrain.core.user_code.loader import at_unit
from selftrain.io.dataset import UNLABELED
from selftrain.io.split import blocks_of
from selftrain.semi_supervised import algorithms, class_shares
from selftrain.semi_supervised.base import Algorithm, Context
from selftrain.semi_supervised.models.classical import Linear
from selftrain.semi_supervised.models.learner import Fitted, Learner, TrainingSet, model_seed, predicted
from selftrain.semi_supervised.models.specification import ModelSpec
from selftrain.semi_supervised.sizes import GAUSSIAN_TEST
from selftrain.semi_supervised.trial import Rows, Trial
from selftrain.tasks.classification import gaussians
from selftrain.tasks.classification.initialize import labeled_only_model
from selftrain.tasks.classification.scores import Score, decay_rate, gain_error, score, with_shares
from selftrain.tasks.classification.trials import draw_trial, model_of

COMPARED = 500  # rows of the pool on which the two models' disagreement is measured
COLLAPSE = 0.1  # of a class's share of the labeled rows


@dataclass(frozen=True)
class Unit:
    """One cell of one trial. `selftrain.replay` returns it."""

    rows: Trial
    algorithm: Algorithm  # fitted
    metrics: dict[str, Any]  # the cube's variables, which are also attributes
    collapsed: np.ndarray  # (classes,) whether each was starved of pseudo-labels

    def __getattr__(self, name: str) -> Any:
        if name != "metrics" and name in self.metrics:
            return self.metrics[name]
        raise AttributeError(name)

    @property
    def model(self) -> Fitted:
        return self.algorithm.model_

    @property
    def teacher(self) -> Fitted:
        return self.algorithm.teacher_


def train(batch: Batch) -> Output:
    results = []
    for unit in units(batch):
        results.append(unit.metrics | {"collapsed": unit.collapsed})
        classes = unit.rows.classes
        del unit  # or two trials' rows would be in memory at once
    arrays = {}
    for name in results[0]:
        values = np.array([metrics[name] for metrics in results])
        arrays[name] = values.reshape(len(batch.trials), len(batch.cells), *values.shape[1:]).swapaxes(0, 1)
    labels = {"class": classes, "iteration": list(range(batch.shared["max_iterations"] + 1))}
    return Output(arrays, labels, bound_to_device=batch.shared["uses_torch"])


def units(batch: Batch) -> Iterator[Unit]:
    """Trial by trial, and within each cell by cell."""
    spec = model_of(batch)
    with threadpool_limits(1):  # BLAS rounds differently on more threads
        for position in range(len(batch.trials)):
            yield from _trial_units(batch, position, spec)


def _trial_units(batch: Batch, position: int, spec: ModelSpec) -> Iterator[Unit]:
    number = batch.trials[position]
    largest_M = max(cell.settings["M"] for cell in batch.cells)
    trial = draw_trial(batch, position, largest_M, keep_images=spec.is_neural)
    learner = spec.learner(trial)
    labeled_only = labeled_only_model(batch, position, learner, trial)
    baseline = score(labeled_only, trial)
    pool_shares = _pool_shares(trial, batch.shared["known_shares"])
    on_pool = cache(lambda rows: _classes(labeled_only, trial.pool.x[:rows]))

    for index, cell in enumerate(batch.cells):
        settings = batch.shared | cell.settings
        M = min(settings["M"], len(trial.pool.y))  # duplicates and groups of the test rows have left the pool
        teacher = labeled_only
        if settings["teacher_error"] is not None:
            teacher = Linear(gaussians.weights_with_risk(settings["teacher_error"]), np.zeros(2))
        algorithm = algorithms.named(settings["algorithm"]).from_settings(settings)
        context = _context(batch, index, number, learner, trial, M)
        place = {"N": settings["N"], "M": M} | settings["model_options"] | settings.get("options", {})
        with at_unit(place, number):
            fitted = algorithm.fit(*trial.labeled, trial.pool.x[:M], teacher, context)

        metrics = _metrics(trial, fitted, baseline, pool_shares)
        first = baseline if fitted.teacher_ is labeled_only else score(fitted.teacher_, trial)
        metrics |= {"teacher_accuracy": first.accuracy, "disagreement": 0.0}
        if fitted.model_ is labeled_only:
            metrics["rate"] = cell.upstream["initialize"]["rate"][position]
        elif rows := min(M, COMPARED):
            metrics["disagreement"] = np.mean(_classes(fitted.model_, trial.pool.x[:rows]) != on_pool(rows))
        collapsed = _collapsed(trial, fitted) & (settings.get("class_shares") == "free")
        yield Unit(trial, fitted, metrics, collapsed)


def _context(batch: Batch, cell: int, number: int, learner: Learner, trial: Trial, M: int) -> Context:
    def train_model(rows: TrainingSet, iteration: int) -> Fitted:
        return learner.fit(rows, model_seed(batch.seed, number), batch.checkpoint(cell, number, iteration))

    def draw_rows(key: np.ndarray, size: float) -> Rows:
        return Rows(*gaussians.draw(key, GAUSSIAN_TEST if size < 1 else int(size)))

    return Context(
        n_classes=len(trial.classes),
        train=train_model,
        stream=partial(stream_key, batch.seed, number),
        is_random=trial.is_random,
        pool_labels=trial.pool.y[:M],
        risk=lambda model: 1 - score(model, trial).accuracy,
        draw_rows=draw_rows if trial.features is None else None,
    )


def _pool_shares(trial: Trial, known: list[float] | None) -> np.ndarray:
    """Among the rows that never had a label, which are those that the user wants labeled."""
    if known is not None:
        return np.array(known)
    pool = trial.pool.x[:0]
    if trial.features is not None:
        rows = np.flatnonzero(trial.features.data.y == UNLABELED)
        pool = trial.features.of(np.random.default_rng(0).permutation(rows)[: class_shares.MOST_POOL])
    return class_shares.estimated_shares(*trial.sampled, pool, len(trial.classes))


def _metrics(trial: Trial, fitted: Algorithm, baseline: Score, pool_shares: np.ndarray) -> dict[str, Any]:
    final = score(fitted.model_, trial)
    y = trial.test.y
    blocks = blocks_of(trial.features.data, trial.split.test) if trial.features and trial.split else None
    change = final.hits.astype(float) - baseline.hits
    metrics: dict[str, Any] = {
        "accuracy": final.accuracy,
        "balanced_accuracy": final.balanced_accuracy,
        "pool_accuracy": with_shares(final.recall, pool_shares),
        "recall": final.recall,
        "rate": decay_rate(fitted.model_.losses),
    }
    weightings = {
        "accuracy": None,
        "balanced_accuracy": np.ones_like(pool_shares),
        "pool_accuracy": pool_shares,
    }
    for name, weights in weightings.items():
        metrics[f"{name}_gain_se"] = 0.0 if final.exact else gain_error(change, y, blocks, weights)
    diverged = fitted.status_ == Status.DIVERGED or np.isnan(final.accuracy)
    if diverged:
        metrics = {name: value * np.nan for name, value in metrics.items()}
    labeled = np.bincount(trial.sampled.y, minlength=len(pool_shares)) / len(trial.sampled.y)
    return metrics | {
        "baseline_accuracy": baseline.accuracy,
        "baseline_balanced_accuracy": baseline.balanced_accuracy,
        "baseline_pool_accuracy": with_shares(baseline.recall, pool_shares),
        "baseline_recall": baseline.recall,
        "share_shift": ((pool_shares - labeled)[labeled > 0] ** 2 / labeled[labeled > 0]).sum(),
        "iterations": np.int32(fitted.n_iter_),
        "status": np.int8(Status.DIVERGED if diverged else fitted.status_),
        **fitted.records_,
    }


def _classes(model: Fitted, rows: np.ndarray) -> np.ndarray:
    return predicted(model, rows, model.scores(rows)) if len(rows) else np.empty(0, int)


def _collapsed(trial: Trial, fitted: Algorithm) -> np.ndarray:
    """For each class, whether it got far fewer of the pseudo-labels than of the labels."""
    labels = fitted.pseudo_labels_[fitted.pseudo_labels_ >= 0]
    y = trial.labeled.y
    k = len(trial.classes)
    expected = np.bincount(y, minlength=k) / len(y) * len(labels)
    return (np.bincount(labels, minlength=k) < COLLAPSE * expected) & (expected >= 10)
