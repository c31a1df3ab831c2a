"""The algorithms. `algorithm: pseudo_label` is the class `PseudoLabel` in pseudo_label.py, and so on."""

import pkgutil
from typing import TYPE_CHECKING

from selftrain.core.syntax import load

if TYPE_CHECKING:
    from selftrain.semi_supervised.base import Algorithm


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def reference(name: str, *, is_class: bool = False) -> str:
    """Where an algorithm is. It is loaded by name, so that no other one is in its units' keys.

    `is_class` tells a user's loss from a user's function.
    """
    if is_class:
        return "selftrain.semi_supervised.custom_loss:CustomLoss"
    if ":" in name:
        return "selftrain.semi_supervised.custom_algorithm:CustomAlgorithm"
    return f"{__name__}.{name}:{name.title().replace('_', '')}"


def named(name: str) -> "type[Algorithm]":
    return load(reference(name))
