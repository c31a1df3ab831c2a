"""Makes cubes and figures under temporary names, and publishes them by atomic replacement."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from selftrain.pipeline.files import file_digest, replacing, temporary_beside
from selftrain.pipeline.published import CUBE, PARTIAL, Stamp, figures_key
from selftrain.pipeline.source import Source
from selftrain.pipeline.store import Index


def publish_cube(folder: Path, layout: dict[str, Any], index: Index, *, partial: bool = False) -> None:
    from selftrain.pipeline.cube import write_cube

    with replacing(folder / CUBE) as temporary:
        absent = write_cube(temporary, layout, index, partial=partial)
    Stamp(folder, "cube").write("" if partial else layout["key"], [CUBE], partial=absent > 0)
    if not partial:
        shutil.rmtree(folder / PARTIAL, ignore_errors=True)


def publish_figures(folder: Path, source: Source) -> list[str]:
    """Draw the summary and figures of the cube in `folder`, and return its findings."""
    from selftrain.pipeline.opening import open_cube
    from selftrain.report.experiment import describe

    stamp, staging = Stamp(folder, "figures"), temporary_beside(folder / CUBE)
    key = figures_key(file_digest(folder / CUBE), source)
    staging.mkdir()
    try:
        with open_cube(folder / CUBE) as cube:
            findings, notes = describe(cube, staging), json.loads(cube.attrs.get("notes", "[]"))
        names = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            os.replace(staging / name, folder / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    # Only files that an earlier drawing made are removed: the user may keep their own here.
    for name in stamp.read().get("files", {}).keys() - set(names):
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    stamp.write(key, names, findings=findings, notes=notes)
    return findings
