"""Rebuilds config files from the cubes, whatever has become of the files that the user ran."""

import json
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from selftrain.core.mappings import from_pairs
from selftrain.pipeline.archive.provenance import Provenance
from selftrain.pipeline.config import yaml_file
from selftrain.pipeline.config.retired import without_retired
from selftrain.pipeline.results.manifests import Exhibit

_HEADER = "# Rebuilt from the cubes by `selftrain archive`, with every default filled in.\n"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML leaves the text 1e3 unquoted, and the config reader would take it for a number.
        plain = yaml_file.scalar(data) == data and data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if plain else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def config_files(
    cubes: list[Provenance],
    settings: dict[str, dict[str, Any]],
    specs: dict[Exhibit, Any],
    warnings: list[str],
) -> dict[str, str]:
    """A config has one seed: config.yaml takes the commonest, and config-seed-SEED.yaml each other one.

    `settings` are by the cube's folder. Each figure or table goes in the config that has its experiments.
    """
    by_seed: dict[int, dict[str, Any]] = {}
    first = {cube.name: cube for cube in reversed(cubes)}  # a complete cube, before its partial one
    names = {name.lower(): name for name in sorted(first, key=lambda name: first[name].written)}
    for name, cube in sorted(first.items()):
        newest = names[name.lower()]
        if newest != name:
            name = next(f"{name}-{number}" for number in count(2) if f"{name}-{number}".lower() not in names)
            names[name.lower()] = name
            warnings.append(
                f"{cube.name} and {newest} differ only in case, so the config calls the first {name}."
            )
        by_seed.setdefault(cube.seed, {})[name] = json.loads(
            json.dumps(without_retired(settings[cube.folder])), object_hook=from_pairs
        )
    files = {}
    for rank, seed in enumerate(sorted(by_seed, key=lambda seed: (-len(by_seed[seed]), seed))):
        document: dict[str, Any] = {"seed": seed, "experiments": by_seed[seed]}
        experiments = set(by_seed[seed])
        for exhibit, spec in specs.items():
            if experiments >= set(spec["experiments"]):
                document.setdefault(f"{exhibit.kind}s", {})[exhibit.name] = spec
        files[f"config-seed-{seed}.yaml" if rank else "config.yaml"] = _text(document)
    return files


def _text(document: dict[str, Any]) -> str:
    return _HEADER + yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def migrate(config: Path) -> None:
    """Take the settings that no longer exist out of an archive's config."""
    try:
        document = yaml.safe_load(config.read_bytes())
        experiments = {name: without_retired(entry) for name, entry in document["experiments"].items()}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, RecursionError):
        return  # a run will say what is wrong with it
    if experiments != document["experiments"]:
        config.write_text(_text(document | {"experiments": experiments}), "utf-8")
