"""Keeps the code of an archive that was restored without --trust from running.

Each such archive leaves a record in results/_untrusted/, of its name, of the `module:name`s in its configs
that lead to installed code, and of the cubes that name any code. Its own modules all lie in that results.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.files import fingerprint, read_record
from selftrain.pipeline.config.locations import RESULTS

UNTRUSTED = "_untrusted"


def check_references(references: Sequence[str], folder: Path, code_folder: Path, place: str) -> None:
    """Refuse an experiment's code if an untrusted archive brought or chose it. `folder` is the config's."""
    for reference in references:
        check_path(code_folder, f"{place} names the code {reference}, which")
        for path, record in _records(folder / RESULTS, RESULTS):
            if reference in record.get("references", ()):
                raise _refusal(f"{place} names the code {reference}, which", path, record)


def check_cube(results: Path, config: str) -> None:
    """Refuse to compute from a cube of an untrusted archive, if it names code. `config` is its attribute."""
    for path, record in _records(results, RESULTS):
        if fingerprint(config) in record.get("cubes", ()):
            raise _refusal("The cube names code, which", path, record)


def check_path(path: Path, what: str) -> None:
    """Refuse what lies in a results folder that holds an untrusted archive. `what` begins the message."""
    for marker, record in _records(path.resolve(), *path.resolve().parents):
        raise _refusal(what, marker, record)


def _records(*folders: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for folder in folders:
        for path in sorted((folder / UNTRUSTED).glob("*.json")):
            yield path, read_record(path)


def _refusal(what: str, path: Path, record: dict[str, Any]) -> UserError:
    archive = record.get("archive", "ARCHIVE.zip")
    return UserError(
        f"{what} comes from {archive}, and that was restored without --trust.\n"
        f"It could do anything that you can. If you trust it, run: selftrain restore {archive} --trust\n"
        f"Or, without the archive at hand, delete {path}."
    )
