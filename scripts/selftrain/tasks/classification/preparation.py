"""Finds an experiment's input files and code, and what they hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.files import fingerprint
from selftrain.core.syntax import load
from selftrain.core.user_code import loader
from selftrain.io import downloads
from selftrain.io.formats import ReadOptions, companions
from selftrain.io.labeling.paths import LabelPaths, default_name
from selftrain.semi_supervised import algorithms, sizes
from selftrain.semi_supervised.encoders.lookup import SUGGESTED, find_encoder
from selftrain.semi_supervised.models import names
from selftrain.tasks.classification.metadata import DataSummary, summary_of
from selftrain.tasks.classification.settings import BUILT_IN
from selftrain.tasks.classification.settings import ClassificationSettings as Cell

if TYPE_CHECKING:
    from selftrain.semi_supervised.base import Algorithm
    from selftrain.semi_supervised.custom_algorithm import Signature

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
    signatures: dict[str, "Signature"]  # of each algorithm of the user's own
    warnings: tuple[str, ...] = ()
    has_rules: bool = False  # whether the config gave N as a rule

    def uses_torch(self, model: str) -> bool:
        return model in names.NEURAL or model in self.torch_models

    def reference(self, algorithm: str) -> str:
        is_class = algorithm in self.signatures and self.signatures[algorithm].is_class
        return algorithms.reference(algorithm, is_class=is_class)

    def estimator(self, algorithm: str) -> "type[Algorithm]":
        return load(self.reference(algorithm))


def prepare(experiment: Experiment[Cell], digest: Callable[[Path], str]) -> Experiment[Cell]:
    experiment = _with_labels_file(experiment)
    base = experiment.base
    data = {}
    paths = {}
    files: dict[str, Path] = {}
    how = {name: getattr(base, name) for name in READING}
    encoder = find_encoder(base.encoder, experiment.folder, digest) if base.encoder else None
    if encoder and encoder["revision"] is None:
        files[str(base.encoder)] = Path(encoder["name"])
    for dataset in experiment.values("dataset"):
        roles, inputs = input_files(experiment, dataset)
        reading = ReadOptions.of(roles | how)
        try:
            if dataset == "two_gaussians":
                summary = GAUSSIANS
            else:
                summary = summary_of(reading, [*inputs.values()], digest)
        except UserError as error:
            raise UserError(f"dataset = {dataset}: {error}") from None
        if encoder:
            sources = [path for role, path in roles.items() if role != "labels_file"]
            picture_files = [*map(digest, sources), summary.pictures_digest]
            summary = _encoded(summary, encoder, picture_files, f"encoder = {base.encoder}")
        data[dataset], paths[dataset] = summary, {role: str(path) for role, path in roles.items()}
        # A download is no file of the user's, and an archive need not ask for it.
        files |= {name: path for name, path in inputs.items() if not _is_download(name, experiment)}
    torch_models = {model for model in experiment.values("model") if _uses_torch(model, experiment)}
    known = InputMetadata(data, paths, how, encoder, torch_models, _signatures(experiment))
    experiment = replace(experiment, files=files, metadata=known)
    _check_option_names(experiment)
    return experiment


def _with_labels_file(experiment: Experiment[Cell]) -> Experiment[Cell]:
    """The one that `selftrain label` has written, unless the config names another."""
    name = experiment.base.labels_file or default_name(experiment.name)
    if not experiment.base.labels_file and not (experiment.folder / name).exists():
        return experiment
    if len(experiment.values("dataset")) > 1:
        raise UserError(
            f"dataset is a list, but {name} labels the rows of one. Give each its own experiment."
        )
    return replace(experiment, base=experiment.cell({"labels_file": name}))


def input_files(experiment: Experiment[Cell], dataset: str) -> tuple[dict[str, Any], dict[str, Path]]:
    """The paths that the settings name, by setting; and all the files that are read, by name."""
    base = experiment.base
    typed = {
        "dataset": None if dataset in BUILT_IN else dataset,
        "unlabeled": base.unlabeled,
        "test": base.test,
        "labels_file": base.labels_file,
    }
    roles = {}
    inputs = {}
    for role, name in typed.items():
        if not name:
            continue
        if dataset == "two_gaussians":
            raise UserError(
                f"{role} = {name} cannot go with dataset = two_gaussians, which draws its own rows."
            )
        path = experiment.folder / Path(name).expanduser()
        if role == "dataset" and _is_download(name, experiment):
            roles[role] = inputs[name] = downloads.downloaded(name)
            continue
        if not path.exists():
            named = ", ".join([*BUILT_IN, *downloads.DATASETS])
            hint = f" These need none: {named}." if role == "dataset" else ""
            raise UserError(f"{role} = {name}: there is no file or folder {path}.{hint}")
        roles[role] = inputs[name] = path
        others = [LabelPaths.of(path).rounds] if role == "labels_file" else companions(path)
        inputs |= {str(Path(name).with_name(other.name)): other for other in others if other.exists()}
    return roles, inputs


def _is_download(name: str, experiment: Experiment[Cell]) -> bool:
    return name in downloads.DATASETS and not (experiment.folder / name).exists()


def check_encoder(encoder: dict[str, Any], kind: str, texts: int, place: str) -> None:
    """Refuse one that does not suit data of this kind, with so many columns of text."""
    if kind != encoder["takes"] or (kind == "table" and not texts):
        if encoder["takes"] == "images":
            wanted = "images"
        else:
            wanted = "a table with a column of free text, which `types` can name"
        hint = f" For images, try {SUGGESTED['images']}." if kind == "images" else ""
        raise UserError(f"{place} takes {wanted}, and the dataset is no such thing.{hint}")


def _encoded(summary: DataSummary, encoder: dict[str, Any], files: list[str], place: str) -> DataSummary:
    """Pictures are read again at the encoder's size, so their `files` are in the content."""
    check_encoder(encoder, summary.kind, summary.texts, place)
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


def _signatures(experiment: Experiment[Cell]) -> dict[str, "Signature"]:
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
            raise UserError(
                f"algorithm = {name} should be one of {known}, or module:function or module:Class."
            )
    return signatures


def _check_option_names(experiment: Experiment[Cell]) -> None:
    inputs: InputMetadata = experiment.metadata
    taken = {name for signature in inputs.signatures.values() for name in signature.parameters}
    for algorithm in experiment.values("algorithm"):
        taken.update(_option_names(inputs.estimator(algorithm)))
    for option in next(experiment.cells()).algorithm_options:
        if option not in taken and "**" not in taken:
            if option in Cell.model_fields:
                remedy = f"Set {option} itself, beside `algorithm`."
            else:
                remedy = f"Its options are {', '.join(sorted(taken))}." if taken else "Remove it."
            raise UserError(f"algorithm_options.{option} is no parameter of the algorithm. {remedy}")


def _option_names(estimator: "type[Algorithm]") -> list[str]:
    """Its settings that only `algorithm_options` can give."""
    return [name for name in estimator.setting_names() if name not in (*Cell.model_fields, "options")]


def checked_options(estimator: "type[Algorithm]", given: dict[str, Any]) -> dict[str, Any]:
    """Those of `algorithm_options` that an estimator has as fields, in the types of the fields."""
    options = {}
    for name in given.keys() & _option_names(estimator):
        kind = get_type_hints(estimator, include_extras=True)[name]
        try:
            options[name] = TypeAdapter(kind).validate_python(given[name])
        except ValidationError as error:
            demand = error.errors()[0]["msg"].removeprefix("Value error, ").removeprefix("Input ")
            raise UserError(f"algorithm_options.{name} = {given[name]} {demand}.") from None
    return options
