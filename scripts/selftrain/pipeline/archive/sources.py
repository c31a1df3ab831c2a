"""Finds the code that made each cube, and lays it out as a project that pip can install."""

import json
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from selftrain.core.errors import UserError
from selftrain.pipeline.archive.provenance import Provenance
from selftrain.pipeline.archive.requirements import project_table
from selftrain.pipeline.config.locations import PACKAGE, workflow_files
from selftrain.pipeline.plan.source import KEPT_KEYS, Source, files_below
from selftrain.pipeline.results.manifests import RESTORED, SNAPSHOTS

_PYPROJECT = """\
[build-system]
requires = ["hatchling>=1.25"]
build-backend = "hatchling.build"

[project]
name = "selftrain"
{project}

[project.scripts]
selftrain = "selftrain.cli.main:main"

[tool.hatch.build.targets.wheel]
packages = ["selftrain"]
ignore-vcs = true
"""


class Code(NamedTuple):
    """One version of the package."""

    source: Source
    digest: str
    files: dict[str, bytes]  # the whole project, with pyproject.toml at its top


def find_code(results: Path, cubes: list[Provenance], warnings: list[str]) -> dict[str, Code]:
    """The code of each cube, by the cube's folder. A cube whose code is gone has a warning instead."""
    restored = sorted(path.parent for path in (results / RESTORED).glob("source/*/pyproject.toml"))
    # Restored code comes first, because it brings the workflow that it ran with.
    known = [_code(Source(folder / "selftrain"), files_below(folder)) for folder in restored]
    running = _running()
    for digest in sorted({cube.source for cube in cubes}):
        if re.fullmatch("[0-9a-f]+", digest):
            known += _stored(results / SNAPSHOTS / f"{digest}.zip", running)
    known.append(running)

    snapshots = {}
    for cube in cubes:
        if code := next((code for code in known if code.digest == cube.source), None):
            snapshots[cube.folder] = code
        elif code := next((code for code in known if _computes(code.source, cube)), None):
            snapshots[cube.folder] = code
            warnings.append(
                f"{cube.folder}: the exact source that made this cube is gone. "
                "The archive holds a version whose numerical code is the same."
            )
        else:
            warnings.append(
                f"{cube.folder}: the source that made this cube is NOT in the archive: "
                f"{SNAPSHOTS}/{cube.source}.zip is missing or damaged, and the installed code differs."
            )
    return snapshots


def _code(source: Source, others: dict[str, bytes]) -> Code:
    return Code(source, source.digest(), others | source.files)


def _running() -> Code:
    project = "\n".join(f"{key} = {json.dumps(value)}" for key, value in project_table().items())
    files = {
        **{f"selftrain/{name}": content for name, content in files_below(PACKAGE).items()},
        **workflow_files(),
        "pyproject.toml": _PYPROJECT.format(project=project).encode(),
    }
    return _code(Source(), files)


def _stored(path: Path, running: Code) -> Iterator[Code]:
    """A run's snapshot, if it is readable. What a snapshot does not hold comes from the running release."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as snapshot:
                snapshot.extractall(folder)
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
            return
        others = {
            name: content for name, content in running.files.items() if name not in running.source.files
        }
        yield _code(Source(Path(folder, "selftrain")), others | files_below(Path(folder)))


def _computes(source: Source, cube: Provenance) -> bool:
    with suppress(UserError):  # it cannot be parsed
        kept = {source.key(function) for function in json.loads(source.files.get(KEPT_KEYS, b"{}"))}
        return all(key in kept or key == source.key(function) for function, key in cube.code_keys.items())
    return False
