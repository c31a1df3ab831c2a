"""The `train` stage: self-training in each cell, scored against the labeled-only baseline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from selftrain.core.batch import Batch, Output
from selftrain.core.own_code import at_unit
from selftrain.core.status import Status
from selftrain.core.streams import stream_key
from selftrain.tasks.classification import algorithms, gaussians
from selftrain.tasks.classification.initialize import labeled_only_model, model_seed
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.classical import Linear
from selftrain.tasks.classification.models.learner import Fitted, Learner, TrainingSet, predicted
from selftrain.tasks.classification.rounds import Ending, Setting
from selftrain.tasks.classification.scoring import Score, decay_rate, gain_errors, score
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
        results.append(unit.metrics | {"collapsed": _collapsed(unit)})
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
        metrics = _metrics(trial, ending, baseline)
        metrics["teacher_accuracy"] = (
            baseline if teacher is labeled_only else score(teacher, trial)
        ).accuracy
        metrics["disagreement"] = 0.0
        if ending.model is not labeled_only and (rows := min(settings["M"], COMPARED)):
            metrics["disagreement"] = np.mean(_classes(ending.model, trial.pool.x[:rows]) != on_pool(rows))
        if ending.model is labeled_only:
            metrics["rate"] = cell.upstream["initialize"]["rate"][position]
        yield Unit(trial, teacher, ending, metrics)


def fitter(batch: Batch, cell: int, trial: int, learner: Learner) -> Callable[[TrainingSet, int], Fitted]:
    def fit(rows: TrainingSet, iteration: int) -> Fitted:
        return learner.fit(rows, model_seed(batch.seed, trial), batch.checkpoint(cell, trial, iteration))

    return fit


def _metrics(trial: Trial, ending: Ending, baseline: Score) -> dict[str, Any]:
    final = score(ending.model, trial)
    blocks = blocks_of(trial.features.data, trial.split.test) if trial.features and trial.split else None
    errors = (0.0, 0.0) if final.exact else gain_errors(final.hits, baseline.hits, trial.test.y, blocks)
    metrics: dict[str, Any] = {
        "accuracy": final.accuracy,
        "balanced_accuracy": final.balanced_accuracy,
        "recall": final.recall,
        "accuracy_gain_se": errors[0],
        "balanced_accuracy_gain_se": errors[1],
        "rate": decay_rate(ending.model.losses),
    }
    diverged = ending.status == Status.DIVERGED or np.isnan(final.accuracy)
    if diverged:
        metrics = {name: value * np.nan for name, value in metrics.items()}
    return metrics | {
        "baseline_accuracy": baseline.accuracy,
        "baseline_balanced_accuracy": baseline.balanced_accuracy,
        "baseline_recall": baseline.recall,
        "iterations": np.int32(ending.iterations),
        "status": np.int8(Status.DIVERGED if diverged else ending.status),
        **ending.records,
    }


def _classes(model: Fitted, rows: np.ndarray) -> np.ndarray:
    return predicted(model, rows, model.scores(rows)) if len(rows) else np.empty(0, int)


def _collapsed(unit: Unit) -> np.ndarray:
    """For each class, whether it got far too few of the pseudo-labels."""
    labels, classes, y = unit.ending.labels, unit.rows.classes, unit.rows.labeled.y
    labels = labels[labels >= 0]
    expected = np.bincount(y, minlength=len(classes)) / len(y) * len(labels)
    return (np.bincount(labels, minlength=len(classes)) < COLLAPSE * expected) & (expected >= 10)
