"""Inputs that a formula refuses: those outside its domain, and those for which it has no answer."""

from collections.abc import Callable
from typing import NamedTuple

from selftrain.core.errors import UserError

LARGEST_COUNT = 1e100  # keeps every product of counts finite


class Infeasible(UserError):
    """Each input is valid, but together they leave the question without an answer."""


class Domain(NamedTuple):
    words: str
    contains: Callable[[float], bool]

    def require(self, **values: float) -> None:
        for name, value in values.items():
            if not self.contains(value):
                raise UserError(f"{name} = {value} should be {self.words}.")


CLASSES = Domain(
    f"a whole number between 2 and {LARGEST_COUNT:g}", lambda k: 2 <= k <= LARGEST_COUNT and k == int(k)
)
COUNT = Domain(f"between 1 and {LARGEST_COUNT:g}", lambda value: 1 <= value <= LARGEST_COUNT)
SHARE = Domain("between 0 and 1", lambda value: 0 <= value <= 1)
OPEN_SHARE = Domain("above 0 and below 1", lambda value: 0 < value < 1)
