"""Applies `--set NAME=VALUE` to a config that has been read."""

import fnmatch
from typing import Any

from selftrain.core.errors import UserError, suggestion
from selftrain.pipeline.config import yaml_file

SPELLINGS = {"lambda": "lam", "λ": "lam", "δ̃": "delta_tilde"}
_TOP = ("seed", "device", "shard_minutes", "experiments", "figures", "tables")


def assigned(document: dict[str, Any], assignment: str) -> dict[str, Any]:
    """A copy with one value replaced. NAME is EXPERIMENT.SETTING, or a path from the top of the config."""
    place = f"--set {assignment}"
    name, has_value, text = assignment.partition("=")
    path = [part.strip() for part in name.split(".")]
    if not has_value or not all(path) or not text.strip():
        raise UserError(f"{place}: should be EXPERIMENT.SETTING=VALUE, such as demo.trials=30.")
    value = yaml_file.parsed(text, place)

    experiments = document.get("experiments")
    names = list(experiments) if isinstance(experiments, dict) else []
    if len(path) > 2 and path[0] == "experiments" and "experiments" not in names:
        path = path[1:]
    first, *setting = path
    matching = [name for name in names if fnmatch.fnmatchcase(name, first)] if setting else []
    for name in matching:
        document = _with(document, ["experiments", name, *setting], value)
    if matching:
        return document
    if first in _TOP:
        return _with(document, path, value)
    if setting:
        hint = suggestion(first, {name: name for name in names})
        raise UserError(f"{place}: there is no experiment {first}.{hint} The config has: {', '.join(names)}.")
    raise UserError(
        f"{place}: name the experiment too, as in {next(iter(names), 'demo')}.{first}={text}, "
        f"or all of them, as in '*.{first}={text}'."
    )


def _with(mapping: Any, path: list[str], value: Any) -> dict[str, Any]:
    """A copy, since YAML's aliases let experiments share their mappings."""
    mapping = dict(mapping) if isinstance(mapping, dict) else {}
    first, *rest = path
    dotted = ".".join(path)
    # As in a config, an option under its dotted name may be a list to sweep.
    is_option = len(rest) == 1 and first.endswith("_options")
    if rest and not is_option and dotted not in mapping:
        return mapping | {yaml_file.Unquoted(first): _with(mapping.get(first), rest, value)}
    for key in list(mapping):
        if key != dotted and (
            SPELLINGS.get(key, key) == SPELLINGS.get(dotted, dotted) or key.startswith(f"{dotted}.")
        ):
            del mapping[key]
    return mapping | {yaml_file.Unquoted(dotted): value}
