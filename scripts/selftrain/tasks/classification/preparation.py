"""Finds an experiment's input files, and settles `all` and `auto` from what they hold."""

import itertools
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.data.inputs import companions
from selftrain.tasks.classification import sizes
from selftrain.tasks.classification.dataset import Reading
from selftrain.tasks.classification.facts import Facts, facts_of
from selftrain.tasks.classification.models import custom, names
from selftrain.tasks.classification.settings import BUILT_IN
from selftrain.tasks.classification.settings import ClassificationSettings as Cell

READING = ("target", "id", "ignore", "minus_one", "decimal", "encoding")
GAUSSIANS = Facts("vectors", [sizes.GAUSSIAN_INPUTS], [0, 1], [2**30, 2**30], 0, 0, [], [], "two_gaussians")


def prepare(experiment: Experiment[Cell], folder: Path, digest: Callable[[Path], str]) -> Experiment[Cell]:
    base, files, data, roles = experiment.base, {}, {}, {}
    for dataset in experiment.values("dataset"):
        typed = {"dataset": dataset, "unlabeled": base.unlabeled, "test": base.test}
        roles[dataset] = {
            role: name for role, name in typed.items() if name and (role != "dataset" or name not in BUILT_IN)
        }
        for role, name in list(roles[dataset].items()):
            files[name] = path = folder / Path(name).expanduser()
            if dataset == "two_gaussians":
                raise UserError(
                    f"{role} = {name} cannot go with dataset = two_gaussians, which draws its own rows."
                )
            if not path.exists():
                raise UserError(f"{role} = {name}: there is no file or folder {path}. Nothing is downloaded.")
            for number, companion in enumerate(companions(path)):
                roles[dataset][f"{role}-{number}"] = beside = str(Path(name).with_name(companion.name))
                files[beside] = companion
        paths = {role: files[name] for role, name in roles[dataset].items()}
        data[dataset] = GAUSSIANS if dataset == "two_gaussians" else _facts(base, dataset, paths, digest)
    code = {model: _code(model, folder) for model in experiment.values("model")}
    facts = {"data": data, "roles": roles, "code": code}
    own = {name: entry.key for name, entry in code.items() if entry.key}
    return _settled(replace(experiment, files=files, facts=facts, code=own))


def _facts(base: Cell, dataset: str, paths: dict[str, Path], digest: Callable[[Path], str]) -> Facts:
    options = {name: getattr(base, name) for name in READING}
    reading = Reading(paths.get("dataset", "digits"), paths.get("unlabeled"), paths.get("test"), **options)
    try:
        return facts_of(reading, list(paths.values()), digest)
    except UserError as error:
        raise UserError(f"dataset = {dataset}: {error}") from None


def _code(model: str, folder: Path) -> custom.Code:
    if model in ("auto", *names.NEURAL, *names.CLASSICAL):
        return custom.Code("", model in names.NEURAL)
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", model):
        known = ", ".join([*names.CLASSICAL, *names.NEURAL])
        raise UserError(f"model = {model} should be one of {known}, or package.module:factory.")
    return custom.code_of(model, folder)


def default_model(dataset: str, facts: Facts) -> str:
    return {"digits": "lda", "two_gaussians": "least_squares"}.get(
        dataset, "cnn" if facts.kind == "images" else "logistic"
    )


def _settled(experiment: Experiment[Cell]) -> Experiment[Cell]:
    """Where `dataset` or `test_size` is an axis, `all` is as many as every cell has."""
    data: dict[str, Facts] = experiment.facts["data"]
    splits = list(itertools.product(data.values(), experiment.values("test_size")))
    if experiment.values("N") == ["all"]:
        if lacking := [name for name, facts in data.items() if not facts.unlabeled]:
            raise UserError(
                f"N is required, since no row of {lacking[0]} is unlabeled.\n"
                "Set N to the number of labels to use; the other rows join the pool with their labels hidden."
            )
        experiment = _with(experiment, "N", max(1, min(facts.trainable(size) for facts, size in splits)))
    if experiment.values("M") == ["all"]:
        N = max(experiment.values("N"))
        pools = [
            sizes.GAUSSIAN_POOL if f is GAUSSIANS else f.unlabeled + f.trainable(size) - N
            for f, size in splits
        ]
        experiment = _with(experiment, "M", max(0, min(pools)))
    if (
        experiment.values("model") == ["auto"]
        and len(models := {default_model(*item) for item in data.items()}) == 1
    ):
        experiment = _with(experiment, "model", models.pop())
    return experiment


def _with(experiment: Experiment[Cell], name: str, value: Any) -> Experiment[Cell]:
    axes = experiment.axes | ({name: [value]} if name in experiment.axes else {})
    return replace(experiment, base=experiment.cell({name: value}), axes=axes)
