"""What the published cubes say about how they were made."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.user_code.loader import is_user_code, references
from selftrain.io.cube_file import open_cube
from selftrain.pipeline.results.manifests import CUBE, cube_folders


@dataclass(frozen=True)
class Provenance:
    """The attributes of one cube."""

    folder: str  # relative to results/
    name: str
    seed: int
    settings: dict[str, Any]
    partial: bool
    source: str
    code_keys: dict[str, str]
    inputs: dict[str, str]
    versions: dict[str, str]
    config_folder: str
    user_code: dict[str, str]  # keys by reference, or "" where they are not recorded
    user_files: dict[str, str]
    user_inputs: dict[str, str]
    user_source: str
    written: float  # the file's date


def read_provenance(results: Path) -> list[Provenance]:
    """One entry a cube. An experiment's complete cube comes before its partial one."""
    return [_of_cube(folder, folder.relative_to(results)) for folder in cube_folders(results)]


def _references(settings: dict[str, Any]) -> dict[str, str]:
    """Release 0.1.0 recorded only the names of the user's code."""
    return dict.fromkeys(filter(is_user_code, references(settings)), "")


def _of_cube(folder: Path, relative: Path) -> Provenance:
    with open_cube(folder / CUBE) as cube:
        attrs = cube.attrs
    try:
        config = json.loads(attrs["config"])
        ((name, settings),) = config["experiments"].items()
        return Provenance(
            folder=relative.as_posix(),
            # A run publishes under the experiment's name, so a folder that was renamed gives its new one.
            name=relative.parts[0]
            if re.fullmatch(r"[A-Za-z0-9][\w-]*", relative.parts[0], re.ASCII)
            else name,
            seed=int(config["seed"]),
            settings=settings,
            partial=bool(attrs.get("partial")),
            source=str(attrs["source"]),
            code_keys=json.loads(attrs["code_keys"]),
            inputs=json.loads(attrs["inputs"]),
            versions=json.loads(attrs["versions"]),
            config_folder=attrs.get("config_folder", "."),
            user_code=json.loads(attrs["user_code"]) if "user_code" in attrs else _references(settings),
            user_files=json.loads(attrs.get("user_files", "{}")),
            user_inputs=json.loads(attrs.get("user_inputs", "{}")),
            user_source=attrs.get("user_source", ""),
            written=(folder / CUBE).stat().st_mtime,
        )
    except (KeyError, ValueError, TypeError) as error:
        raise UserError(
            f"{folder / CUBE}: its attributes are incomplete ({error!r}). "
            "`selftrain run` makes the cube again."
        ) from None
