"""Trains on all of a data set's labels, with no test rows, for an export or a `SelfTrainer`."""

import weakref
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from selftrain.core.streams import stream_key
from selftrain.io.dataset import Dataset
from selftrain.io.split import split_of
from selftrain.semi_supervised import calibration, class_shares
from selftrain.semi_supervised.base import Algorithm, Context, PseudoLabeler
from selftrain.semi_supervised.models.blend import Blend
from selftrain.semi_supervised.models.estimators import Calibration
from selftrain.semi_supervised.models.learner import Fitted, TrainingSet, model_seed, predicted
from selftrain.semi_supervised.models.specification import ModelSpec
from selftrain.semi_supervised.trial import fitted_on, trial_from


class FinalFit:
    """Has fitted the labeled-only `baseline`, and can self-train from it on up to M rows of the pool."""

    def __init__(self, data: Dataset, model: ModelSpec, algorithm: Algorithm, M: int, seed: int) -> None:
        self._split = split_of(data, stream_key(seed, 0, "split"), held_out=0, N=len(data.y))
        self._algorithm, self._is_neural, self.seed = algorithm, model.is_neural, seed
        self.features = fitted_on(data, self._split, model.is_neural)
        self.trial = trial_from(self.features, self._split._replace(test=self._split.test[:0]), M)
        self.learner = model.learner(self.trial)
        self.training_sets: dict[int, TrainingSet] = {}  # of each model that is still held
        self.baseline = self._train(TrainingSet(*self.trial.labeled, labeled=len(self._split.labeled)))

    def _train(self, rows: TrainingSet, iteration: int = 0) -> Fitted:
        model = self.learner.fit(rows, model_seed(self.seed, 0))
        self.training_sets[id(model)] = rows
        weakref.finalize(model, self.training_sets.pop, id(model))
        return model

    def self_trained(self) -> Algorithm:
        """A fitted copy of the algorithm."""
        return self._run(replace(self._algorithm), slice(None), self.trial.pool.x, self.baseline)

    def _run(
        self, algorithm: Algorithm, labeled: np.ndarray | slice, pool: np.ndarray, teacher: Fitted
    ) -> Algorithm:
        x, y = self.trial.labeled
        context = Context(
            n_classes=len(self.trial.classes),
            train=self._train,
            stream=partial(stream_key, self.seed, 0),
            estimated_shares=lambda: self._pool_shares,  # once, for the model and all its folds
        )
        return algorithm.fit(x[labeled], y[labeled], pool, teacher, context)

    def calibration(self, model: Fitted) -> Calibration:
        """For the baseline's model or the self-trained one, from the rows that each fold holds out."""
        (x, y), k = self.trial.labeled, len(self.trial.classes)
        groups = self.features.data.split_groups
        folds = calibration.folds_of(y, np.arange(len(y)) if groups is None else groups[self._split.labeled])
        scores = np.empty((0, k))
        guesses = np.empty(0, int)
        rows = np.empty(0, int)
        labels_seen = np.zeros(len(y))  # of each row's class, by the fold that holds it out
        for fold in range(calibration.FOLDS):
            is_kept = folds != fold
            kept_counts = np.bincount(y[is_kept], minlength=k)
            labels_seen[~is_kept] = kept_counts[y[~is_kept]]
            held_out = np.flatnonzero(~is_kept & (labels_seen > 0))
            can_be_fitted = 1 < np.count_nonzero(kept_counts) < is_kept.sum()
            if len(rows) >= calibration.ENOUGH_ROWS or not len(held_out) or not can_be_fitted:
                continue
            refitted = self._on_fold(is_kept, self_trained=model is not self.baseline)
            latest = refitted.scores(x[held_out])
            if not np.isnan(latest).any():
                scores = np.concatenate([scores, latest])
                rows = np.append(rows, held_out)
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
        if isinstance(self._algorithm, PseudoLabeler) and isinstance(self._algorithm.class_shares, list):
            return np.array(self._algorithm.class_shares)
        pool = self.features.of(self._split.pool[: class_shares.MOST_POOL])
        return class_shares.ShareEstimator(*self.trial.labeled, len(self.trial.classes)).shares_in(pool)

    def _on_fold(self, is_kept: np.ndarray, *, self_trained: bool) -> Fitted:
        x, y = self.trial.labeled
        if isinstance(self.baseline, Blend):
            teacher: Fitted = self.baseline.refitted(TrainingSet(x, y, len(y)), is_kept)
        else:
            teacher = self._train(TrainingSet(x[is_kept], y[is_kept], int(is_kept.sum())))
        if not self_trained:
            return teacher
        algorithm = replace(self._algorithm)
        if self._is_neural and hasattr(algorithm, "max_iterations"):
            algorithm.max_iterations = 1  # each round costs as much as the first fit
        return self._run(algorithm, is_kept, self.trial.pool.x[: calibration.MOST_POOL], teacher).model_
