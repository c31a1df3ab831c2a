"""Tries `model_options` while planning. A pass is cached, so that later plans load no scikit-learn."""

import warnings
from contextlib import nullcontext
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from selftrain.core import caches
from selftrain.core.errors import UserError
from selftrain.core.files import fingerprint
from selftrain.core.user_code import loader
from selftrain.semi_supervised.models import names


def check_options(
    model: str, options: dict[str, Any], shape: list[int], classes: list[Any], folder: Path
) -> None:
    is_own = model not in names.CLASSICAL
    code = loader.find(model, folder).key if is_own else ""
    entry = f"options-{fingerprint([model, repr(options), shape, classes, code, _library()])}"
    if caches.read(entry) is None:
        with (
            warnings.catch_warnings(action="ignore"),
            loader.inspected(model, folder) if is_own else nullcontext(),
        ):
            _try(model, options, shape, classes)
        caches.write(entry, b"")


@cache
def _library() -> str:
    return version("scikit-learn")


def _try(model: str, options: dict[str, Any], shape: list[int], classes: list[Any]) -> None:
    import numpy as np

    from selftrain.semi_supervised.models.class_options import recoded
    from selftrain.semi_supervised.models.learner import TrainingSet
    from selftrain.semi_supervised.models.specification import ModelSpec

    spec = ModelSpec(model, options, tuple(shape), len(classes))
    if spec.is_neural:
        return
    learner = spec.classical((int(np.prod(shape)),), classes)
    parameters = learner.template.get_params()
    recoded(parameters, classes, [])
    try:
        for part in (learner.template, *parameters.values()):
            if hasattr(part, "_parameter_constraints") and not isinstance(part, type):
                part._validate_params()
    except ValueError as error:
        raise UserError(f"model_options: {error}") from None
    if (
        model in names.CLASSICAL
    ):  # Only a fit finds options that do not go together. The user's own may take long.
        y = np.arange(4 * len(classes)) % len(classes)
        x = (
            np.random.default_rng(0)
            .normal(size=(len(y), min(int(np.prod(shape)), len(y))))
            .astype(np.float32)
        )
        learner.fit(TrainingSet(x, y, len(y)), 0)
