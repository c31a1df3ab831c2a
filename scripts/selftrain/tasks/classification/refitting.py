"""Trains on all of a data set's labels, with no test rows, for an export or a `SelfTrainer`."""

import weakref
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from selftrain.core.status import Status
from selftrain.core.streams import stream_key
from selftrain.tasks.classification import algorithms, calibration, shares
from selftrain.tasks.classification.dataset import Dataset
from selftrain.tasks.classification.initialize import model_seed
from selftrain.tasks.classification.models.blending import Blend
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.estimators import Calibration
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet, predicted
from selftrain.tasks.classification.rounds import Ending, Setting
from selftrain.tasks.classification.split import split_of
from selftrain.tasks.classification.trials import Rows, Trial, fitted_on, trial_from


class Refit:
    """Has fitted the labeled-only `baseline`. `cell` holds the settings that its algorithm reads."""

    def __init__(self, data: Dataset, choice: Choice, cell: dict[str, Any], seed: int) -> None:
        rows = split_of(data, stream_key(seed, 0, "split"), held_out=0, N=len(data.y))
        self.cell: dict[str, Any] = cell | {
            "M": min(cell["M"], len(rows.pool)),
            "epsilon": 0.0,
        }  # measuring ε is one more fit
        self.features, self.seed = fitted_on(data, rows, choice.is_neural), seed
        self.trial = trial_from(self.features, rows._replace(test=rows.test[:0]), self.cell["M"])
        self._rows, self._is_neural = rows, choice.is_neural
        self.learner = choice.learner(self.trial)
        self.training_sets: dict[int, TrainingSet] = {}  # of each model that is still held
        baseline = self._fit(TrainingSet(*self.trial.labeled, labeled=len(rows.labeled)), 0)
        self.baseline = Ending(baseline, 0, Status.CONVERGED, np.empty(0, int))

    def _fit(self, training: TrainingSet, iteration: int) -> Fitted:
        model = self.learner.fit(training, model_seed(self.seed, 0))
        self.training_sets[id(model)] = training
        weakref.finalize(model, self.training_sets.pop, id(model))
        return model

    def self_trained(self) -> Ending:
        return self._run(self.trial, self.cell, self.baseline.model)

    def _run(self, trial: Trial, cell: dict[str, Any], teacher: Fitted) -> Ending:
        if cell.get("class_shares") == "estimated":  # once, for the model and its folds
            cell = cell | {"class_shares": self._pool_shares.tolist()}
        setting = Setting(trial, self._fit, cell, partial(stream_key, self.seed, 0))
        return algorithms.named(cell["algorithm"]).run(setting, teacher)[1]

    def calibration(self, model: Fitted) -> Calibration:
        """For the baseline's model or the self-trained one, from the rows that each fold holds out."""
        (x, y), k = self.trial.labeled, len(self.trial.classes)
        ties = self.features.data.ties
        folds = calibration.folds_of(y, np.arange(len(y)) if ties is None else ties[self._rows.labeled])
        scores, guesses, rows = np.empty((0, k)), np.empty(0, int), np.empty(0, int)
        labels_seen = np.zeros(len(y))  # of each row's class, by the fold that holds it out
        for fold in range(calibration.FOLDS):
            is_kept = folds != fold
            kept_counts = np.bincount(y[is_kept], minlength=k)
            labels_seen[~is_kept] = kept_counts[y[~is_kept]]
            held_out = np.flatnonzero(~is_kept & (labels_seen > 0))
            can_be_fitted = 1 < np.count_nonzero(kept_counts) < is_kept.sum()
            if len(rows) >= calibration.ENOUGH_ROWS or not len(held_out) or not can_be_fitted:
                continue
            refitted = self._on_fold(is_kept, self_trained=model is not self.baseline.model)
            latest = refitted.scores(x[held_out])
            if not np.isnan(latest).any():
                scores, rows = np.concatenate([scores, latest]), np.append(rows, held_out)
                guesses = np.append(guesses, predicted(refitted, x[held_out], latest))
        if not len(rows):
            return Calibration()
        is_right = guesses == y[rows]
        weights = self._pool_shares[y[rows]] / np.bincount(y[rows])[y[rows]]
        weights /= weights.sum()
        counts = np.bincount(y, minlength=k)
        accuracy = calibration.expected_accuracy(
            is_right, weights, labels_seen[rows], counts, self._pool_shares
        )
        return calibration.fitted(scores, guesses, is_right, weights, accuracy)

    @cached_property
    def _pool_shares(self) -> np.ndarray:
        if isinstance(self.cell.get("class_shares"), list):
            return np.array(self.cell["class_shares"])
        pool = self.features.of(self._rows.pool[: shares.MOST_POOL])
        return shares.estimated_shares(*self.trial.sampled, pool, len(self.trial.classes))

    def _on_fold(self, is_kept: np.ndarray, *, self_trained: bool) -> Fitted:
        (x, y), baseline = self.trial.labeled, self.baseline.model
        if isinstance(baseline, Blend):
            teacher: Fitted = baseline.refitted(TrainingSet(x, y, len(y)), is_kept)
        else:
            teacher = self._fit(TrainingSet(x[is_kept], y[is_kept], int(is_kept.sum())), 0)
        if not self_trained:
            return teacher
        split = self._rows._replace(labeled=self._rows.labeled[is_kept])
        trial = replace(self.trial, labeled=Rows(x[is_kept], y[is_kept]), split=split)
        cell = self.cell | {"M": min(self.cell["M"], calibration.MOST_POOL)}
        if self._is_neural:  # each round of a network costs as much as its first fit
            cell["max_iterations"] = 1
        return self._run(trial, cell, teacher).model
