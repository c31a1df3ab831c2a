"""Puts the page together."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
import xarray as xr
from markupsafe import Markup, escape

from selftrain.core.status import Status
from selftrain.core.text import counted
from selftrain.plots.previews import LARGE, SMALL
from selftrain.report.page import origins, verdicts
from selftrain.report.page.environment import new_environment
from selftrain.report.page.excerpts import Excerpt, excerpts
from selftrain.report.page.pictures import Picture, pictures
from selftrain.report.sections import Narrative
from selftrain.report.studies import StudyReport
from selftrain.report.terms import Glossary
from selftrain.stats import cubes

MOST_FINDINGS = 3  # that follow the first; the others are folded away


@dataclass(frozen=True)
class PublishedCube:
    """A published cube. `folder` is relative to the results folder, such as "demo" or "demo/partial"."""

    folder: str
    cube: xr.Dataset
    narrative: Narrative
    hidden: Sequence[str] = ()  # tables in the folder that are not to be shown


@dataclass(frozen=True)
class _Experiment:
    folder: str
    title: str
    size: str
    progress: str  # empty unless the cube is partial
    narrative: Narrative
    notes: list[str]
    pictures: list[Picture]
    tables: list[Excerpt]
    config: str
    provenance: dict[str, list[str]]


@dataclass(frozen=True)
class _Chapter:
    """A study with its own figures and its experiments, or one experiment that is in no study."""

    study: StudyReport | None
    pictures: list[Picture]
    experiments: list[_Experiment]


def render(
    results: Path,
    sections: Sequence[PublishedCube],
    studies: Sequence[StudyReport],
    warnings: Sequence[str] = (),
    own: Sequence[Picture] = (),
    tables: Mapping[str, Mapping[str, Any]] = {},
) -> str:
    """The text of report.html. `sections` come most relevant first, and a study ranks as its first one.

    `own` are the figures that a config asked for. `tables` are its tables, by their files' path without an
    ending, each with a `caption`, a `head` and a `body`.
    """
    chapters = _chapters(results, sections, studies)
    return template().render(
        chapters=chapters, warnings=warnings, own=own, tables=tables, glossary=Glossary()
    )


@cache
def template() -> jinja2.Template:
    """Compiled, with the parts that it imports."""
    environment = new_environment()
    environment.globals.update(
        badges=verdicts.BADGES, overall=verdicts.overall, effect=verdicts.effect, most_findings=MOST_FINDINGS
    )
    environment.filters["with_code"] = _with_code
    environment.get_template("parts.html")
    return environment.get_template("page.html")


def _with_code(sentence: str) -> Markup:
    """Escaped, with what is between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def _chapters(
    results: Path, sections: Sequence[PublishedCube], studies: Sequence[StudyReport]
) -> list[_Chapter]:
    of_study = {study.name: _Chapter(study, pictures(results, study.figures, LARGE), []) for study in studies}
    owners = {name: of_study[study.name] for study in reversed(studies) for name in study.experiments}
    chapters = []
    for section in sections:
        chapter = owners.get(PurePosixPath(section.folder).parts[0]) or _Chapter(None, [], [])
        if not chapter.experiments:
            chapters.append(chapter)
        # A study's experiments hold most of the page's figures, and so decide its size.
        chapter.experiments.append(_experiment(results, section, SMALL if chapter.study else LARGE))
    return chapters + [chapter for chapter in of_study.values() if not chapter.experiments]


def _experiment(results: Path, section: PublishedCube, picture_width: int) -> _Experiment:
    cube = section.cube
    return _Experiment(
        folder=section.folder,
        title=cube.attrs.get("title") or section.folder,
        size=_size(cube),
        progress=_progress(cube) if cubes.is_partial(cube) else "",
        narrative=section.narrative,
        notes=json.loads(cube.attrs.get("notes", "[]")),
        pictures=pictures(results, f"{section.folder}/figures", picture_width),
        tables=excerpts(results, section.folder, cube, section.hidden),
        config=origins.config_yaml(cube),
        provenance=origins.provenance(cube),
    )


def _size(cube: xr.Dataset) -> str:
    trials = cube.sizes["trial"]
    return f"{counted(cube['status'].size // trials, 'setting')} × {counted(trials, 'trial')}"


def _progress(cube: xr.Dataset) -> str:
    status = cube["status"]
    return f"{int((status != Status.NOT_COMPUTED).sum()):,} of {status.size:,} trials are computed"
