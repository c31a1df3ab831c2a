"""Finds an experiment's input files, and settles `all` and `auto` from what they hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.files import fingerprint
from selftrain.core.user_code import loader
from selftrain.io.formats import ReadOptions, companions
from selftrain.semi_supervised import algorithms, sizes
from selftrain.semi_supervised.encoders.lookup import SUGGESTED, find_encoder
from selftrain.semi_supervised.models import names
from selftrain.tasks.classification.metadata import DataSummary, summary_of
from selftrain.tasks.classification.settings import BUILT_IN
from selftrain.tasks.classification.settings import ClassificationSettings as Cell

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
GAUSSIANS = DataSummary(
    kind="vectors",
    shape=[sizes.GAUSSIAN_INPUTS],
    classes=[0, 1],
    counts=[2**30, 2**30],
    unlabeled=0,
    test=0,
    notes=[],
    warnings=[],
    content="two_gaussians",
)


@dataclass(frozen=True)
class InputMetadata:
    """What an experiment's files and code hold. It is the experiment's `metadata`."""

    data: dict[str, DataSummary]  # by the value of `dataset`
    paths: dict[str, dict[str, str]]  # likewise, and then by the setting that names each
    reading: dict[str, Any]  # the `READING` settings
    encoder: dict[str, Any] | None
    torch_models: set[str]
    signatures: dict[str, dict[str, Any]]  # the parameters of each algorithm of the user's own
    warnings: tuple[str, ...] = ()

    def uses_torch(self, model: str) -> bool:
        return model in names.NEURAL or model in self.torch_models


def prepare(experiment: Experiment[Cell], digest: Callable[[Path], str]) -> Experiment[Cell]:
    base = experiment.base
    data = {}
    paths = {}
    files: dict[str, Path] = {}
    how = {name: getattr(base, name) for name in READING}
    encoder = find_encoder(base.encoder, experiment.folder, digest) if base.encoder else None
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
        reading = ReadOptions.of(roles | how)
        try:
            if dataset == "two_gaussians":
                summary = GAUSSIANS
            else:
                summary = summary_of(reading, [*inputs.values()], digest)
        except UserError as error:
            raise UserError(f"dataset = {dataset}: {error}") from None
        if encoder:
            summary = _encoded(summary, encoder, [*map(digest, inputs.values())], f"encoder = {base.encoder}")
        data[dataset], paths[dataset] = summary, {role: str(path) for role, path in roles.items()}
        files |= inputs
    torch_models = {model for model in experiment.values("model") if _uses_torch(model, experiment)}
    known = InputMetadata(data, paths, how, encoder, torch_models, _signatures(experiment))
    return _settled(replace(experiment, files=files, metadata=known))


def _encoded(summary: DataSummary, encoder: dict[str, Any], files: list[str], place: str) -> DataSummary:
    """Pictures are read again at the encoder's size, so their `files` are in the content."""
    if summary.kind != encoder["takes"] or (summary.kind == "table" and not summary.texts):
        if encoder["takes"] == "images":
            wanted = "images"
        else:
            wanted = "a table with a column of free text, which `types` can name"
        hint = f" For images, try {SUGGESTED['images']}." if summary.kind == "images" else ""
        raise UserError(f"{place} takes {wanted}, and the dataset is no such thing.{hint}")
    if summary.kind == "images":
        return replace(
            summary,
            kind="vectors",
            shape=[encoder["width"]],
            content=fingerprint([summary.content, encoder["digest"], files]),
        )
    shape = [summary.shape[0] + summary.texts * (encoder["width"] - sizes.MOST_WORDS)]
    return replace(summary, shape=shape, content=fingerprint([summary.content, encoder["digest"]]))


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
            from selftrain.semi_supervised.custom_algorithm import signature

            try:
                signatures[name] = signature(name, experiment.code_folder)
            except UserError as error:
                raise UserError(f"algorithm = {name}: {error}") from None
        elif name not in algorithms.names():
            known = ", ".join(algorithms.names())
            raise UserError(f"algorithm = {name} should be one of {known}, or module:function.")
    taken = {name for parameters in signatures.values() for name in parameters}
    taken.update(*map(_option_names, experiment.values("algorithm")))
    for option in next(experiment.cells()).algorithm_options:
        if option not in taken and "**" not in taken:
            raise UserError(f"algorithm_options.{option} is no parameter of the algorithm. Remove it.")
    return signatures


def _option_names(algorithm: str) -> list[str]:
    """The settings of a built-in algorithm that only `algorithm_options` can give."""
    if loader.REFERENCE.fullmatch(algorithm):
        return []
    return [name for name in algorithms.named(algorithm).setting_names() if name not in Cell.model_fields]


def checked_options(cell: Cell) -> dict[str, Any]:
    """Those of `algorithm_options` that a built-in algorithm has as fields, in the types of the fields."""
    options = {}
    for name in cell.algorithm_options.keys() & _option_names(cell.algorithm):
        value = cell.algorithm_options[name]
        kind = get_type_hints(algorithms.named(cell.algorithm), include_extras=True)[name]
        try:
            options[name] = TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            raise UserError(f"algorithm_options.{name} = {value}: {error.errors()[0]['msg']}.") from None
    return options


def default_model(dataset: str, summary: DataSummary) -> str:
    return {"digits": "lda", "two_gaussians": "least_squares"}.get(
        dataset, "cnn" if summary.kind == "images" else "logistic"
    )


def most_rows(experiment: Experiment[Cell], summary: DataSummary, N: int | None = None) -> tuple[int, int]:
    """The most labeled rows that a data set can give every cell, and its pool beside `N` of them."""
    trainable = min(map(summary.trainable, experiment.values("test_size")))
    N = trainable if N is None else min(N, trainable)
    return N, summary.unlabeled + trainable - N


def _settled(experiment: Experiment[Cell]) -> Experiment[Cell]:
    """`all` is as many as the largest data set has. A smaller one gives what it has."""
    data: dict[str, DataSummary] = experiment.metadata.data
    if experiment.values("N") == ["all"]:
        if lacking := [name for name, summary in data.items() if not summary.unlabeled]:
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
    elif any(summary.unlabeled and 0 < pool < largest <= summary.rows for summary in data.values()):
        # Labeling more rows shrinks the pool, and the same config should still run.
        values = [*(M for M in smaller if pool > M), pool]
        axes = experiment.axes | ({"M": values} if "M" in experiment.axes else {})
        cut = f"M = {largest:,} is more than the pool has, so it is taken as {pool:,}."
        summary = replace(experiment.metadata, warnings=(cut,))
        experiment = replace(experiment, base=experiment.cell({"M": values[0]}), axes=axes, metadata=summary)
    uses_model = any(algorithms.named(name).own_model is None for name in experiment.values("algorithm"))
    models = {default_model(*item) for item in data.items()}
    if experiment.values("model") == ["auto"] and uses_model and len(models) == 1:
        experiment = _with(experiment, "model", models.pop())
    return experiment


def _with(experiment: Experiment[Cell], name: str, value: Any) -> Experiment[Cell]:
    axes = experiment.axes | ({name: [value]} if name in experiment.axes else {})
    return replace(experiment, base=experiment.cell({name: value}), axes=axes)
