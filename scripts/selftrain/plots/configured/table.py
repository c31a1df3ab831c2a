"""An entry of a config's `tables`: means with their spread, in LaTeX, Markdown and CSV."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.core.text import as_typed, cell_name, counted, listed
from selftrain.io.csv_file import write_csv
from selftrain.plots.configured import latex
from selftrain.plots.configured.points import outline_of
from selftrain.plots.configured.settings import Slice, TableSpec, sliced
from selftrain.stats import cubes, outcomes
from selftrain.stats.axis_names import set_apart
from selftrain.stats.bootstrap import MOST_DIVERGED
from selftrain.stats.summary import overlap, statistics
from selftrain.stats.tuned import cross_fitted

_MATHS = str.maketrans({"±": r"$\pm$", "−": "$-$", "†": r"$^\dagger$", "–": "--"})


class Table(NamedTuple):
    """Plain text. Each cell of the `body` comes with whether it is bold."""

    caption: str
    head: list[str]
    body: list[list[tuple[str, bool]]]


class _Cell(NamedTuple):
    values: xr.DataArray  # by trial, with NaN where there is none
    diverged: int
    test_ratio: float


def write(name: str, spec: TableSpec, named: Mapping[str, xr.Dataset], folder: Path) -> Table:
    """Write NAME.tex, .md and .csv. `named` has the cubes by experiment."""
    named = {experiment: cubes.given(cube) for experiment, cube in named.items()}
    metric, slices = sliced(spec, {experiment: outline_of(cube) for experiment, cube in named.items()})
    assert metric is not None
    first = next(iter(named.values()))
    cells = {
        place: cell
        for experiment, part in slices.items()
        for place, cell in _cells(spec, named[experiment], metric, part)
    }
    rows = _in_order([row for row, _ in cells], spec.order.get("rows", []))
    columns = _in_order([column for _, column in cells], spec.order.get("columns", []))
    numbers = {}
    for column in columns:
        own = {row: cells[row, column] for row in rows if (row, column) in cells}
        for row, record in _compared(own, spec.reference, -cubes.direction(first, metric)).items():
            numbers[row, column] = record

    head, body = _laid_out(spec, rows, columns, numbers, cubes.words(first, metric))
    table = Table(_caption(spec, named, slices, metric, numbers), head, body)
    (folder / f"{name}.tex").write_text(_as_latex(table), encoding="utf-8")
    (folder / f"{name}.md").write_text(_as_markdown(table), encoding="utf-8")
    write_csv(_as_records(spec, rows, columns, numbers), folder / f"{name}.csv")
    return table


def _cells(
    spec: TableSpec, cube: xr.Dataset, metric: str, part: Slice
) -> Iterator[tuple[tuple[str, str], _Cell]]:
    """Each with its row and column."""
    cube = cube.isel(part.positions)
    values = cubes.measured(cube, metric)
    diverged = cube["status"] == Status.DIVERGED
    if part.tuned:
        values, diverged = cross_fitted(outcomes.losses(cube, metric), part.tuned)
        values = cubes.direction(cube, metric) * values
    dims = [name for name in spec.roles.values() if name not in part.constant]
    for positions in product(*(range(cube.sizes[dim]) for dim in dims)):
        at = dict(zip(dims, positions, strict=True))
        levels = part.constant | {
            dim: cube[dim].to_numpy().tolist()[position] for dim, position in at.items()
        }
        row, column = (as_typed(levels.get(name or "", "")) for name in (spec.rows, spec.columns))
        scores = values.isel(at).to_numpy().ravel() * (100 if spec.percent else 1)
        by_trial = xr.DataArray(scores, {"trial": range(len(scores))})
        lost, ratio = (each.isel(at, missing_dims="ignore") for each in (diverged, overlap(cube)))
        yield (row, column), _Cell(by_trial, int(lost.sum()), float(ratio.max()))


def _in_order(levels: list[str], order: list[str]) -> list[str]:
    """As the cubes have them if `order` lacks some, as when a rule has become a number."""
    levels = list(dict.fromkeys(levels))
    return sorted(levels, key=order.index) if set(levels) <= set(order) else levels


def _compared(cells: dict[str, _Cell], reference: str | None, sign: int) -> dict[str, dict[str, Any]]:
    """The numbers of one column, by row. `sign` is 1 where higher is better."""

    def lead(cell: _Cell, other: _Cell) -> dict[str, float]:
        ratio = max(cell.test_ratio, other.test_ratio)
        return _statistics(sign * (cell.values - other.values), ratio)

    numbers: dict[str, dict[str, Any]] = {}
    for row, cell in cells.items():
        own = _statistics(cell.values, cell.test_ratio)
        numbers[row] = own | {"count": int(own["count"]), "trials_diverged": cell.diverged}
    # A mean that leaves out many diverged trials would flatter.
    sound = [
        row
        for row, own in numbers.items()
        if own["count"] and own["trials_diverged"] <= MOST_DIVERGED * (own["count"] + own["trials_diverged"])
    ]
    best = max(sound, key=lambda row: sign * numbers[row]["mean"], default="")
    for row, cell in cells.items():
        numbers[row]["bold"] = row in sound and not lead(cell, cells[best])["ci_high"] < 0
        if reference is not None:
            gain = lead(cell, cells[reference]) if reference in cells else {}
            for ours, theirs in (("gain", "mean"), ("gain_ci_low", "ci_low"), ("gain_ci_high", "ci_high")):
                numbers[row][ours] = gain.get(theirs, math.nan) + 0.0
    return numbers


def _statistics(values: xr.DataArray, test_ratio: float) -> dict[str, float]:
    found = statistics(values, test_ratio)
    return {name: found[name].item() for name in ("mean", "sd", "ci_low", "ci_high", "count")}


def _laid_out(
    spec: TableSpec,
    rows: list[str],
    columns: list[str],
    numbers: dict[tuple[str, str], dict[str, Any]],
    words: str,
) -> tuple[list[str], list[list[tuple[str, bool]]]]:
    def named(text: str) -> str:
        return spec.names.get(text, text)

    digits = _digits(numbers) if spec.digits is None else spec.digits
    head = [named(spec.rows)]
    for column in columns:
        is_bare = column in spec.names or spec.columns == "experiment"
        title = named(column) if is_bare else f"{named(spec.columns or '')} = {column}"
        head.append(title if spec.columns else words)
        if spec.reference is not None:
            head.append(f"gain over {named(spec.reference)}")
    body = []
    for row in rows:
        cells = [(named(row), False)]
        for column in columns:
            own = numbers.get((row, column), {})
            cells.append((_mean(own, digits), own.get("bold", False)))
            if spec.reference is not None:
                cells.append(("" if row == spec.reference else _gain(own, digits), False))
        body.append(cells)
    return head, body


def _digits(numbers: dict[tuple[str, str], dict[str, Any]]) -> int:
    """The decimals that give the median of the means three significant digits."""
    sizes = [abs(own["mean"]) for own in numbers.values() if abs(own["mean"]) > 0]
    return min(max(2 - math.floor(math.log10(np.median(sizes or [1]))), 0), 12)


def _mean(own: dict[str, Any], digits: int) -> str:
    mark = "†" if own.get("trials_diverged") else ""
    if not own.get("count"):
        return f"–{mark}"
    spread = f" ± {own['sd']:.{digits}f}" if own["count"] > 1 else ""
    return f"{own['mean']:z.{digits}f}{spread}{mark}".replace("-", "−")


def _gain(own: dict[str, Any], digits: int) -> str:
    if math.isnan(own.get("gain", math.nan)):
        return "–"
    gain, low, high = (f"{own[name]:+z.{digits}f}" for name in ("gain", "gain_ci_low", "gain_ci_high"))
    return (gain if math.isnan(own["gain_ci_low"]) else f"{gain} ({low} to {high})").replace("-", "−")


def _caption(
    spec: TableSpec,
    named: Mapping[str, xr.Dataset],
    slices: Mapping[str, Slice],
    metric: str,
    numbers: dict[tuple[str, str], dict[str, Any]],
) -> str:
    counts = [own["count"] for own in numbers.values()]
    trials = counted(max(counts), "trial")
    trials = trials if min(counts) == max(counts) else f"{min(counts):,} to {trials}"
    words = cubes.words(next(iter(named.values())), metric) + (" in percent" if spec.percent else "")
    sentences = [
        f"Mean {words} ± 1 s.d. over {trials}.",
        "Bold: the best of a column, and those that a paired t test at 5% cannot tell from it.",
    ]
    if spec.reference is not None:
        sentences.append("A gain is paired by trial, is positive where better, and has its 95% interval.")
    if tuned := list(dict.fromkeys(axis for part in slices.values() for axis in part.tuned)):
        sentences.append(f"Each cell is tuned over {listed(tuned)}, on trials that do not score it.")
    if held := {name: value for name, value in spec.where.items() if not isinstance(value, list)}:
        sentences.append(f"Held fixed: {cell_name(held)}.")
    if any(own["trials_diverged"] for own in numbers.values()):
        sentences.append(f"† Some trials diverged, and {'count as the worst' if tuned else 'are left out'}.")
    if any(map(cubes.is_partial, named.values())):
        sentences.append("Some trials are not computed yet.")
    return " ".join(sentences)


def _as_latex(table: Table) -> str:
    def cell(text: str, is_bold: bool = False) -> str:
        text = latex.escaped(text).translate(_MATHS)
        return rf"\textbf{{{text}}}" if is_bold else text

    rows = [list(map(cell, table.head)), *([cell(*each) for each in row] for row in table.body)]
    return latex.booktabs(rows, 1, table.caption)


def _as_markdown(table: Table) -> str:
    def cell(text: str, is_bold: bool = False) -> str:
        # An underscore within a word is no mark.
        text = re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
        return f"**{text}**" if is_bold else text

    rows = [list(map(cell, table.head)), *([cell(*each) for each in row] for row in table.body)]
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---|" + "--:|" * (len(table.head) - 1), *body, "", cell(table.caption), ""])


def _as_records(
    spec: TableSpec, rows: list[str], columns: list[str], numbers: dict[tuple[str, str], dict[str, Any]]
) -> pd.DataFrame:
    """One line a cell, unrounded. A setting that is named like another column gets a final _."""
    places = [place for place in product(rows, columns) if place in numbers]
    records = pd.DataFrame([numbers[place] for place in places])
    for position, name in enumerate(spec.roles.values()):
        levels = [spec.names.get(place[position], place[position]) for place in places]
        records.insert(position, set_apart(name, records.columns), levels)
    return records
