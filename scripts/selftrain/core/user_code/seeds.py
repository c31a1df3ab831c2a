"""Seeds the global generators that a user's code may draw from. Forked jobs would all find them alike."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_FUNCTIONS = {
    "random": ("seed", "getstate", "setstate"),
    "numpy.random": ("seed", "get_state", "set_state"),
    "torch": ("manual_seed", "get_rng_state", "set_rng_state"),
}
_seed: int | None = None


class _Generator(NamedTuple):
    seed: Callable[[int], Any]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]


def seed_libraries(seed: int) -> None:
    """Seed those that are loaded. Any other gets this seed when it is imported within `undisturbed`."""
    global _seed
    _seed = seed
    for generator in _loaded().values():
        generator.seed(seed)


@contextmanager
def undisturbed() -> Iterator[None]:
    """Leaves the generators as they were. An import needs that, as only a job's first unit meets it."""
    global _seed
    seed = _seed
    states = {name: generator.get_state() for name, generator in _loaded().items()}
    try:
        yield
    finally:
        _seed = seed
        for name, generator in _loaded().items():
            if name in states:
                generator.set_state(states[name])
            elif seed is not None:
                generator.seed(seed)


def _loaded() -> dict[str, _Generator]:
    """The generators of the libraries that are imported, and not just on their way."""
    return {
        name: _Generator(*(getattr(sys.modules[name], function) for function in functions))
        for name, functions in _FUNCTIONS.items()
        if all(hasattr(sys.modules.get(name), function) for function in functions)
    }
