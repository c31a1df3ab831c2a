"""As much of each CSV table as a page can show."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import xarray as xr

from selftrain.core.fields import is_number
from selftrain.core.text import rounded
from selftrain.io.csv_file import unguarded
from selftrain.stats import cubes
from selftrain.stats.axis_names import without_clashes

SUMMARY = "summary.csv"
MOST_ROWS = 40
MOST_COLUMNS = 16
DIGITS = 4
NO_VALUE = "–"
TITLES = {
    "summary": "Summary of each setting",
    "tuned_gain": "Gain over a tuned control",
    "gain": "Paired gain",
    "acceptance": "Rows accepted at each confidence",
    "rounds": "Score after each round of labeling",
    "scaling": "Scaling fit",
    "best_lam": "Best λ",
}


@dataclass(frozen=True)
class Excerpt:
    """`rows` and `columns` are what is shown. There are no columns if the file cannot be read."""

    title: str
    file: str
    columns: list[str] = field(default_factory=list)
    numeric: list[bool] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    all_rows: int = 0
    all_columns: int = 0


def excerpts(results: Path, folder: str, cube: xr.Dataset, hidden: Sequence[str]) -> list[Excerpt]:
    """The summary, whether or not it is there, and then the folder's other tables by name."""
    cube = without_clashes(cube)
    others = sorted({path.name for path in (results / folder).glob("[!.]*.csv")} - {SUMMARY, *hidden})
    return [_excerpt(results, f"{folder}/{name}", cube) for name in (SUMMARY, *others)]


def _excerpt(results: Path, file: str, cube: xr.Dataset) -> Excerpt:
    path = results / file
    title = TITLES.get(path.stem, path.stem.replace("_", " ").capitalize())
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            reader = csv.DictReader(stream, restval="")
            header = list(reader.fieldnames or [])
            records = list(islice(reader, MOST_ROWS))
            count = len(records) + sum(1 for _ in reader)
    except (OSError, UnicodeError, csv.Error):
        return Excerpt(title, file)
    names = _chosen(header, cube, is_summary=path.name == SUMMARY)
    axes = cubes.axes(cube)
    numeric = {name: all(is_number(record[name] or "nan") for record in records) for name in names}

    def shown(name: str, text: str) -> str:
        if not text:
            return NO_VALUE
        if not numeric[name]:
            return unguarded(text)
        # Rounding an axis value could make two cells look like one.
        return text.removesuffix(".0") if name in axes else _rounded(text)

    rows = [[shown(name, record[name]) for name in names] for record in records]
    return Excerpt(title, file, list(map(unguarded, names)), list(numeric.values()), rows, count, len(header))


def _chosen(header: list[str], cube: xr.Dataset, *, is_summary: bool) -> list[str]:
    """The columns to show. An axis with one value is the first to go, since the config states it."""
    names = list(dict.fromkeys(header))
    if len(names) <= MOST_COLUMNS:
        return names
    swept = cubes.swept_axes(cube)
    if is_summary:
        metrics = cubes.metrics(cube)
        statistics = ("mean", "ci_low", "ci_high", "sd", "median")
        wanted = [*swept, *(f"{metric}_{statistic}" for metric in metrics[:1] for statistic in statistics)]
        wanted += ["trials_computed", "trials_diverged", *(f"{metric}_mean" for metric in metrics[1:])]
        names = [name for name in dict.fromkeys(wanted) if name in names] or names
    fixed = set(cubes.axes(cube)) - set(swept)
    return [name for name in names if name not in fixed][:MOST_COLUMNS]


def _rounded(text: str) -> str:
    if text.lstrip("-").isdigit():
        return text
    return NO_VALUE if math.isnan(float(text)) else rounded(float(text), DIGITS)
