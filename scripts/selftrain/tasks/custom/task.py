"""Reads a task's settings and stages from the signatures of the user's code."""

import inspect
import math
import os
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.experiment import COMMON, Experiment
from selftrain.core.fields import Count, Names, Positive, Real, Settings, Text, Whole, as_list
from selftrain.core.task import STAGES, Contents, Cost, Recipe, Runtime, Task, Variable
from selftrain.core.user_code import loader

_STAGES = "selftrain.tasks.custom.stages"
_RUNTIME = Runtime((_STAGES,), 0.2, timed=False, alone=True)
_HANDED = {"generate": "data", "initialize": "start"}  # the parameter that gets a stage's result
_OURS: dict[str, Any] = {"higher_is_better": (Names, ()), "unit_seconds": (Positive, 1.0)}
# A parameter of the user's may have one of these names, and then stays theirs.
_UNLESS_THEIRS: dict[str, Any] = {
    "depends_on": (Annotated[tuple[Text, ...], BeforeValidator(as_list)], ()),
    "gpus": (Annotated[Count, Field(le=64)], 0),
}
_TAKEN = (*COMMON, *_OURS, "trial", "status")
_TYPES: dict[str, Any] = {"int": Whole, "float": Real, "bool": bool, "str": str}


class CustomTask(Task[Any]):
    trials = 10
    uses_gpu = False

    def __init__(self, reference: str, folder: Path, given: Collection[str]) -> None:
        """`given` names the settings that the config has."""
        self.name = reference
        self.stages: dict[str, tuple[str, list[str], dict[str, str]]] = {}  # code, settings, other arguments
        with loader.inspected(reference, folder) as target:
            if not inspect.isclass(target):
                signatures = {"train": (reference, loader.parameters(target, required=["seed"]))}
            elif not hasattr(target, "train"):
                raise UserError("the class has no method train. Add it, and any of generate and initialize.")
            else:
                methods = {stage: f"{reference}.{stage}" for stage in STAGES if hasattr(target, stage)}
                signatures = {s: (name, loader.parameters(loader.load(name))) for s, name in methods.items()}
        named = {name for _, parameters in signatures.values() for name in parameters}
        ours = _OURS | {name: field for name, field in _UNLESS_THEIRS.items() if name not in named}
        self.paths = ("depends_on",) if "depends_on" in ours else ()
        self.never_axes = frozenset(ours)
        fields: dict[str, Any] = {}
        for stage, (code, parameters) in signatures.items():
            offered = {"seed": "seed"} | {_HANDED[earlier]: earlier for earlier in self.stages}
            handed = {name: what for name, what in offered.items() if parameters.keys() & {name, "**"}}
            if parameters.pop("**", None):
                parameters |= {
                    name: Parameter(name, Parameter.KEYWORD_ONLY)
                    for name in given
                    if name not in {*named, *ours, *_TAKEN} and name.isidentifier()
                }
            own = {
                name: _field(parameter)
                for name, parameter in parameters.items()
                if name not in offered and (name in given or _is_setting(parameter))
            }
            for name, (_, field) in own.items():
                if name in fields and fields[name][1].default != field.default:
                    raise UserError(f"two stages have different defaults for {name}. Give them the same.")
            fields |= own
            self.stages[stage] = code, list(own), handed
        with warnings.catch_warnings(action="ignore"):  # that a name such as `copy` hides one of pydantic's
            self.settings = create_model("OwnSettings", __base__=Settings, **fields, **ours)

    def prepare(self, experiment: Experiment[Any], digest: Callable[[Path], str]) -> Experiment[Any]:
        files = {}
        for name in experiment.base.depends_on if self.paths else ():
            files[name] = path = experiment.folder / os.path.expanduser(name)
            if not path.exists():
                raise UserError(
                    f"depends_on = {name}: there is no file or folder {path}. "
                    "Put it there, or remove the name."
                )
        # Where they lie is in no key, so that an archive can move them.
        by_name = sorted(files.values(), key=lambda path: path.name)
        return replace(experiment, files=files, metadata={"depends_on": list(map(digest, by_name))})

    def recipes(self, cell: Any, experiment: Experiment[Any]) -> dict[str, Recipe]:
        recipes = {}
        for stage, (code, names, handed) in self.stages.items():
            settings = {"settings": {name: getattr(cell, name) for name in names}}
            # Results of the earlier stages may be large, and of any size, so each cell has its own parts.
            shared, own = ({}, settings) if stage == "train" else (settings, {})
            if experiment.files:
                shared = shared | {"depends_on": experiment.metadata["depends_on"]}
            hints = {"code": code, "handed": handed, "seconds": cell.unit_seconds}
            hints["gpus"] = cell.gpus if "gpus" in self.never_axes else 0
            recipes[stage] = Recipe(f"{_STAGES}:{stage}", shared, own, {"code": code}, hints)
        return recipes

    def cost(self, stage: str, recipe: Recipe, gpu: bool) -> Cost:
        runtime = _RUNTIME._replace(gpus=recipe.unkeyed["gpus"])
        return Cost(
            recipe.unkeyed["seconds"], 1e3, 100, gpu and runtime.gpus > 0, opening=1.0, runtime=runtime
        )

    def contents(self, experiment: Experiment[Any], cells: list[Any]) -> Contents:
        better = {"better": "higher"}
        return Contents(
            None, {name: Variable(name, attrs=better) for name in experiment.base.higher_is_better}
        )

    def replay(self, batch: Batch) -> Any:
        from selftrain.tasks.custom.stages import train

        return {name: array[0, 0].tolist() for name, array in train(batch).arrays.items() if name != "status"}


def _is_setting(parameter: Parameter) -> bool:
    """A default that a config could not spell stays in the code."""
    default = parameter.default
    plain = type(default) in (type(None), bool, int, str) or (
        type(default) is float and math.isfinite(default)
    )
    return default is Parameter.empty or (plain and not parameter.name.startswith("_"))


def _field(parameter: Parameter) -> tuple[Any, Any]:
    """The type that an annotation names, or else the one that a default suggests."""
    name, default = parameter.name, parameter.default
    if name in _TAKEN or name.startswith("_") or (name.startswith("model_") and hasattr(Settings, name)):
        raise UserError(f"its parameter {name} has a name that selftrain needs for itself. Rename it.")
    kind = _TYPES.get(getattr(parameter.annotation, "__name__", str(parameter.annotation)))
    if kind is None:
        kind = bool if type(default) is bool else Annotated[Any, BeforeValidator(lambda v: _like(default, v))]
    elif default is None:
        kind = kind | None
    has_default = default is not Parameter.empty and _is_setting(parameter)
    return kind, Field(default, validate_default=True) if has_default else Field()


def _like(default: Any, value: Any) -> Any:
    """A number in the default's type, where nothing is lost, so that 3 and 3.0 are one value."""
    if type(value) is float and not math.isfinite(value):
        raise ValueError("should be a finite number")
    if {type(default), type(value)} == {int, float} and type(default)(value) == value:
        return type(default)(value)
    return value
