"""How a cube was made, from its attributes: the config and the provenance."""

import json
import sys

import xarray as xr
import yaml

from selftrain.core.mappings import from_pairs

PLAIN = {"devices": "Devices", "backends": "Backends", "source": "Source snapshot"}
MAPPINGS = {"versions": "Versions", "code_keys": "Code keys", "inputs": "Input hashes"}


class _CompactDumper(yaml.SafeDumper):
    """Writes a config as people do: one setting a line, with its list in brackets."""


_CompactDumper.add_representer(
    list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)
)


def config_yaml(cube: xr.Dataset) -> str:
    """The resolved config; empty if the cube has none."""
    if "config" not in cube.attrs:
        return ""
    config = json.loads(cube.attrs["config"], object_hook=from_pairs)
    return yaml.dump(config, Dumper=_CompactDumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def provenance(cube: xr.Dataset) -> dict[str, list[str]]:
    """The lines under each heading; none where the cube records nothing."""
    lines = {label: [str(cube.attrs[key])] if cube.attrs.get(key) else [] for key, label in PLAIN.items()}
    for key, label in MAPPINGS.items():
        lines[label] = [f"{name}: {value}" for name, value in json.loads(cube.attrs.get(key, "{}")).items()]
    lines["Format version"] = [str(cube.attrs["format_version"])] if "format_version" in cube.attrs else []
    return lines
