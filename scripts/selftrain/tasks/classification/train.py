"""The `train` stage: self-training in each cell, scored against the labeled-only baseline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from selftrain.core.batch import Batch, Output, Units
from selftrain.core.status import Status
from selftrain.core.streams import stream_key
from selftrain.core.syntax import load
from selftrain.core.user_code.loader import at_unit
from selftrain.io.dataset import UNLABELED
from selftrain.io.split import blocks_of
from selftrain.semi_supervised.base import Algorithm, Context
from selftrain.semi_supervised.class_shares import MOST_POOL, ShareEstimator
from selftrain.semi_supervised.models.classical import Linear
from selftrain.semi_supervised.models.learner import (
    Fitted,
    Learner,
    Monitor,
    Point,
    TrainingSet,
    model_seed,
)
from selftrain.semi_supervised.models.specification import ModelSpec
from selftrain.semi_supervised.sizes import CONFIDENCES, GAUSSIAN_TEST, MOST_CONFUSED
from selftrain.semi_supervised.trial import Rows, Trial
from selftrain.tasks.classification import gaussians
from selftrain.tasks.classification.initialize import labeled_only_model
from selftrain.tasks.classification.scores import (
    Score,
    acceptance,
    confusion,
    decay_rate,
    gain_error,
    guessed,
    logistic_scores,
    padded,
    score,
    with_shares,
)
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
        labels = {"class": unit.rows.classes, "predicted": unit.rows.classes, "confidence": list(CONFIDENCES)}
        del unit  # or two trials' rows would be in memory at once
    pieces = list(batch.ended)
    if results:
        trials, cells = np.nonzero(batch.wanted().T)
        arrays = {name: np.array([metrics[name] for metrics in results]) for name in results[0]}
        if "max_iterations" in batch.shared:
            labels["iteration"] = list(range((batch.shared["history"] or batch.shared["max_iterations"]) + 1))
        pieces.append(Units(cells, trials, arrays, labels))
    return Output(batch.assembled(pieces), pieces[-1].labels, bound_to_device=batch.shared["uses_torch"])


def units(batch: Batch) -> Iterator[Unit]:
    """Those that are wanted: trial by trial, and within each cell by cell."""
    spec = model_of(batch)
    with threadpool_limits(1):  # BLAS rounds differently on more threads
        for position, is_wanted in enumerate(batch.wanted().T):
            if is_wanted.any():
                yield from _trial_units(batch, position, np.flatnonzero(is_wanted).tolist(), spec)


def _trial_units(batch: Batch, position: int, cells: list[int], spec: ModelSpec) -> Iterator[Unit]:
    number = batch.trials[position]
    largest_M = max(cell.settings["M"] for cell in batch.cells)
    trial = draw_trial(batch, position, largest_M, keep_images=spec.is_neural)
    learner = spec.learner(trial)
    labeled_only = labeled_only_model(batch, position, learner, trial)
    baseline = score(labeled_only, trial)
    estimator = ShareEstimator(*trial.labeled, len(trial.classes))
    pool_shares = _unlabeled_shares(trial, batch.shared["known_shares"], estimator)
    yardsticks: dict[str, Any] = {**logistic_scores(trial, pool_shares)}
    if trial.features is not None:
        yardsticks |= {f"baseline_{name}": rows for name, rows in acceptance(baseline, trial.test.y).items()}
    shares_among_first = cache(lambda rows: estimator.shares_in(trial.pool.x[:rows]))
    on_pool = cache(lambda rows: guessed(labeled_only, trial.pool.x[:rows]))

    def but_for_limit(index: int) -> str:
        return repr(batch.cells[index].settings | {"max_iterations": None})

    for _, series in groupby(cells, but_for_limit):
        *shorter, longest = series
        rounds: dict[int, Fitted] = {}  # the models that a longer run of the same settings begins with
        for index in (*shorter, longest):
            cell = batch.cells[index]
            settings = batch.shared | cell.settings
            M = min(settings["M"], len(trial.pool.y))  # duplicates and groups of the test rows have left it
            teacher = labeled_only
            if settings["teacher_error"] is not None:
                teacher = Linear(gaussians.weights_with_risk(settings["teacher_error"]), np.zeros(2))
            context = _context(batch, index, number, learner, trial, M, partial(shares_among_first, M))
            context = replace(context, train=partial(_once, context.train, rounds, keep=index != longest))
            algorithm = load(settings["estimator"]).from_settings(settings)
            place = {"N": settings["N"], "M": M} | settings["model_options"] | settings.get("options", {})
            with at_unit(place, number):
                fitted = algorithm.fit(*trial.labeled, trial.pool.x[:M], teacher, context)

            metrics = _metrics(trial, fitted, baseline, pool_shares) | yardsticks
            if settings["history"]:
                metrics |= _histories(fitted.history_, settings["history"])
            first = baseline if fitted.teacher_ is labeled_only else score(fitted.teacher_, trial)
            metrics |= {"teacher_accuracy": first.accuracy, "disagreement": 0.0}
            if fitted.model_ is labeled_only:
                metrics["rate"] = cell.upstream["initialize"]["rate"][position]
            elif rows := min(M, COMPARED):
                guesses = guessed(fitted.model_, trial.pool.x[:rows])
                metrics["disagreement"] = np.mean(guesses != on_pool(rows))
            collapsed = _collapsed(trial, fitted) & (settings.get("class_shares") == "free")
            yield Unit(trial, fitted, metrics, collapsed)


def _once(
    train: Callable[[TrainingSet, int], Fitted],
    rounds: dict[int, Fitted],
    rows: TrainingSet,
    iteration: int,
    *,
    keep: bool,
) -> Fitted:
    model = rounds.pop(iteration) if iteration in rounds else train(rows, iteration)
    if keep:
        rounds[iteration] = model
    return model


def _context(
    batch: Batch,
    cell: int,
    number: int,
    learner: Learner,
    trial: Trial,
    M: int,
    shares: Callable[[], np.ndarray],
) -> Context:
    def train_model(rows: TrainingSet, iteration: int) -> Fitted:
        return learner.fit(rows, model_seed(batch.seed, number), batch.checkpoint(cell, number, iteration))

    def draw_rows(key: np.ndarray, size: float) -> Rows:
        return Rows(*gaussians.draw(key, GAUSSIAN_TEST if size < 1 else int(size)))

    monitor = None
    if batch.shared["history"]:
        # A row of a withheld class is wrong under any label.
        unknown = len(trial.classes) if batch.shared["withheld"] else UNLABELED
        hidden = np.where(trial.pool.y[:M] == UNLABELED, unknown, trial.pool.y[:M])
        monitor = Monitor(lambda model: score(model, trial).accuracy, hidden)
    return Context(
        n_classes=len(trial.classes),
        train=train_model,
        stream=partial(stream_key, batch.seed, number),
        estimated_shares=shares,
        pool_labels=trial.pool.y[:M],
        risk=lambda model: 1 - score(model, trial).accuracy,
        draw_rows=draw_rows if trial.features is None else None,
        monitor=monitor,
    )


def _histories(points: list[Point], iterations: int) -> dict[str, np.ndarray]:
    """From iteration 0. A fit that ended sooner keeps its last values."""
    table = np.array(points + points[-1:] * (iterations + 1 - len(points)), np.float64)
    return dict(zip(("accuracy_history", "pseudo_label_accuracy", "share_kept"), table.T, strict=True))


def _unlabeled_shares(trial: Trial, known: list[float] | None, estimator: ShareEstimator) -> np.ndarray:
    """Among the rows that never had a label, which are those that the user wants labeled."""
    if known is not None:
        return np.array(known)
    pool = trial.pool.x[:0]
    if trial.features is not None:
        rows = np.flatnonzero(trial.features.data.y == UNLABELED)
        pool = trial.features.of(np.random.default_rng(0).permutation(rows)[:MOST_POOL])
    return estimator.shares_in(pool)


def _metrics(trial: Trial, fitted: Algorithm, baseline: Score, pool_shares: np.ndarray) -> dict[str, Any]:
    final = score(fitted.model_, trial)
    y = trial.test.y
    blocks = blocks_of(trial.features.data, trial.split.test) if trial.features and trial.split else None
    is_from_pool = trial.features is not None and len(trial.features.data.scoring_rows)
    change = (final.guesses == y).astype(float) - (baseline.guesses == y)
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
        error = 0.0 if final.exact else gain_error(change, y, blocks, weights)
        metrics[f"{name}_gain_se"] = padded(error, len(y)) if is_from_pool else error
    if trial.features is not None:
        metrics |= acceptance(final, y)
    if len(trial.classes) <= MOST_CONFUSED:
        metrics["confusion"] = confusion(final, trial)
    diverged = fitted.status_ == Status.DIVERGED or np.isnan(final.accuracy)
    if diverged:
        metrics = {name: value * np.nan for name, value in metrics.items()}
    if "confusion" in metrics:
        metrics["baseline_confusion"] = confusion(baseline, trial)
    labeled = np.bincount(trial.labeled.y, minlength=len(pool_shares)) / len(trial.labeled.y)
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


def _collapsed(trial: Trial, fitted: Algorithm) -> np.ndarray:
    """For each class, whether it got far fewer of the pseudo-labels than of the labels."""
    labels = fitted.pseudo_labels_[fitted.pseudo_labels_ >= 0]
    y = trial.labeled.y
    k = len(trial.classes)
    expected = np.bincount(y, minlength=k) / len(y) * len(labels)
    return (np.bincount(labels, minlength=k) < COLLAPSE * expected) & (expected >= 10)
