"""Makes cubes, figures and the report under temporary names, and publishes them by atomic replacement."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selftrain.core.files import file_digest, fingerprint, replacing, temporary_beside, write_bytes
from selftrain.pipeline.planning.source import Source
from selftrain.pipeline.publishing.stamps import (
    ASSESSING,
    CUBE,
    PARTIAL,
    REPORT,
    Stamp,
    cube_folders,
    figures_key,
    report_key,
)
from selftrain.pipeline.store.index import Index

if TYPE_CHECKING:
    from selftrain.report.claims.ledger import StudyReport
    from selftrain.report.studies import Cubes, Shipped


def publish_cube(folder: Path, layout: dict[str, Any], index: Index, *, partial: bool = False) -> None:
    from selftrain.pipeline.publishing.cube import write_cube

    with replacing(folder / CUBE) as temporary:
        absent = write_cube(temporary, layout, index, partial=partial)
    Stamp(folder, "cube").write("" if partial else layout["key"], [CUBE], partial=absent > 0)
    if not partial:
        shutil.rmtree(folder / PARTIAL, ignore_errors=True)


def publish_figures(results: Path, folder: Path, source: Source, workers: int = 1) -> list[str]:
    """Draw the summary and figures of the cube in `folder`, and return its findings."""
    from selftrain.pipeline.publishing.opening import open_cube
    from selftrain.report.experiment import describe
    from selftrain.report.previews import LARGE, SMALL, Previews
    from selftrain.report.studies import is_member

    key = figures_key(file_digest(folder / CUBE), source)
    stamp = Stamp(folder, "figures")
    previews = Previews(results, SMALL if is_member(folder.relative_to(results).parts[0]) else LARGE)
    with _staged(folder) as staging, open_cube(folder / CUBE) as cube:
        findings, notes = (
            describe(cube, staging, workers, previews),
            json.loads(cube.attrs.get("notes", "[]")),
        )
        names = _moved(staging, stamp)
    stamp.write(key, names, findings=findings, notes=notes)
    return findings


def publish_report(results: Path, source: Source, first: Sequence[str] = (), workers: int = 1) -> list[str]:
    """Write the ledger and the page, with the experiments named `first` on top. Returns the verdicts."""
    from selftrain.pipeline.publishing.opening import open_cube
    from selftrain.report.page.render import Section, render
    from selftrain.report.previews import discard_unused
    from selftrain.report.studies import LEDGER, STUDIES, verdict_lines, write_ledger

    key, stamp = report_key(results, source, file_digest), Stamp(results, "report")
    folders = [folder.relative_to(results).as_posix() for folder in cube_folders(results)]
    folders.sort(key=lambda name: [*first, name].index(name))
    with ExitStack() as stack:
        cubes = {name: stack.enter_context(open_cube(results / name / CUBE)) for name in folders}
        studies = [_study(results, s, cubes, source, workers) for s in STUDIES if s.members(cubes)]
        names = [REPORT, *(path for study in studies for path in _files(results, study.figures))]
        if studies:
            with replacing(results / LEDGER) as temporary:
                write_ledger(studies, temporary)
            names.append(LEDGER)
        _remove_others(stamp, names)
        sections = [
            Section(name, cube, Stamp(results / name, "figures").read().get("findings", []))
            for name, cube in cubes.items()
        ]
        write_bytes(results / REPORT, render(results, sections, studies).encode())
    verdicts = {
        study.name: {"experiments": study.experiments, "lines": verdict_lines(study)} for study in studies
    }
    stamp.write(key, names, studies=verdicts)
    discard_unused(results)
    return [line for study in verdicts.values() for line in study["lines"]]


def _study(results: Path, shipped: Shipped, cubes: Cubes, source: Source, workers: int) -> StudyReport:
    """A study's claims and figures, made again only if its own cubes have changed."""
    from selftrain.report.claims.ledger import Claim, StudyReport, Verdict
    from selftrain.report.previews import LARGE, Previews
    from selftrain.report.studies import FIGURES, assess

    names, place = list(shipped.members(cubes).values()), f"{FIGURES}/{shipped.name}"
    key = fingerprint([{name: file_digest(results / name / CUBE) for name in names}, source.key(ASSESSING)])
    stamp = Stamp(results / place, "study")
    if not stamp.is_current(key, file_digest):
        with _staged(stamp.folder) as staging:
            claims = assess(shipped, cubes, staging, workers, Previews(results, LARGE))
            stamp.write(key, _moved(staging, stamp), claims=list(map(asdict, claims)))
    claims = [Claim(**claim | {"verdict": Verdict(claim["verdict"])}) for claim in stamp.read()["claims"]]
    return StudyReport(shipped.name, shipped.title, claims, place, names)


def _files(results: Path, study: str) -> list[str]:
    stamp = Stamp(results / study, "study")
    return [f"{study}/{name}" for name in (*stamp.read()["files"], stamp.path.name)]


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    staging = temporary_beside(folder / CUBE)
    staging.mkdir(parents=True)
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _moved(staging: Path, stamp: Stamp) -> list[str]:
    """Put the staged files in place of those that the stamp names. The user's own files are left alone."""
    folder = stamp.folder
    names = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(staging / name, folder / name)
    _remove_others(stamp, names)
    return names


def _remove_others(stamp: Stamp, kept: list[str]) -> None:
    for name in stamp.read().get("files", {}).keys() - kept:
        if (stamp.folder / name).resolve().is_relative_to(stamp.folder.resolve()):
            (stamp.folder / name).unlink(missing_ok=True)
