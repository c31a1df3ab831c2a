"""Finds an experiment's input files, and settles `all` and `auto` from what they hold."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.files import fingerprint
from selftrain.core.user_code import loader
from selftrain.io.inputs import companions
from selftrain.tasks.classification import algorithms, sizes
from selftrain.tasks.classification.encoders.finding import SUGGESTED, found
from selftrain.tasks.classification.facts import Facts, facts_of
from selftrain.tasks.classification.models import names
from selftrain.tasks.classification.settings import BUILT_IN
from selftrain.tasks.classification.settings import ClassificationSettings as Cell
from selftrain.tasks.classification.source import Source

READING = (
    "target",
    "id",
    "ignore",
    "minus_one",
    "merge_labels",
    "decimal",
    "encoding",
    "header",
    "date_order",
    "types",
    "groups",
    "time",
)
GAUSSIANS = Facts("vectors", [sizes.GAUSSIAN_INPUTS], [0, 1], [2**30, 2**30], 0, 0, [], [], "two_gaussians")


def prepare(experiment: Experiment[Cell], digest: Callable[[Path], str]) -> Experiment[Cell]:
    base, data, paths = experiment.base, {}, {}
    files: dict[str, Path] = {}
    how = {name: getattr(base, name) for name in READING}
    encoder = base.encoder and found(base.encoder, experiment.folder, digest)
    if encoder and encoder["revision"] is None:
        files[str(base.encoder)] = Path(encoder["name"])
    for dataset in experiment.values("dataset"):
        typed = {
            "dataset": None if dataset in BUILT_IN else dataset,
            "unlabeled": base.unlabeled,
            "test": base.test,
            "previous_export": base.previous_export,
        }
        roles: dict[str, Any] = {}
        inputs = {}
        for role, name in typed.items():
            if not name:
                continue
            roles[role] = inputs[name] = path = experiment.folder / Path(name).expanduser()
            if dataset == "two_gaussians":
                raise UserError(
                    f"{role} = {name} cannot go with dataset = two_gaussians, which draws its own rows."
                )
            if not path.exists():
                raise UserError(f"{role} = {name}: there is no file or folder {path}. Nothing is downloaded.")
            inputs |= {str(Path(name).with_name(other.name)): other for other in companions(path)}
        reading = Source.of(roles | how)
        try:
            facts = GAUSSIANS if dataset == "two_gaussians" else facts_of(reading, [*inputs.values()], digest)
        except UserError as error:
            raise UserError(f"dataset = {dataset}: {error}") from None
        if encoder:
            facts = _encoded(facts, encoder, [*map(digest, inputs.values())], f"encoder = {base.encoder}")
        data[dataset], paths[dataset] = facts, {role: str(path) for role, path in roles.items()}
        files |= inputs
    known = {
        "data": data,
        "cautions": [],
        "paths": paths,
        "reading": how,
        "encoder": {"encoder": encoder} if encoder else {},
        "uses_torch": {model: _uses_torch(model, experiment) for model in experiment.values("model")},
        "signatures": _signatures(experiment),
    }
    return _settled(replace(experiment, files=files, facts=known))


def _encoded(facts: Facts, encoder: dict[str, Any], files: list[str], place: str) -> Facts:
    """Pictures are read again at the encoder's size, so their `files` are in the content."""
    if facts.kind != encoder["takes"] or (facts.kind == "table" and not facts.texts):
        wanted = (
            "images"
            if encoder["takes"] == "images"
            else "a table with a column of free text, which `types` can name"
        )
        hint = f" For images, try {SUGGESTED['images']}." if facts.kind == "images" else ""
        raise UserError(f"{place} takes {wanted}, and the dataset is no such thing.{hint}")
    if facts.kind == "images":
        return replace(
            facts,
            kind="vectors",
            shape=[encoder["width"]],
            content=fingerprint([facts.content, encoder["digest"], files]),
        )
    shape = [facts.shape[0] + facts.texts * (encoder["width"] - sizes.MOST_WORDS)]
    return replace(facts, shape=shape, content=fingerprint([facts.content, encoder["digest"]]))


def _uses_torch(model: str, experiment: Experiment[Cell]) -> bool:
    if model in ("auto", *names.NEURAL, *names.CLASSICAL):
        return model in names.NEURAL
    if not loader.REFERENCE.fullmatch(model):
        known = ", ".join([*names.CLASSICAL, *names.NEURAL])
        raise UserError(f"model = {model} should be one of {known}, or package.module:factory.")
    try:
        return "torch" in loader.find(model, experiment.code_folder).imports
    except UserError as error:
        raise UserError(f"model = {model}: {error}") from None


def _signatures(experiment: Experiment[Cell]) -> dict[str, dict[str, Any]]:
    """The parameters of each algorithm of the user's own."""
    signatures = {}
    for name in experiment.values("algorithm"):
        if loader.REFERENCE.fullmatch(name):
            from selftrain.tasks.classification.own_algorithm import signature

            try:
                signatures[name] = signature(name, experiment.code_folder)
            except UserError as error:
                raise UserError(f"algorithm = {name}: {error}") from None
        elif name not in algorithms.names():
            known = ", ".join(algorithms.names())
            raise UserError(f"algorithm = {name} should be one of {known}, or module:function.")
    taken = {name for parameters in signatures.values() for name in parameters}
    for option in next(experiment.cells()).algorithm_options:
        if option not in taken and "**" not in taken:
            raise UserError(f"algorithm_options.{option} is no parameter of the algorithm. Remove it.")
    return signatures


def default_model(dataset: str, facts: Facts) -> str:
    return {"digits": "lda", "two_gaussians": "least_squares"}.get(
        dataset, "cnn" if facts.kind == "images" else "logistic"
    )


def most_rows(experiment: Experiment[Cell], facts: Facts, N: int | None = None) -> tuple[int, int]:
    """The most labeled rows that a data set can give every cell, and its pool beside `N` of them."""
    trainable = min(map(facts.trainable, experiment.values("test_size")))
    N = trainable if N is None else min(N, trainable)
    return N, facts.unlabeled + trainable - N


def _settled(experiment: Experiment[Cell]) -> Experiment[Cell]:
    """`all` is as many as the largest data set has. A smaller one gives what it has."""
    data: dict[str, Facts] = experiment.facts["data"]
    if experiment.values("N") == ["all"]:
        if lacking := [name for name, facts in data.items() if not facts.unlabeled]:
            raise UserError(
                f"N is required, since no row of {lacking[0]} is unlabeled.\n"
                "Set N to the number of labels to use; the other rows join the pool with their labels hidden."
            )
        experiment = _with(experiment, "N", max(1, *(most_rows(experiment, f)[0] for f in data.values())))
    N = max(experiment.values("N"))
    pool = max(
        sizes.GAUSSIAN_POOL if f is GAUSSIANS else most_rows(experiment, f, N)[1] for f in data.values()
    )
    *smaller, largest = experiment.values("M")
    if largest == "all":
        experiment = _with(experiment, "M", pool)
    elif any(facts.unlabeled and 0 < pool < largest <= facts.rows for facts in data.values()):
        # Labeling more rows shrinks the pool, and the same config should still run.
        values = [*(M for M in smaller if pool > M), pool]
        axes = experiment.axes | ({"M": values} if "M" in experiment.axes else {})
        cut = f"M = {largest:,} is more than the pool has, so it is taken as {pool:,}."
        facts = experiment.facts | {"cautions": [cut]}
        experiment = replace(experiment, base=experiment.cell({"M": values[0]}), axes=axes, facts=facts)
    if (
        experiment.values("model") == ["auto"]
        and experiment.values("algorithm") != ["auto"]
        and len(models := {default_model(*item) for item in data.items()}) == 1
    ):
        experiment = _with(experiment, "model", models.pop())
    return experiment


def _with(experiment: Experiment[Cell], name: str, value: Any) -> Experiment[Cell]:
    axes = experiment.axes | ({name: [value]} if name in experiment.axes else {})
    return replace(experiment, base=experiment.cell({name: value}), axes=axes)
