"""An experiment: one task's settings, some of which are axes."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

S = TypeVar("S", bound=BaseModel)

FIXED_DIMENSIONS = ("M", "N", "lam", "delta_tilde")


def coordinate_labels(values: list[Any]) -> list[Any]:
    """An axis's values as NetCDF can hold them: all numbers, all booleans, or else all text."""
    kinds = {type(value) for value in values}
    if kinds <= {int, float} or kinds == {bool}:
        return values
    return [value if isinstance(value, str) else json.dumps(value, sort_keys=True) for value in values]


def in_order(values: list[Any]) -> list[Any]:
    """An axis's values, sorted by their labels."""
    return [value for _, value in sorted(zip(coordinate_labels(values), values, strict=True))]


@dataclass(frozen=True)
class Experiment(Generic[S]):
    """A validated entry of a config's `experiments`."""

    name: str
    task: str
    title: str
    trials: int
    base: S  # where a setting is an axis, `axes` overrides it
    axes: dict[str, list[Any]]  # sorted values; "a.b" sweeps entry b of the mapping a
    files: dict[str, Path] = field(default_factory=dict)  # input files, by the name that the config gives
    facts: dict[str, Any] = field(default_factory=dict)  # what the task learnt from them
    code: dict[str, str] = field(default_factory=dict)  # the keys of the user's own code, by its reference

    def values(self, setting: str) -> list[Any]:
        """All the values that a setting takes."""
        return self.axes[setting] if setting in self.axes else [getattr(self.base, setting)]

    @property
    def dimensions(self) -> dict[str, list[Any]]:
        """The cube's dimensions before `trial`, in order, with their values."""
        others = sorted(set(self.axes) - set(FIXED_DIMENSIONS))
        return {name: self.values(name) for name in (*others, *FIXED_DIMENSIONS)}

    @property
    def size(self) -> int:
        """The number of cells."""
        return math.prod(map(len, self.axes.values()))

    def cell(self, values: dict[str, Any]) -> S:
        """The settings at one value of each axis."""
        update: dict[str, Any] = {}
        for name, value in values.items():
            mapping, dot, entry = name.partition(".")
            if dot:
                update.setdefault(mapping, dict(getattr(self.base, mapping)))[entry] = value
            else:
                update[name] = value
        return self.base.model_copy(update=update)

    def cells(self) -> Iterator[S]:
        """Every cell, in the cube's order."""
        dimensions = self.dimensions
        for values in itertools.product(*dimensions.values()):
            yield self.cell(dict(zip(dimensions, values, strict=True)))

    def resolved(self) -> dict[str, Any]:
        """The experiment as a config would give it, with every default filled in."""
        settings = self.base.model_dump(mode="json")
        return {"task": self.task, "title": self.title, "trials": self.trials, **settings, **self.axes}
