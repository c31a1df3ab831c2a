"""Judges a study's claims and draws its figures, and writes the ledger."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.forking import results_of
from selftrain.report.claims.ledger import Claim, StudyReport, Verdict
from selftrain.report.previews import Previews
from selftrain.report.saving import Drawing, save, write_captions
from selftrain.report.style import styled
from selftrain.report.tables import write_csv

Cubes = Mapping[str, xr.Dataset]
Work = tuple[Callable[[], list[Claim]], Iterable[Drawing]]


def assess(
    prepare: Callable[[Cubes, int], Work],
    cubes: Cubes,
    folder: Path,
    workers: int = 1,
    previews: Previews | None = None,
) -> list[Claim]:
    """Judge a study's claims, and draw its figures into `folder`. `cubes` are by role."""
    with styled():
        judge, drawings = prepare({role: cube.compute() for role, cube in cubes.items()}, workers)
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
