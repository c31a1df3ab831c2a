"""Judges a study's claims and draws its figures, and writes the ledger."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.parallel import results_of
from selftrain.core.text import cell_name
from selftrain.io.csv_file import write_csv
from selftrain.plots.files import build_and_save, write_captions
from selftrain.plots.previews import Previews
from selftrain.plots.spec import ChartBuilder
from selftrain.plots.style import styled
from selftrain.stats.claims import Claim, Verdict

Cubes = Mapping[str, xr.Dataset]
Work = tuple[Callable[[], list[Claim]], Iterable[ChartBuilder]]


_SYMBOLS = {"eta": "η", "delta_tilde": "δ̃", "lam": "λ"}


@dataclass(frozen=True)
class StudyCubes:
    """The cubes of one run of a study, by role."""

    cubes: Mapping[str, xr.Dataset]

    def __getitem__(self, role: str) -> xr.Dataset | None:
        return self.cubes.get(role)

    def slices(self, role: str, *axes: str) -> Iterator[tuple[str, xr.Dataset | None]]:
        """Each combination of some axes' values, with its name. None stands for a cube without those axes."""
        cube = self[role]
        if cube is None or not set(axes) <= set(cube.dims):
            yield f"the {role} experiment", None
            return
        for levels in product(*(cube[axis].to_numpy() for axis in axes)):
            at = dict(zip(axes, levels, strict=True))
            name = cell_name({_SYMBOLS.get(axis, axis): level for axis, level in at.items()})
            yield (
                name,
                cube.sel({axis: [level] if axis in ("M", "N") else level for axis, level in at.items()}),
            )


@dataclass(frozen=True)
class StudyReport:
    """A shipped study's claims. Its figures are in `figures`, relative to the results folder."""

    name: str
    title: str
    claims: list[Claim]
    figures: str
    experiments: list[str]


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
        calls: list[Callable[[], Any]] = [
            judge,
            *(partial(build_and_save, d, folder, previews) for d in drawings),
        ]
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
