"""The algorithms. Each is a file here with an `ALGORITHM`, and the file's name is its value in a config.

Planning imports them, so they import scikit-learn only inside `run`.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from selftrain.core.syntax import load

if TYPE_CHECKING:
    from selftrain.tasks.classification.models.learner import Fitted
    from selftrain.tasks.classification.rounds import Ending, Setting

LABELING = ("M", "delta_tilde", "class_shares", "threshold")
BOUNDING = ("noise_ratio", "failure_probability")


class Algorithm(NamedTuple):
    """`check` and `lam` get a cell's settings. `check` also gets `least_rows` for a fit, and `draws_rows`."""

    run: Callable[[Setting, Fitted], tuple[Fitted, Ending]]  # from a teacher: the one it used, and the end
    reads: tuple[str, ...]  # the settings in its units' keys; without M, it uses no pool
    lam: Callable[[dict[str, Any]], float]  # the labeled rows' weight in its last fit
    check: Callable[[dict[str, Any]], None] = lambda cell: None
    bounds: bool = False  # whether it records the pseudo-label paper's bounds
    relabels: bool = True  # whether it has rounds, up to `max_iterations`
    needs_vectors: bool = (
        False  # whether it measures distances, which the raw images of a network do not allow
    )

    @property
    def uses_pool(self) -> bool:
        return "M" in self.reads


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def reference(name: str) -> str:
    """Where an algorithm is. It is loaded by name, so that no other one is in its units' keys."""
    module = "selftrain.tasks.classification.own_algorithm" if ":" in name else f"{__name__}.{name}"
    return f"{module}:ALGORITHM"


def named(name: str) -> Algorithm:
    return load(reference(name))
