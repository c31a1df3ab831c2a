"""The torch models as a `Learner`."""

import hashlib
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from selftrain.semi_supervised.models.learner import Problem, TrainingSet
from selftrain.semi_supervised.neural.checkpoints import Checkpoint
from selftrain.semi_supervised.neural.classifier import Classifier, Model, build
from selftrain.semi_supervised.neural.fitted import FittedNetwork
from selftrain.semi_supervised.neural.options import TRAINING, check_shape, resolved, split_options
from selftrain.semi_supervised.neural.residence import Residence
from selftrain.semi_supervised.neural.runtime import isolated
from selftrain.semi_supervised.neural.trainer import Hyperparameters, Training


class NeuralLearner:
    """Trains the built-in network that `model` names, or the module that `model()` builds."""

    def __init__(self, problem: Problem, model: Model) -> None:
        if isinstance(model, str):
            name = model
            options = resolved(model, problem.options)
        else:
            name = ""
            options = split_options(problem.options)[0]
        check_shape(name, options, problem.shape)
        self._problem = replace(problem, options=options)
        self._model = model
        self._recipe = Hyperparameters(**{key: options[key] for key in TRAINING})
        self._device = torch.device(problem.device)
        self._residence = Residence(self._device)

    def fit(self, rows: TrainingSet, seed: int, checkpoint: Path | None = None) -> FittedNetwork:
        if len(rows.y) == 0:
            raise ValueError("There are no rows to train on.")
        monitor = rows.monitor
        accuracy = (lambda classifier: monitor.accuracy(self._fitted(classifier, []))) if monitor else None
        with isolated(seed, self._device), torch.enable_grad():
            classifier = build(self._problem, self._model).placed_on(self._device, self._problem.options)
            training = Training(classifier, self._recipe, rows, self._residence.place(rows.x), seed)
            weights = {name: parameter.shape for name, parameter in classifier.named_parameters()}
            saved = Checkpoint(checkpoint, self._identity(rows, seed, weights))
            state = saved.read()
            if state is not None:
                training.restore(state)
            training.run(saved, accuracy)
            return replace(self._fitted(training.result(), training.losses), history=training.history)

    def _fitted(self, classifier: Classifier, losses: list[float]) -> FittedNetwork:
        return FittedNetwork(classifier, losses, self._problem, self._residence)

    def load(self, dumped: bytes) -> FittedNetwork:
        saved = torch.load(io.BytesIO(dumped), map_location="cpu", weights_only=True)
        with isolated(0, self._device):
            classifier = build(self._problem, self._model)
        classifier.load_state_dict(saved["weights"])
        return self._fitted(classifier.placed_on(self._device, self._problem.options).eval(), saved["losses"])

    def _identity(self, rows: TrainingSet, seed: int, weights: dict[str, torch.Size]) -> str:
        """What a checkpoint must agree on. Inputs count by shape alone, as they may take gigabytes."""
        settings = (int(seed), self._recipe, weights, rows.x.shape, rows.labeled, rows.lam, rows.stretch)
        by_row = rows.y.astype(np.int64).tobytes() + (b"" if rows.weights is None else rows.weights.tobytes())
        return hashlib.sha256(repr(settings).encode() + by_row).hexdigest()
