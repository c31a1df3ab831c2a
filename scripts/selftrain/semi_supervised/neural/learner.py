"""The torch models as a `Learner`."""

import hashlib
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from selftrain.semi_supervised.models.learner import Problem, TrainingSet
from selftrain.semi_supervised.neural.checkpoints import Checkpoint
from selftrain.semi_supervised.neural.classifier import Model, build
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
        with isolated(seed, self._device), torch.enable_grad():
            classifier = build(self._problem, self._model).to(self._device)
            training = Training(classifier, self._recipe)
            weights = {name: parameter.shape for name, parameter in classifier.named_parameters()}
            saved = Checkpoint(checkpoint, self._identity(rows, seed, weights))
            state = saved.read()
            if state is not None:
                training.restore(state)
            if not training.finished:
                training.run(rows, self._residence.place(rows.x), seed, saved)
        return FittedNetwork(classifier.eval(), training.losses, self._problem, self._residence)

    def load(self, dumped: bytes) -> FittedNetwork:
        saved = torch.load(io.BytesIO(dumped), map_location="cpu", weights_only=True)
        with isolated(0, self._device):
            classifier = build(self._problem, self._model)
        classifier.load_state_dict(saved["weights"])
        return FittedNetwork(
            classifier.to(self._device).eval(), saved["losses"], self._problem, self._residence
        )

    def _identity(self, rows: TrainingSet, seed: int, weights: dict[str, torch.Size]) -> str:
        """What a checkpoint must agree on. Inputs count by shape alone, as they may take gigabytes."""
        settings = (int(seed), self._recipe, weights, rows.x.shape, rows.labeled, rows.lam, rows.stretch)
        return hashlib.sha256(repr(settings).encode() + rows.y.astype(np.int64).tobytes()).hexdigest()
