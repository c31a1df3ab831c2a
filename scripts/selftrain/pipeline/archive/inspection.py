"""Finds what could run in an unpacked archive, without running any of it."""

import json
import os
from pathlib import Path
from typing import Any

from selftrain.core import syntax
from selftrain.core.errors import UserError
from selftrain.core.files import fingerprint
from selftrain.core.user_code import loader
from selftrain.io.cube_file import open_cube
from selftrain.pipeline.config import yaml_file
from selftrain.pipeline.results.manifests import CUBE, cube_folders

_INERT = {".nc", ".csv", ".json", ".png", ".pdf", ".tex", ".html", ".txt", ".md", ".npz", ".parquet"}


def runnable(payload: Path, configs: list[Path]) -> dict[str, list[str]] | None:
    """The `references` and `cubes` for its record in `trust`; None if nothing in it needs trust."""
    references = set()
    cubes = []
    has_code = any(path.is_file() and path.suffix not in _INERT for path in (payload / "results").rglob("*"))
    for config in configs:
        for settings in _experiments(_document(config)):
            for reference in _references(settings):
                has_code = True
                if not _is_included(reference, settings.get("code_folder"), payload):
                    references.add(reference)
    for folder in cube_folders(payload / "results"):
        with open_cube(folder / CUBE) as cube:
            text = str(cube.attrs["config"])
            has_modules = "user_source" in cube.attrs
        if has_modules or any(map(_references, _experiments(json.loads(text)))):
            cubes.append(fingerprint(text))
    return {"references": sorted(references), "cubes": cubes} if has_code or cubes else None


def _document(config: Path) -> dict[str, Any]:
    document = yaml_file.read(config)
    # Snakemake reads a --configfile before we do, and evaluates one that asks for its templates.
    if keys := [key for key in document if key.startswith("__")]:
        raise UserError(f"{config.name} has the key {keys[0]}, which `selftrain archive` never writes.")
    return document


def _experiments(document: Any) -> list[dict[str, Any]]:
    match document:
        case {"experiments": dict(entries)}:
            return [entry for entry in entries.values() if isinstance(entry, dict)]
    return []


def _references(settings: dict[str, Any]) -> list[str]:
    """An experiment's code, less the models of scikit-learn, where no `code_folder` could stand in for it."""
    models = [] if "code_folder" in settings else loader.references({"model": settings.get("model")})
    others = loader.references({name: value for name, value in settings.items() if name != "model"})
    return [
        reference
        for reference in loader.references(settings)
        if reference in others or reference not in models or not loader.is_plain_model(reference)
    ]


def _is_included(reference: str, code_folder: Any, payload: Path) -> bool:
    folder = os.path.normpath(str(code_folder))
    files = syntax.files_of(reference.partition(":")[0])
    return folder.startswith("results/") and any(os.path.isfile(payload / folder / file) for file in files)
