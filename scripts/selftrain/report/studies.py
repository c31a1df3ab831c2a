"""Finds the shipped studies among the published cubes, and writes their claims and figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.forking import results_of
from selftrain.report.claims.ledger import Claim, StudyReport, Verdict
from selftrain.report.claims.study import Study
from selftrain.report.previews import Previews
from selftrain.report.saving import Drawing, save, write_captions
from selftrain.report.style import styled
from selftrain.report.tables import write_csv
from selftrain.tasks.classification.report import claims as pseudo_label
from selftrain.tasks.teacher_student.report import claims, figures, study

FIGURES = "_figures"  # no experiment's name begins with an underscore
LEDGER = "claims.csv"

Cubes = Mapping[str, xr.Dataset]
Work = tuple[Callable[[], list[Claim]], Iterable[Drawing]]


@dataclass(frozen=True)
class Shipped:
    """A study's experiments are named NAME-ROLE."""

    name: str
    title: str
    task: str
    roles: Sequence[str]
    prepare: Callable[[Cubes, int], Work]  # given the cubes by role, and the cores to use

    def members(self, cubes: Cubes) -> dict[str, str]:
        """The names of the study's experiments among `cubes`, by role."""
        names = {role: f"{self.name}-{role}" for role in self.roles}
        return {role: name for role, name in names.items() if name in cubes and cubes[name].task == self.task}


def _paper(cubes: Cubes, workers: int) -> Work:
    paper = study.Study(cubes, study.landscape(next(iter(cubes.values())), workers))
    return partial(claims.claims, paper), figures.figures(paper)


def _pseudo_label(cubes: Cubes, workers: int) -> Work:
    return partial(pseudo_label.claims, Study(cubes)), pseudo_label.figures(Study(cubes))


_PAPER = "How does unlabeled data improve generalization in self-training?"
STUDIES = (
    Shipped("paper", _PAPER, "teacher_student", study.ROLES, _paper),
    Shipped("paper-quick", f"{_PAPER} (few trials)", "teacher_student", study.ROLES, _paper),
    Shipped(
        "pseudo-label",
        "Why pseudo label based algorithm is effective?",
        "classification",
        pseudo_label.ROLES,
        _pseudo_label,
    ),
)


def is_member(experiment: str) -> bool:
    """Whether a study has an experiment of this name."""
    return any(experiment == f"{shipped.name}-{role}" for shipped in STUDIES for role in shipped.roles)


def assess(
    shipped: Shipped, cubes: Cubes, folder: Path, workers: int = 1, previews: Previews | None = None
) -> list[Claim]:
    """Judge a study's claims, and draw its figures into `folder`. `cubes` are by experiment name."""
    by_role = {role: cubes[name].compute() for role, name in shipped.members(cubes).items()}
    with styled():
        judge, drawings = shipped.prepare(by_role, workers)
        calls: list[Callable[[], Any]] = [judge, *(partial(save, d, folder, previews) for d in drawings)]
        judged, *saved = results_of(calls, workers)
    write_captions(saved, folder)
    return judged


def write_ledger(reports: Sequence[StudyReport], path: Path) -> None:
    rows = [{"study": report.name, **asdict(claim)} for report in reports for claim in report.claims]
    write_csv(pd.DataFrame(rows, columns=["study", *(field.name for field in fields(Claim))]), path)


def verdict_lines(report: StudyReport) -> list[str]:
    """A study's ledger in brief, for a terminal."""
    lines = [report.title]
    for verdict in Verdict:
        if matching := [claim for claim in report.claims if claim.verdict == verdict]:
            lines += [f"  {verdict.capitalize()}:", *(f"    {c.source}: {c.claim}" for c in matching)]
    return lines
