"""Pins the libraries: those that the cubes name as they were then, and the rest as they are installed."""

import re
import tomllib
from importlib import metadata
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from selftrain.pipeline.archive.provenance import Provenance
from selftrain.pipeline.config.locations import PROJECT

# A library that only some platforms need, such as CUDA's, is left for pip to choose.
_BY_PLATFORM = re.compile("platform|os_name")
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "PIL": "pillow"}  # cubes record the names of modules


def project_table() -> dict[str, Any]:
    """The `version`, `requires-python` and `dependencies` of the running release."""
    if (PROJECT / "pyproject.toml").is_file():  # an editable install's metadata may be out of date
        project = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        return {key: project[key] for key in ("version", "requires-python", "dependencies")}
    installed = metadata.distribution("selftrain")
    return {
        "version": installed.version,
        "requires-python": installed.metadata["Requires-Python"],
        "dependencies": [line for line in installed.requires or [] if "extra ==" not in line],
    }


def pinned_requirements(cubes: list[Provenance]) -> str:
    """The text of requirements.txt. It holds names and versions only, never a path or a URL."""
    recorded = _recorded(cubes)
    pythons = recorded.pop("python", [])
    recorded.pop("selftrain", None)
    pins = _installed(recorded) | recorded
    lines = [f"# Computed with Python {', '.join(map(str, pythons))}."] if pythons else []
    for name, versions in sorted(pins.items()):
        # An index does not serve local builds such as 2.13.0+cpu under that name.
        line = f"{name}=={versions[-1].public}"
        if name in recorded:
            line += f"  # computed with {', '.join(map(str, versions))}"
        lines.append(line)
    return "".join(f"{line}\n" for line in lines)


def _recorded(cubes: list[Provenance]) -> dict[str, list[Version]]:
    found: dict[str, set[Version]] = {}
    for cube in cubes:
        for name, versions in cube.versions.items():
            for text in versions.split(", "):
                if re.fullmatch(r"\w[\w.-]*", name) and (version := _version(text)):
                    found.setdefault(canonicalize_name(_DISTRIBUTIONS.get(name, name)), set()).add(version)
    return {name: sorted(versions) for name, versions in found.items()}


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def _installed(recorded: dict[str, list[Version]]) -> dict[str, list[Version]]:
    """The installed versions of all that selftrain needs, directly or not."""
    pins: dict[str, list[Version]] = {}
    waiting = [Requirement(line) for line in project_table()["dependencies"]]
    while waiting:
        needed = waiting.pop()
        name = canonicalize_name(needed.name)
        marker = needed.marker
        if name in pins or (
            marker and (_BY_PLATFORM.search(str(marker)) or not marker.evaluate({"extra": ""}))
        ):
            continue
        try:
            installed = metadata.metadata(name)
        except metadata.PackageNotFoundError:
            continue
        if version := _version(installed["Version"]):
            pins[name] = [version]
            # Another release of this library may not accept the versions that suit the installed one.
            if recorded.get(name, [version])[-1].public == version.public:
                waiting += map(Requirement, installed.get_all("Requires-Dist") or [])
    return pins
