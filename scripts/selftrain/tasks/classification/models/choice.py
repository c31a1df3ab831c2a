"""From a batch's `model` setting to a learner."""

import math
import sys
from typing import Any

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.tasks.classification.models import custom, names
from selftrain.tasks.classification.models.classical import ClassicalLearner
from selftrain.tasks.classification.models.learner import Learner, Problem
from selftrain.tasks.classification.trials import Trial


class Choice:
    def __init__(self, batch: Batch) -> None:
        self.name, self.options = batch.shared["model"], batch.shared["model_options"]
        self.device = batch.device
        self.is_neural = self.name in names.NEURAL
        if not self.is_neural:
            reference, defaults = names.CLASSICAL.get(self.name, (self.name, {}))
            self.options = defaults | self.options
            self.factory = custom.load_factory(reference, batch.folder, batch.shared["model_code"])
            model = self._bound(batch.shared["shape"], batch.shared["classes"])[0]()
            self.is_neural = "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)
            scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
            if not self.is_neural and not (hasattr(model, "get_params") and scores):
                raise UserError(
                    f"model = {self.name} gave a {type(model).__name__}. It should give a torch module, or a "
                    "scikit-learn classifier with predict_proba or decision_function."
                )

    def _bound(self, shape: tuple[int, ...], classes: int) -> tuple[Any, dict[str, Any]]:
        offered = {
            "input_shape": (shape[-1], *shape[:-1]),  # channels first, as torch has them
            **dict.fromkeys(("n_features", "in_features"), math.prod(shape)),
            **dict.fromkeys(("n_classes", "num_classes"), classes),
        }
        return custom.bind(self.name, self.factory, self.options, offered)

    def learner(self, trial: Trial) -> Learner:
        shape, classes = trial.labeled.x.shape[1:], len(trial.classes)
        model, options = (
            (self.name, self.options) if self.name in names.NEURAL else self._bound(shape, classes)
        )
        if self.is_neural:
            from selftrain.tasks.classification.models.neural.learner import NeuralLearner

            moments = (trial.features.centre, trial.features.scale) if trial.features else ((), ())
            return NeuralLearner(Problem(shape, classes, options, self.device, *moments), model)
        try:
            template = model().set_params(**options)
        except ValueError as error:
            raise UserError(f"model_options: {error}") from None
        return ClassicalLearner(self.name, template, classes, built_in=self.name in names.CLASSICAL)
