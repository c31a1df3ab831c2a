"""Makes figures and the report under temporary names, and publishes them by atomic replacement."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.files import Digests, file_digest, fingerprint, staged, write_bytes
from selftrain.core.syntax import load
from selftrain.core.task import Study, Task
from selftrain.io.cube_file import open_cube
from selftrain.pipeline.config.tasks import built_in
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.results import keys
from selftrain.pipeline.results.manifests import (
    CUBE,
    FIGURES,
    REPORT,
    Exhibit,
    Manifest,
    cube_folders,
    exhibits,
    shown,
    stale_exhibit,
    state_of,
)
from selftrain.pipeline.results.published import open_published
from selftrain.plots.configured import figure, table
from selftrain.plots.configured.settings import FigureSpec, TableSpec
from selftrain.plots.previews import LARGE, SMALL, Previews, discard_unused
from selftrain.report.experiment import describe
from selftrain.report.page.pictures import pictures
from selftrain.report.page.render import PublishedCube, render
from selftrain.report.sections import Narrative
from selftrain.report.studies import Cubes, StudyReport, assess, verdict_lines, write_ledger
from selftrain.stats.claims import Claim, Verdict

LEDGER = "claims.csv"


def publish_figures(results: Path, folder: Path, source: Source, workers: int = 1) -> Narrative:
    """Draw the summary and figures of the cube in `folder`, and return what is said of it."""
    digest = file_digest(folder / CUBE)
    with staged(folder) as staging, open_cube(folder / CUBE) as cube:
        section = load(built_in().get(cube.attrs["task"], Task).section)
        previews = Previews(results, SMALL if cube.attrs.get("study") else LARGE)
        narrative = describe(cube, staging, section, workers, previews)
        details = asdict(narrative) | {"notes": json.loads(cube.attrs.get("notes", "[]"))}
        Manifest(folder, "figures").publish(
            staging, keys.figures_key(digest, source), results, cube=digest, **details
        )
    return narrative


def publish_exhibit(results: Path, exhibit: Exhibit, spec: dict[str, Any], source: Source) -> None:
    manifest = exhibit.manifest(results)
    with ExitStack() as stack:
        cubes = {each: stack.enter_context(open_published(results / each)) for each in spec["experiments"]}
        digests = {each: file_digest(results / each / CUBE) for each in cubes}
        staging = stack.enter_context(staged(manifest.folder))
        if exhibit.kind == "figure":
            shown_as = {"caption": figure.draw(exhibit.name, FigureSpec(**spec), cubes, staging)}
        else:
            shown_as = table.write(exhibit.name, TableSpec(**spec), cubes, staging)._asdict()
        key = keys.exhibit_key(exhibit, spec, digests, source)
        manifest.publish(staging, key, results, spec=spec, cubes=digests, **shown_as)


def publish_report(results: Path, source: Source, first: Sequence[str] = (), workers: int = 1) -> list[str]:
    """Write the ledger and the page, with the experiments named `first` on top. Returns the verdicts."""
    digests = Digests(results)
    key = keys.report_key(results, source, digests)
    showing = shown(results, digests)
    folders = [folder.relative_to(results).as_posix() for folder in cube_folders(results)]
    with ExitStack() as stack:
        cubes = {}
        warnings = []
        for name in sorted(folders, key=lambda name: [*first, name].index(name)):
            state = state_of(results / name, digests)
            try:
                if fault := state.damage or state.stale_figures:
                    raise UserError(fault)
                cubes[name] = stack.enter_context(open_cube(results / name / CUBE))
            except UserError as error:
                warnings.append(f"{name} is left out. {error}")
            if state.outdated:
                warnings.append(state.outdated)
        captions = {}
        tables = {}
        for exhibit, manifest in exhibits(results).items():
            if stale := stale_exhibit(exhibit, results, digests):
                warnings.append(stale)
            elif exhibit.kind == "figure":
                captions[exhibit.name] = manifest.read()["caption"]
            else:
                tables[f"{exhibit.folder}/{exhibit.name}"] = manifest.read()
        studies = [_judged(results, *study, cubes, source, workers) for study in _studies(cubes)]
        staging = stack.enter_context(staged(results))
        if studies:
            write_ledger(studies, staging / LEDGER)
        sections = [_section(results, name, cube, digests) for name, cube in cubes.items()]
        warnings = [warning.replace(f"{results}/", f"{results.name}/") for warning in warnings]
        page = render(
            results, sections, studies, warnings, pictures(results, FIGURES, LARGE, captions), tables
        )
        write_bytes(staging / REPORT, page.encode(errors="replace"))
        study_manifests = [Manifest(results / study.figures, "study") for study in studies]
        also = [
            path.relative_to(results).as_posix()
            for manifest in study_manifests
            for path in (*manifest.ours(), manifest.path)
        ]
        verdicts = {s.name: {"experiments": s.experiments, "lines": verdict_lines(s)} for s in studies}
        Manifest(results, "report").publish(staging, key, results, also, studies=verdicts, shown=showing)
    discard_unused(results)
    return [line for study in verdicts.values() for line in study["lines"]]


def _section(results: Path, name: str, cube: Any, digests: Digests) -> PublishedCube:
    """A table that the user has put beside ours may hold anything, and the page is for others' eyes."""
    manifest = Manifest(results / name, "figures")
    others = set(manifest.folder.glob("*.csv")) - set(manifest.ours(digests))
    narrative = Narrative.of(manifest.read())
    return PublishedCube(name, cube, narrative, [path.name for path in others])


def _studies(cubes: Cubes) -> Iterator[tuple[str, Study, dict[str, str]]]:
    """Each shipped study that has cubes here, with the names of its experiments by role."""
    for task in built_in().values():
        for name, study in task.studies.items():
            # Cubes of format 1 do not name their study.
            ours = [
                n
                for n, cube in cubes.items()
                if (cube.attrs["task"], cube.attrs.get("study", name)) == (task.name, name)
            ]
            if any(experiment.startswith(f"{name}-") for experiment in ours):
                names = {role: f"{name}-{role}" for role in import_module(study.module).ROLES}
                members = {role: experiment for role, experiment in names.items() if experiment in ours}
                if members:
                    yield name, study, members


def _judged(
    results: Path,
    name: str,
    study: Study,
    members: dict[str, str],
    cubes: Cubes,
    source: Source,
    workers: int,
) -> StudyReport:
    """A study's claims and figures, made again only if its own cubes have changed."""
    digests = {role: file_digest(results / experiment / CUBE) for role, experiment in members.items()}
    key = fingerprint([digests, source.key(keys.ASSESSING), source.key(study.module)])
    manifest = Manifest(results / FIGURES / name, "study")
    if not manifest.is_current(key):
        with staged(manifest.folder) as staging:
            by_role = {role: cubes[experiment] for role, experiment in members.items()}
            claims = assess(
                load(f"{study.module}:prepare"), by_role, staging, workers, Previews(results, LARGE)
            )
            manifest.publish(staging, key, results, claims=list(map(asdict, claims)))
    claims = [Claim(**claim | {"verdict": Verdict(claim["verdict"])}) for claim in manifest.read()["claims"]]
    return StudyReport(name, study.title, claims, f"{FIGURES}/{name}", list(members.values()))
