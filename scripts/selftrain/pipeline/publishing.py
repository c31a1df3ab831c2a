"""Makes cubes, figures and the report under temporary names, and publishes them by atomic replacement."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from selftrain.pipeline.files import file_digest, replacing, temporary_beside, write_bytes
from selftrain.pipeline.published import CUBE, PARTIAL, REPORT, Stamp, cube_folders, figures_key, report_key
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

    key = figures_key(file_digest(folder / CUBE), source)
    stamp = Stamp(folder, "figures")
    with _staged(folder) as staging, open_cube(folder / CUBE) as cube:
        findings, notes = describe(cube, staging), json.loads(cube.attrs.get("notes", "[]"))
        names = _moved(staging, stamp)
    stamp.write(key, names, findings=findings, notes=notes)
    return findings


def publish_report(results: Path, source: Source, first: Sequence[str] = ()) -> list[str]:
    """Write the ledger and the page, with the experiments named `first` on top. Returns the verdicts."""
    from selftrain.pipeline.opening import open_cube
    from selftrain.report.page.render import Section, render
    from selftrain.report.studies import assess, verdict_lines

    key, stamp = report_key(results, source, file_digest), Stamp(results, "report")
    folders = [folder.relative_to(results).as_posix() for folder in cube_folders(results)]
    folders.sort(key=lambda name: [*first, name].index(name))
    with _staged(results) as staging, ExitStack() as stack:
        cubes = {name: stack.enter_context(open_cube(results / name / CUBE)) for name in folders}
        studies = assess(cubes, staging)
        names = _moved(staging, stamp, keep=REPORT)
        sections = [
            Section(name, cube, Stamp(results / name, "figures").read().get("findings", []))
            for name, cube in cubes.items()
        ]
        write_bytes(results / REPORT, render(results, sections, studies).encode())
    verdicts = {
        study.name: {"experiments": study.experiments, "lines": verdict_lines(study)} for study in studies
    }
    stamp.write(key, [*names, REPORT], studies=verdicts)
    return [line for study in verdicts.values() for line in study["lines"]]


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    staging = temporary_beside(folder / CUBE)
    staging.mkdir()
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _moved(staging: Path, stamp: Stamp, keep: str = "") -> list[str]:
    """Put the staged files in place of those that the stamp names. The user's own files are left alone."""
    folder = stamp.folder
    names = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(staging / name, folder / name)
    for name in stamp.read().get("files", {}).keys() - {*names, keep}:
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    return names
