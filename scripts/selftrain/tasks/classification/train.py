"""The `train` stage: self-training in each cell, scored against the labeled-only baseline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from selftrain.core.batch import Batch, Output
from selftrain.core.status import Status
from selftrain.core.streams import stream_key
from selftrain.core.user_code.loader import at_unit
from selftrain.tasks.classification import algorithms, gaussians, shares
from selftrain.tasks.classification.dataset import UNLABELED
from selftrain.tasks.classification.initialize import labeled_only_model, model_seed
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.classical import Linear
from selftrain.tasks.classification.models.learner import Fitted, Learner, TrainingSet, predicted
from selftrain.tasks.classification.rounds import Ending, Setting
from selftrain.tasks.classification.scoring import Score, decay_rate, gain_error, score, with_shares
from selftrain.tasks.classification.split import blocks_of
from selftrain.tasks.classification.trials import Trial, draw_trial

COMPARED = 500  # rows of the pool on which the two models' disagreement is measured
COLLAPSE = 0.1  # of a class's share of the labeled rows


@dataclass(frozen=True)
class Unit:
    """One cell of one trial. `selftrain.replay` returns it."""

    rows: Trial
    teacher: Fitted
    ending: Ending
    metrics: dict[str, Any]  # the cube's variables, which are also attributes
    collapsed: np.ndarray  # (classes,) whether each was starved of pseudo-labels

    def __getattr__(self, name: str) -> Any:
        if name != "metrics" and name in self.metrics:
            return self.metrics[name]
        raise AttributeError(name)

    @property
    def model(self) -> Fitted:
        return self.ending.model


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
    choice = Choice.of(batch)
    with threadpool_limits(1):  # BLAS rounds differently on more threads
        for position in range(len(batch.trials)):
            yield from _trial_units(batch, position, choice)


def _trial_units(batch: Batch, position: int, choice: Choice) -> Iterator[Unit]:
    M = max(cell.settings["M"] for cell in batch.cells)
    trial = draw_trial(batch, position, M, keep_images=choice.is_neural)
    learner = choice.learner(trial)
    labeled_only = labeled_only_model(batch, position, learner, trial)
    baseline = score(labeled_only, trial)
    pool_shares = _pool_shares(trial, batch.shared["known_shares"])
    on_pool = cache(lambda rows: _classes(labeled_only, trial.pool.x[:rows]))
    for index, cell in enumerate(batch.cells):
        number = batch.trials[position]
        fit, stream = fitter(batch, index, number, learner), partial(stream_key, batch.seed, number)
        settings, teacher = batch.shared | cell.settings, labeled_only
        settings["M"] = min(settings["M"], len(trial.pool.y))  # kin of the test rows has left the pool
        if settings["teacher_error"] is not None:
            teacher = Linear(gaussians.weights_with_risk(settings["teacher_error"]), np.zeros(2))
        shown = {name: settings[name] for name in ("N", "M")} | settings["model_options"]
        with at_unit(shown | settings.get("options", {}), number):
            run = algorithms.named(settings["algorithm"]).run
            teacher, ending = run(Setting(trial, fit, settings, stream), teacher)
        metrics = _metrics(trial, ending, baseline, pool_shares)
        metrics["teacher_accuracy"] = (
            baseline if teacher is labeled_only else score(teacher, trial)
        ).accuracy
        metrics["disagreement"] = 0.0
        if ending.model is not labeled_only and (rows := min(settings["M"], COMPARED)):
            metrics["disagreement"] = np.mean(_classes(ending.model, trial.pool.x[:rows]) != on_pool(rows))
        if ending.model is labeled_only:
            metrics["rate"] = cell.upstream["initialize"]["rate"][position]
        collapsed = _collapsed(trial, ending) & (settings.get("class_shares") == "free")
        yield Unit(trial, teacher, ending, metrics, collapsed)


def fitter(batch: Batch, cell: int, trial: int, learner: Learner) -> Callable[[TrainingSet, int], Fitted]:
    def fit(rows: TrainingSet, iteration: int) -> Fitted:
        return learner.fit(rows, model_seed(batch.seed, trial), batch.checkpoint(cell, trial, iteration))

    return fit


def _pool_shares(trial: Trial, known: list[float] | None) -> np.ndarray:
    """Among the rows that never had a label, which are those that the user wants labeled."""
    if known is not None:
        return np.array(known)
    pool = trial.pool.x[:0]
    if trial.features is not None:
        rows = np.flatnonzero(trial.features.data.y == UNLABELED)
        pool = trial.features.of(np.random.default_rng(0).permutation(rows)[: shares.MOST_POOL])
    return shares.estimated_shares(*trial.sampled, pool, len(trial.classes))


def _metrics(trial: Trial, ending: Ending, baseline: Score, pool_shares: np.ndarray) -> dict[str, Any]:
    final, y = score(ending.model, trial), trial.test.y
    blocks = blocks_of(trial.features.data, trial.split.test) if trial.features and trial.split else None
    change = final.hits.astype(float) - baseline.hits
    metrics: dict[str, Any] = {
        "accuracy": final.accuracy,
        "balanced_accuracy": final.balanced_accuracy,
        "pool_accuracy": with_shares(final.recall, pool_shares),
        "recall": final.recall,
        "rate": decay_rate(ending.model.losses),
    }
    weightings = {
        "accuracy": None,
        "balanced_accuracy": np.ones_like(pool_shares),
        "pool_accuracy": pool_shares,
    }
    for name, weights in weightings.items():
        metrics[f"{name}_gain_se"] = 0.0 if final.exact else gain_error(change, y, blocks, weights)
    diverged = ending.status == Status.DIVERGED or np.isnan(final.accuracy)
    if diverged:
        metrics = {name: value * np.nan for name, value in metrics.items()}
    labeled = np.bincount(trial.sampled.y, minlength=len(pool_shares)) / len(trial.sampled.y)
    return metrics | {
        "baseline_accuracy": baseline.accuracy,
        "baseline_balanced_accuracy": baseline.balanced_accuracy,
        "baseline_pool_accuracy": with_shares(baseline.recall, pool_shares),
        "baseline_recall": baseline.recall,
        "share_shift": ((pool_shares - labeled)[labeled > 0] ** 2 / labeled[labeled > 0]).sum(),
        "iterations": np.int32(ending.iterations),
        "status": np.int8(Status.DIVERGED if diverged else ending.status),
        **ending.records,
    }


def _classes(model: Fitted, rows: np.ndarray) -> np.ndarray:
    return predicted(model, rows, model.scores(rows)) if len(rows) else np.empty(0, int)


def _collapsed(trial: Trial, ending: Ending) -> np.ndarray:
    """For each class, whether it got far fewer of the pseudo-labels than of the labels."""
    labels, y, k = ending.labels[ending.labels >= 0], trial.labeled.y, len(trial.classes)
    expected = np.bincount(y, minlength=k) / len(y) * len(labels)
    return (np.bincount(labels, minlength=k) < COLLAPSE * expected) & (expected >= 10)
