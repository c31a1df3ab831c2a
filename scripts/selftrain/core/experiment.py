"""An experiment: one task's settings, some of which are axes."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel

from selftrain.core.mappings import to_json

if TYPE_CHECKING:
    from selftrain.core.task import Task

S = TypeVar("S", bound=BaseModel)
COMMON = ("task", "title", "trials", "metric", "tune", "code_folder")  # the settings of any task
TUNED = ("eta", "beta", "lam", "steps", "max_iterations", "weight_decay", "warmup", "threshold")  # by default


def coordinate_labels(values: list[Any]) -> list[Any]:
    """An axis's values as NetCDF can hold them: all numbers, all booleans, or else all text."""
    kinds = {type(value) for value in values}
    if kinds == {bool} or (
        kinds <= {int, float} and not any(type(v) is int and abs(v) >> 63 for v in values)
    ):
        return values
    labels = [_label(value, sort_keys=True) for value in values]
    if len(set(labels)) < len(labels):  # mappings may differ only in their order
        return [_label(value, sort_keys=False) for value in values]
    return labels


def _label(value: Any, *, sort_keys: bool) -> str:
    if isinstance(value, str):
        return value
    if sort_keys:
        return json.dumps(json.loads(json.dumps(value)), sort_keys=True)  # as text, all keys can be compared
    return json.dumps(to_json(value))


def in_order(values: list[Any]) -> list[Any]:
    """An axis's values, sorted by their labels."""
    return [value for _, value in sorted(zip(coordinate_labels(values), values, strict=True))]


@dataclass(frozen=True)
class Experiment(Generic[S]):
    """A validated entry of a config's `experiments`."""

    name: str
    task: Task[S]
    title: str
    trials: int
    base: S  # where a setting is an axis, `axes` overrides it
    axes: dict[str, list[Any]]  # sorted values; "a.b" sweeps entry b of the mapping a
    folder: Path  # the config's, where its paths start
    code_folder: Path  # where the user's own modules are
    common: dict[str, Any]  # `metric`, `tune` and `code_folder` as they are given, if they are
    files: dict[str, Path] = field(default_factory=dict)  # input files, by the name that the config gives
    metadata: Any = None  # what the task learnt from them
    as_written: dict[str, list[Any]] = field(default_factory=dict)  # `axes`, in the config's order

    def values(self, setting: str) -> list[Any]:
        """All the values that a setting takes."""
        return self.axes[setting] if setting in self.axes else [getattr(self.base, setting)]

    @property
    def dimensions(self) -> dict[str, list[Any]]:
        """The cube's dimensions before `trial`, in order, with their values."""
        others = sorted(set(self.axes) - set(self.task.always_axes))
        return {name: self.values(name) for name in (*others, *self.task.always_axes)}

    @property
    def tuned(self) -> list[str]:
        """The axes over which each arm is tuned."""
        return [name for name in self.common.get("tune", TUNED) if name in self.axes and self.task.tunable]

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
        """The experiment as a config in JSON would give it, with every default filled in."""
        mappings = {name: value for name, value in self.base if isinstance(value, dict)}
        settings = self.base.model_dump(mode="json") | to_json(mappings | self.axes) | self.common
        return {"task": self.task.name, "title": self.title, "trials": self.trials, **settings}
