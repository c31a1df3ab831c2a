"""Trains on all of a data set's labels, with no test rows, for an export or a `SelfTrainer`."""

import weakref
from functools import partial
from typing import Any

import numpy as np

from selftrain.core.status import Status
from selftrain.core.streams import stream_key
from selftrain.tasks.classification import algorithms
from selftrain.tasks.classification.dataset import Dataset
from selftrain.tasks.classification.initialize import model_seed
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet
from selftrain.tasks.classification.rounds import Ending, Setting
from selftrain.tasks.classification.split import split_of
from selftrain.tasks.classification.trials import fitted_on, trial_from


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
        setting = Setting(self.trial, self._fit, self.cell, partial(stream_key, self.seed, 0))
        return algorithms.named(self.cell["algorithm"]).run(setting, self.baseline.model)[1]
