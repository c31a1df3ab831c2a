"""Chooses the files of a results folder that go in an archive."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from selftrain.core.files import Digests
from selftrain.core.task import STAGES
from selftrain.pipeline.archive.bag import is_safe, shown
from selftrain.pipeline.publishing.stamps import cube_folders
from selftrain.pipeline.store.index import KEYS, scan

_STAMP = re.compile(r"\.[a-z]+\.json")


def published_files(results: Path, warnings: list[str]) -> list[Path]:
    """Every experiment's folder, the top-level files and the top-level figures."""
    folders = {results / folder.relative_to(results).parts[0] for folder in cube_folders(results)}
    # A zip at the top is an earlier archive, and each would otherwise hold all those before it.
    paths = [path for path in _visible(results) if not path.is_dir() and path.suffix != ".zip"]
    for folder in sorted(folders | {results / "_figures"}):
        if folder.is_dir():
            paths += _below(folder)
    kept = []
    for path in paths:
        if not path.is_file():
            warnings.append(f"{shown(str(path))} is left out, because it is not a plain file.")
        elif not is_safe(f"data/{path.relative_to(results).as_posix()}"):
            warnings.append(f"{shown(str(path))} is left out, because a bag cannot hold its name. Rename it.")
        else:
            kept.append(path)
    return kept


def store_files(results: Path, warnings: list[str]) -> list[Path]:
    """Every sound part, with its group's keys."""
    paths, digests = [], Digests(results)
    for stage in STAGES:
        index = scan(results / "store", stage, digests)
        warnings += [f"{path} is damaged, and is left out." for path in index.damaged]
        for group in index.groups:
            if group.parts:
                paths += [group.folder / KEYS, *(Path(part.path) for part in group.parts)]
    if not paths:
        warnings.append(f"{results / 'store'} holds no parts, so the archive has no store.")
    return paths


def _visible(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [folder / name for name in names if not name.startswith(".") or _STAMP.fullmatch(name)]


def _below(folder: Path) -> Iterator[Path]:
    for path in _visible(folder):
        if path.is_dir() and not path.is_symlink():
            yield from _below(path)
        else:
            yield path
