"""A first config for a user's own data, and an account of how that data was read."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from selftrain.core.errors import UserError
from selftrain.data.inputs import TABLES, Reading
from selftrain.data.parts import Log, counted, listed
from selftrain.data.reader import checked_format
from selftrain.tasks.classification.dataset import UNLABELED, Dataset
from selftrain.tasks.classification.reading import read

TARGET_NAMES = ("label", "labels", "class", "target", "y", "outcome", "class_label", "diagnosis", "species")
TEST_SHARE = 0.25
# Bounds that keep a first run to minutes.
MOST_LABELED = {"table": 2000, "vectors": 2000, "images": 500}
MOST_UNLABELED = {"table": 20_000, "vectors": 20_000, "images": 4000}


def starter_config(
    path: Path, target: str | None, *, minus_one: str = "auto", decimal: str = "auto", encoding: str = "auto"
) -> tuple[str, list[str]]:
    """The text of a config.yaml for the current folder, and sentences on how the data was read."""
    reading = Reading(path, minus_one=minus_one, decimal=decimal, encoding=encoding)
    sentences = []
    is_table = checked_format(path, "dataset") in TABLES
    if target is None and is_table:
        target = _guess_target(path, reading)
        sentences.append(f"The column {target!r} is taken as the label; --target chooses another.")
    if target is not None:
        reading = replace(reading, target=target)
    data = read(reading)
    N, M = _sweep(data, path)

    images = data.kind == "images"
    settings = [
        ("task: classification", ""),
        (f"dataset: {_quoted(_from_here(path))}", "a relative path starts from this file"),
    ]
    if target is not None:
        settings.append((f"target: {_quoted(target)}", "an empty cell is an unlabeled row" * is_table))
    chosen = {"minus_one": minus_one, "decimal": decimal, "encoding": encoding}
    settings += [(f"{key}: {_quoted(value)}", "") for key, value in chosen.items() if value != "auto"]
    settings += [
        (f"N: {N}", "labeled rows to train on; any others join the pool, their labels hidden"),
        (f"M: {M}", "unlabeled rows; a list is swept"),
        (f"trials: {3 if images else 10}", "random splits; more narrow the intervals"),
    ]
    if images:
        settings.append(("max_iterations: 1", "rounds of relabeling"))
        settings.append(("# model: cnn", "also wrn-28-10, mlp, or package.module:factory"))
    else:
        settings.append(("# model: logistic", "also lda, mlp, or package.module:factory"))
    settings.append(("# lam: [0.5, 0.8]", "λ, the weight of the labeled rows; by default N/(N+M)"))
    if is_table:
        settings.append(("# id: COLUMN", "names the rows in predictions"))
        settings.append(("# ignore: [COLUMN]", "columns to leave out"))
    settings.append(("# unlabeled: FILE", "more rows without labels"))
    lines = [
        "# Run this with `selftrain run`. Edit it and run again: only what has changed is computed.",
        "",
        "seed: 0",
        "",
        "experiments:",
        f"  {_quoted(_experiment_name(path))}:",
        *(f"    {setting:<28}  # {remark}" if remark else f"    {setting}" for setting, remark in settings),
    ]
    sentences += _description(data, path)
    sentences.append(f"The sweep trains on {N:,} labeled rows and up to {M[-1]:,} unlabeled ones.")
    return "\n".join(lines) + "\n", sentences + [f"Caution: {caution}" for caution in data.cautions]


def _guess_target(path: Path, reading: Reading) -> str:
    from selftrain.data.tables.assembly import open_sheet

    names = open_sheet(path, reading, Log()).names
    found = [name for usual in TARGET_NAMES for name in names if name.casefold() == usual]
    # Beside an x, a y is a coordinate.
    if "x" in map(str.casefold, names) and len(names) > 2:
        found = [name for name in found if name.casefold() != "y"]
    if len(found) == 1 or (found and found[0].casefold() == "label"):
        return found[0]
    raise UserError(
        f"{path}: it is unclear which column holds the labels. Name it with --target COLUMN. "
        f"The columns are {listed(names, 30)}."
    )


def _sweep(data: Dataset, path: Path) -> tuple[int, list[int]]:
    """N, and up to four values of M, a factor of three apart."""
    unlabeled = int((data.y == UNLABELED).sum())
    labeled = len(data.y) - unlabeled - int(data.is_test.sum())
    available = labeled if data.is_test.any() else labeled - round(TEST_SHARE * labeled)
    classes = len(data.classes)
    if available < classes + (unlabeled == 0):
        raise UserError(
            f"{path}: {counted(labeled, 'labeled row')} in {classes} classes are too few to train on and "
            "test with. Label more rows."
        )
    most = max(MOST_LABELED[data.kind], 5 * classes)
    if unlabeled >= available / 2:
        N = min(available, most)
    else:  # The pool has to come from the labeled rows.
        N = max(classes, min(max(_rounded(available // 10), 5 * classes), available // 2, most))
    pool = unlabeled + available - N
    largest = min(pool, MOST_UNLABELED[data.kind])
    smaller = {_rounded(largest // factor) for factor in (3, 9, 27)}
    return N, [*sorted(size for size in smaller if size >= classes), largest]


def _rounded(count: int) -> int:
    """Down to two significant digits."""
    return count - count % 10 ** max(0, len(str(count)) - 2)


def _description(data: Dataset, path: Path) -> list[str]:
    unlabeled, test = int((data.y == UNLABELED).sum()), int(data.is_test.sum())
    counts = np.bincount(data.y[(data.y != UNLABELED) & ~data.is_test])
    noun = "images" if data.kind == "images" else "rows"
    shown = [f"{name} ({count:,})" for name, count in zip(data.classes, counts, strict=True)]
    sentences = [
        f"{path} has {len(data.y):,} {noun}: {counts.sum():,} labeled"
        + (
            f", {unlabeled:,} unlabeled and {test:,} in its test set."
            if test
            else f" and {unlabeled:,} unlabeled."
        ),
        f"There are {len(shown)} classes: {', '.join(shown[:20])}{', …' if len(shown) > 20 else '.'}",
    ]
    if not isinstance(data.x, np.ndarray):
        numeric = [name for name in data.x if data.x[name].dtype == np.float32]
        categorical = [name for name in data.x if name not in numeric]
        for kind, names in (("numeric", numeric), ("categorical", categorical)):
            if names:
                sentences.append(f"It has {counted(len(names), kind + ' column')}: {listed(names)}.")
        if missing := sum(int(data.x[name].isna().sum()) for name in data.x):
            sentences.append(f"It has {counted(missing, 'missing value')}.")
    elif data.kind == "images":
        _, height, width, channels = data.x.shape
        sentences.append(f"The images have {width} × {height} pixels and {counted(channels, 'channel')}.")
    else:
        sentences.append(f"Each row has {counted(data.x.shape[1], 'number')}.")
    return [*sentences, *data.notes]


def _from_here(path: Path) -> str:
    """Relative if the path is below the current folder, so that the two can move together."""
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    text = path.as_posix()
    # A bare word could be taken for a built-in dataset, and a leading ~ for a home folder.
    return f"./{text}" if re.fullmatch(r"\w+|~.*", text) else text


def _experiment_name(path: Path) -> str:
    stem = Path(os.path.abspath(path)).name.split(".")[0]
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-_")[:40]
    return "my-data" if name.lower() in ("", "store", "logs") else name


def _quoted(text: str) -> str:
    """Always in quotes, as YAML reads `no`, `1e3` and `a: b` as other things."""
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 30).strip()
