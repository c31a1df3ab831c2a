"""Rebuilds config files from the cubes, whatever has become of the files that the user ran."""

from typing import Any

import yaml

from selftrain.pipeline.archive.provenance import Provenance
from selftrain.pipeline.config import reading as strict_yaml

_HEADER = "# Rebuilt from the cubes by `selftrain archive`, with every default filled in.\n"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML leaves the text 1e3 unquoted, and the config reader would take it for a number.
        plain = strict_yaml.scalar(data) == data and data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if plain else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def config_files(cubes: list[Provenance]) -> dict[str, str]:
    """A config has one seed: config.yaml takes the commonest, and config-seed-SEED.yaml each other one."""
    by_seed: dict[int, dict[str, Any]] = {}
    for cube in cubes:
        if not any(cube.name in experiments for experiments in by_seed.values()):
            by_seed.setdefault(cube.seed, {})[cube.name] = cube.settings
    files = {}
    for rank, seed in enumerate(sorted(by_seed, key=lambda seed: (-len(by_seed[seed]), seed))):
        document = {"seed": seed, "experiments": by_seed[seed]}
        text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
        files[f"config-seed-{seed}.yaml" if rank else "config.yaml"] = _HEADER + text
    return files
