"""From config files to validated experiments."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from selftrain.core.errors import UserError, suggestion
from selftrain.core.experiment import COMMON, Experiment, coordinate_labels, in_order
from selftrain.core.fields import Names, Positive, PositiveCount, Settings, Text, Whole
from selftrain.core.task import Task
from selftrain.core.text import as_typed
from selftrain.core.user_code import loader
from selftrain.pipeline.config import trust, yaml_file
from selftrain.pipeline.config.assignments import SPELLINGS, assigned
from selftrain.pipeline.config.locations import studies
from selftrain.pipeline.config.tasks import TASKS, built_in, get_task
from selftrain.pipeline.results.manifests import Exhibit
from selftrain.plots.configured.settings import FigureSpec, Selection, TableSpec

MAX_UNITS = 50_000_000
RESERVED_NAMES = ("store", "logs")

Model = TypeVar("Model", bound=BaseModel)
Spec = TypeVar("Spec", bound=Selection)


class _Top(Settings):
    seed: Annotated[Whole, Field(ge=0)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    shard_minutes: Positive | Literal["auto"] = "auto"


class _Common(Settings):
    task: str = next(iter(TASKS))
    title: str | None = None
    trials: PositiveCount | None = None
    metric: Text | None = None
    tune: Names | None = None
    code_folder: Text | None = None


@dataclass(frozen=True)
class Config:
    """A whole config. `source` names it in messages."""

    source: str
    seed: int
    device: str
    shard_minutes: float | None
    experiments: tuple[Experiment[Any], ...]
    exhibits: dict[Exhibit, Selection]  # its `figures` and `tables`


def load_config(
    paths: Sequence[Path], overrides: Mapping[str, Any] | None = None, assignments: Sequence[str] = ()
) -> Config:
    """Read config files, later ones over earlier ones, then Snakemake's `--config`, then `--set`."""
    document: dict[str, Any] = {}
    for layer in (*map(yaml_file.read, paths), _typed(overrides or {})):
        document = _merged(document, layer)
    for assignment in assignments:
        document = assigned(document, assignment)
    # A shipped study's data lies with the user, not beside the study.
    folder = Path.cwd() if paths[-1].resolve() in studies().values() else paths[-1].absolute().parent
    source = f"{paths[-1]} with --set" if assignments else str(paths[-1])
    return parse_config(document, source=source, folder=folder)


def parse_config(document: dict[str, Any], *, source: str, folder: Path) -> Config:
    """Validate a config that is already in memory. Its paths start from `folder`."""
    place = f"{source}: "
    _refuse_unknown(document, [*_Top.model_fields, "experiments", "figures", "tables"], place, _homes)
    top = _validated(_Top, {key: value for key, value in document.items() if key in _Top.model_fields}, place)
    entries = document.get("experiments")
    if not isinstance(entries, dict) or not entries:
        raise UserError(
            f"{place}experiments = {_shown(entries)} should map at least one name to its settings.\n"
            "`selftrain init` writes an example."
        )
    _check_names(entries, f"{place}experiments")
    experiments = []
    units = 0
    for name, entry in entries.items():
        experiment = _experiment(name, entry, folder, f"{place}experiments.{name}")
        experiments.append(experiment)
        units += experiment.size * experiment.trials
        if units > MAX_UNITS:
            raise UserError(
                f"{place}experiments.{name} has {experiment.size:,} cells × trials = {experiment.trials:,}, "
                f"which brings the grid to {units:,} units. The limit is 50 million.\n"
                "Shorten some lists, or lower trials."
            )
    minutes = None if top.shard_minutes == "auto" else top.shard_minutes
    figures = _selections(FigureSpec, document.get("figures") or {}, list(entries), f"{place}figures")
    tables = _selections(TableSpec, document.get("tables") or {}, list(entries), f"{place}tables")
    exhibits: dict[Exhibit, Selection] = {Exhibit("figure", name): spec for name, spec in figures.items()}
    exhibits |= {Exhibit("tabulate", name): _as_ordered(spec, experiments) for name, spec in tables.items()}
    return Config(source, top.seed, top.device, minutes, tuple(experiments), exhibits)


def _selections(model: type[Spec], entries: Any, experiments: list[str], where: str) -> dict[str, Spec]:
    if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
        example = f"`main: {{{model.ROLES[0]}: N}}`"
        raise UserError(f"{where} = {_shown(entries)} should map names to settings, as in {example}.")
    _check_names(entries, where)
    specs = {}
    for name, entry in entries.items():
        place = f"{where}.{name}."
        _refuse_unknown(entry, list(model.model_fields), place)
        spec = _validated(model, entry, place)
        if unknown := [other for other in spec.experiments if other not in experiments]:
            raise UserError(
                f"{place}experiments names {unknown[0]}, but the config has: {', '.join(experiments)}."
            )
        specs[name] = spec.model_copy(
            update={"experiments": tuple(dict.fromkeys(spec.experiments or experiments))}
        )
    return specs


def _as_ordered(spec: TableSpec, experiments: list[Experiment[Any]]) -> TableSpec:
    """A cube's axes are sorted, so a table notes the order in which the config has their values."""
    by_name = {experiment.name: experiment for experiment in experiments}
    order: dict[str, list[str]] = {}
    for role, name in spec.roles.items():
        for experiment in map(by_name.__getitem__, spec.experiments):
            axis = next(iter(respelled({name: None}, experiment.task.settings.model_fields)))
            values = experiment.as_written.get(axis) or [getattr(experiment.base, axis, experiment.name)]
            order.setdefault(role, []).extend(map(as_typed, coordinate_labels(values)))
    return spec.model_copy(
        update={"order": {role: list(dict.fromkeys(texts)) for role, texts in order.items()} | spec.order}
    )


def _typed(value: Any) -> Any:
    """`--config` passes nested values as strings."""
    if isinstance(value, Mapping):
        return {yaml_file.Unquoted(key): _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    return yaml_file.scalar(value) if isinstance(value, str) else value


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in new if isinstance(new[key], dict) and isinstance(old.get(key), dict)]
    return old | new | {key: _merged(old[key], new[key]) for key in both}


def _shown(value: Any) -> str:
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:60]}…"


def _check_names(names: Iterable[str], place: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,119}", name) or name.lower() in RESERVED_NAMES:
            raise UserError(
                f"{place}.{_shown(name)} is not a valid name. Use up to 120 letters, digits, "
                "_ and -, beginning with a letter or digit; `store` and `logs` are taken."
            )
        other = seen.setdefault(name.lower(), name)
        if other != name:
            raise UserError(
                f"{place}.{name} and {place.rpartition(' ')[2]}.{other} differ only in case, "
                "so some file systems would give them one folder. Rename one."
            )


def _refuse_unknown(
    entries: dict[str, Any], known: list[str], place: str, homes: Callable[[], dict[str, str]] = dict
) -> None:
    """`homes` says where the settings of other places belong."""
    for key, value in entries.items():
        if key not in known:
            spellings = {name: name for name in known}
            spellings |= {word: name for word, name in SPELLINGS.items() if name in known}
            home = homes().get(key)
            hint = f" It belongs {home}." if home else suggestion(key, spellings)
            raise UserError(
                f"{place}{key} = {_shown(value)} is not a known setting.{hint}\n"
                f"The settings here are: {', '.join(known)}."
            )


def _homes() -> dict[str, str]:
    """Where each setting belongs."""
    homes = {}
    for task in built_in().values():
        for name in task.settings.model_fields:
            homes[name] = "in an experiment" if name in homes else f"in an experiment with task: {task.name}"
    homes |= dict.fromkeys(COMMON, "in an experiment")
    return homes | dict.fromkeys(_Top.model_fields, "at the top of the config, beside `experiments`")


def _validated(model: type[Model], values: dict[str, Any], place: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        if key not in values:
            raise UserError(f"{place}{key} is required. Add it.") from None
        demands = [
            re.sub(r"^(Value error, |Input )should be ", "", problem["msg"])
            for problem in error.errors()
            if problem["loc"][0] == key
        ]
        wanted = ", or ".join(dict.fromkeys(demands))
        raise UserError(f"{place}{key} = {_shown(values[key])} should be {wanted}.") from None


def respelled(entry: Mapping[str, Any], known: Collection[str], place: str = "") -> dict[str, Any]:
    """With `lam` for `λ` and the like, where that is one of the `known` names."""
    spelled: dict[str, str] = {}
    for key in entry:
        name = SPELLINGS.get(unicodedata.normalize("NFC", key), key)
        name = name if name in known and key not in known else key
        if spelled.setdefault(name, key) != key:
            raise UserError(f"{place}{key} and {spelled[name]} are the same setting, given twice. Keep one.")
    return {name: entry[key] for name, key in spelled.items()}


def _experiment(name: str, entry: Any, folder: Path, where: str) -> Experiment[Any]:
    if not isinstance(entry, dict):
        raise UserError(f"{where} = {_shown(entry)} should be a mapping of settings.")
    place = f"{where}."
    entry = dict(entry)
    common = _validated(_Common, {key: entry.pop(key) for key in COMMON if key in entry}, place)
    code_folder = folder / Path(common.code_folder or "").expanduser()
    references = loader.references(entry | {"task": common.task})
    trust.check_references(references, folder, code_folder, where)
    try:
        task = get_task(common.task, code_folder, entry)
    except UserError as error:
        raise UserError(f"{place}{error}") from None
    for key, step in task.retired.items():
        if entry.pop(key, None) is not None:  # a config that was restored earlier has it as null
            raise UserError(f"{place}{key} is no longer a setting: {step}")
    entry = respelled(entry, task.settings.model_fields, place)
    fields = task.settings.model_fields
    mappings = [key for key, info in fields.items() if info.default == {}]
    nested = {key: entry.pop(key) for key in list(entry) if "." in key and key.split(".")[0] in mappings}
    _refuse_unknown(entry, [*COMMON, *fields], place, _homes)
    options = {}
    if common.task in references:
        entry = _as_written(entry, place)
    elif any(map(loader.is_user_code, references)):
        nested = _as_written(nested, place)
        for key in mappings:
            if isinstance(entry.get(key), dict):
                options[key] = _as_written(dict(sorted(entry[key].items())), f"{place}{key}.")

    lists = {
        key: value
        for key, value in (entry | nested).items()
        if isinstance(value, list) and key not in task.never_axes and key not in mappings
    }
    for key, items in lists.items():
        if not items:
            raise UserError(f"{place}{key} = [] is empty. Give at least one value.")
    first = entry | {key: items[0] for key, items in lists.items() if key in entry}
    base = _validated(task.settings, first, place).model_copy(update=options)
    for key, items in lists.items():
        if key in entry:
            lists[key] = [
                getattr(_validated(task.settings, first | {key: item}, place), key) for item in items
            ]
    typed = {key for key, info in fields.items() if info.annotation is not Any and key not in task.rules}
    axes = {
        key: _axis(items, f"{place}{key}", typed=key in entry and key in typed)
        for key, items in sorted(lists.items())
    }

    given = common.model_dump(include={"metric", "code_folder"}, exclude_none=True)
    if common.tune is not None:
        given["tune"] = list(respelled(dict.fromkeys(common.tune), fields))
        _check_tuning(given["tune"], task, axes, f"{place}tune = {_shown(given['tune'])}")
    title = common.title or name
    trials = common.trials or task.trials
    experiment = Experiment(
        name, task, title, trials, base, axes, folder, code_folder, given, as_written=lists
    )
    fixed = {key: value for key, value in nested.items() if key not in axes}
    lowest = {key: values[0] for key, values in axes.items() if key in entry}
    return replace(experiment, base=experiment.cell(fixed | lowest))


def _as_written(arguments: dict[str, Any], place: str) -> dict[str, Any]:
    written = {}
    for name, value in arguments.items():
        try:
            written[str(name)] = yaml_file.as_written(value)
        except UserError as error:
            raise UserError(f"{place}{name} {error}") from None
    return written


def _check_tuning(names: list[str], task: Task[Any], axes: Collection[str], place: str) -> None:
    if names and not task.tunable:
        raise UserError(
            f"{place} is not for task = {task.name}, whose trials share rows. Remove it: the interval of the "
            "gain is widened for the choice of a cell."
        )
    if "M" in names:
        raise UserError(f"{place} names M, which tells the control from the other arm. Remove M.")
    if unswept := [name for name in names if name not in axes]:
        raise UserError(
            f"{place} names {unswept[0]}, which is not an axis. Give it a list of values, or tune some of: "
            f"{', '.join(name for name in axes if name != 'M') or 'nothing, as no other setting is swept'}."
        )


def _axis(values: list[Any], place: str, *, typed: bool) -> list[Any]:
    kinds = {type(value) for value in values}
    if typed and str in kinds and kinds & {int, float}:
        raise UserError(
            f"{place} = {_shown(values)} mixes numbers and rules. Put the rules in a second experiment."
        )
    seen = set()
    for label in coordinate_labels(values):
        if label in seen:
            raise UserError(f"{place} = {_shown(values)} lists {_shown(label)} twice. Keep one.")
        seen.add(label)
    return in_order(values)
