"""Finds the shipped studies among the published cubes, and writes their claims and figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import pandas as pd
import xarray as xr

from selftrain.report.claims.ledger import Claim, StudyReport, Verdict
from selftrain.report.claims.study import Study
from selftrain.report.paper import claims, figures, study
from selftrain.report.pseudo_label import claims as pseudo_label
from selftrain.report.saving import Plot, save_all
from selftrain.report.style import styled
from selftrain.report.tables import write_csv

FIGURES = "_figures"  # no experiment's name begins with an underscore
LEDGER = "claims.csv"

Cubes = Mapping[str, xr.Dataset]


@dataclass(frozen=True)
class Shipped:
    """A study's experiments are named NAME-ROLE."""

    name: str
    title: str
    task: str
    roles: Sequence[str]
    assess: Callable[[Cubes], tuple[list[Claim], Iterable[Plot]]]


def _paper(cubes: Cubes) -> tuple[list[Claim], Iterable[Plot]]:
    found = study.Study(cubes)
    return claims.claims(found), figures.figures(found)


def _pseudo_label(cubes: Cubes) -> tuple[list[Claim], Iterable[Plot]]:
    return pseudo_label.claims(Study(cubes)), pseudo_label.figures(Study(cubes))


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


def assess(cubes: Cubes, folder: Path) -> list[StudyReport]:
    """Write the ledger and the studies' figures into `folder`. `cubes` are by experiment name."""
    reports = []
    for shipped in STUDIES:
        names = {role: f"{shipped.name}-{role}" for role in shipped.roles}
        names = {
            role: name for role, name in names.items() if name in cubes and cubes[name].task == shipped.task
        }
        if names:
            place = f"{FIGURES}/{shipped.name}"
            (folder / place).mkdir(parents=True)
            with styled():
                found, plots = shipped.assess({role: cubes[name].compute() for role, name in names.items()})
                save_all(plots, folder / place)
            reports.append(StudyReport(shipped.name, shipped.title, found, place, list(names.values())))
    if reports:
        rows = [{"study": report.name, **asdict(claim)} for report in reports for claim in report.claims]
        write_csv(
            pd.DataFrame(rows, columns=["study", *(field.name for field in fields(Claim))]), folder / LEDGER
        )
    return reports


def verdict_lines(report: StudyReport) -> list[str]:
    """A study's ledger in brief, for a terminal."""
    lines = [report.title]
    for verdict in Verdict:
        if matching := [claim for claim in report.claims if claim.verdict == verdict]:
            lines += [f"  {verdict.capitalize()}:", *(f"    {c.source}: {c.claim}" for c in matching)]
    return lines
