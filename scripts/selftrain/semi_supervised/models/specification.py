"""From the `model` setting to a learner."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from sklearn.base import RegressorMixin

from selftrain.core.errors import UserError
from selftrain.core.syntax import load
from selftrain.core.user_code import loader
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.models.classical import ClassicalLearner
from selftrain.semi_supervised.models.learner import Learner, Problem
from selftrain.semi_supervised.trial import Trial


class ModelSpec:
    """A model that is not built yet: a name, a user's `module:factory` or an estimator, with its options."""

    def __init__(
        self,
        given: Any,
        options: dict[str, Any],
        shape: tuple[int, ...],
        classes: int,
        device: str = "cpu",
        network_defaults: Mapping[str, Any] = {},
    ) -> None:
        """`given` is a model's name, or an estimator. `network_defaults` are the algorithm's."""
        self.name = given if isinstance(given, str) else type(given).__name__
        self.options, self.device, self._network_defaults = options, device, network_defaults
        self.is_neural = self.name in names.NEURAL
        if not self.is_neural and self.name != names.BLEND:
            reference, defaults = names.CLASSICAL.get(self.name, (self.name, {}))
            self.options = defaults | self.options
            self.factory = loader.load(reference) if isinstance(given, str) else lambda: deepcopy(given)
            model = self._bound(shape, classes)[0]()
            self.is_neural = "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)
            is_estimator = hasattr(model, "get_params") and hasattr(model, "fit")
            if not self.is_neural and (not is_estimator or isinstance(model, RegressorMixin)):
                raise UserError(
                    f"model = {self.name} gave a {type(model).__name__}. It should give a torch module, or a "
                    "scikit-learn classifier."
                )

    def _bound(self, shape: tuple[int, ...], classes: int) -> tuple[Any, dict[str, Any]]:
        offered = {
            "input_shape": (shape[-1], *shape[:-1]),  # channels first, as torch has them
            **dict.fromkeys(("n_features", "in_features"), math.prod(shape)),
            **dict.fromkeys(("n_classes", "num_classes"), classes),
        }
        return _bind(self.name, self.factory, deepcopy(self.options), offered)

    def learner(self, trial: Trial) -> Learner:
        shape = trial.labeled.x.shape[1:]
        classes = len(trial.classes)
        if self.name == names.BLEND:  # by name, which keeps it out of other models' keys
            return load(names.BLENDER)(trial.classes, **self.options)
        if not self.is_neural:
            return self.classical(shape, trial.classes)
        from selftrain.semi_supervised.neural.learner import NeuralLearner
        from selftrain.semi_supervised.neural.options import resolved

        if self.name in names.NEURAL:
            model, options = self.name, resolved(self.name, self.options, self._network_defaults)
        else:
            model, options = self._bound(shape, classes)
            options = {**self._network_defaults, **options}
        moments = (trial.features.centre, trial.features.scale) if trial.features else ((), ())
        return NeuralLearner(Problem(shape, classes, options, self.device, *moments), model)

    def classical(self, shape: tuple[int, ...], classes: list[Any]) -> ClassicalLearner:
        model, options = self._bound(shape, len(classes))
        if ":" in self.name and loader.is_user_code(self.name):
            loader.seed_libraries(0)  # every fit clones this one template
        template = model()
        try:
            template.set_params(**options)
        except ValueError as error:
            raise UserError(f"model_options: {error}") from None
        return ClassicalLearner(self.name, template, classes, linear=self.name in names.LINEAR)


def _bind(
    reference: str, factory: Callable[..., Any], options: dict[str, Any], offered: dict[str, Any]
) -> tuple[Callable[[], Any], dict[str, Any]]:
    """The call with those of `offered` and `options` that the factory names, and the options left over."""
    try:
        named = inspect.signature(factory).parameters
    except (TypeError, ValueError):
        raise UserError(f"model = {reference} should name a function or a class written in Python.") from None
    arguments = {name: value for name, value in (offered | options).items() if name in named}
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in named.values()):
        from selftrain.semi_supervised.neural.options import split_options

        arguments |= split_options(options)[1]

    def build() -> Any:
        try:
            return factory(**arguments)
        except Exception as error:
            raise UserError(
                f"model = {reference} failed when called: {type(error).__name__}: {error}\n"
                f"It gets model_options, and any of these that it names: {', '.join(offered)}."
            ) from error

    return build, {name: value for name, value in options.items() if name not in arguments}
