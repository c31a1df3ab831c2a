"""A first config for a user's own data, and a description of how that data was read."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.formats import TABLES, ReadOptions
from selftrain.io.loader import checked, read_files, split_warnings
from selftrain.io.parts import Log, quoted
from selftrain.io.sources import checked_format, within_memory
from selftrain.io.tables.opening import open_sheet
from selftrain.semi_supervised.encoders.lookup import INSTALL, SUGGESTED

TARGET_NAMES = ("label", "labels", "class", "target", "y", "outcome", "class_label", "diagnosis", "species")
KIND_NOUNS = {
    "number": "numeric column",
    "date": "date column",
    "category": "categorical column",
    "text": "text column",
}
TEST_SHARE = 0.25
# Bounds that keep a first run to minutes.
MOST_LABELED = {"table": 2000, "vectors": 2000, "images": 500}
MOST_UNLABELED = {"table": 20_000, "vectors": 20_000, "images": 4000}


class Starter(NamedTuple):
    text: str  # of config.yaml
    sentences: list[str]  # on how the data was read
    needs_labels: bool  # whether there are too few to run it


class _Sweep(NamedTuple):
    N: int | str
    M: list[int] | int | str
    sentence: str = ""


def starter_config(path: Path, target: str | None, **chosen: Any) -> Starter:
    """For the current folder. `chosen` are settings of `ReadOptions`, as a config has them."""
    reading = ReadOptions.of({"dataset": path, "groups": "auto"} | chosen)
    sentences = []
    is_table = checked_format(path, "dataset") in set(TABLES) - {"texts"}
    if target is None and is_table:
        with within_memory(path):
            target = _guess_target(path, reading)
        prefix = "" if target.casefold() in TARGET_NAMES else "warning: "
        sentences.append(f"{prefix}The column {target!r} is taken as the label; --target chooses another.")
    if target is not None:
        reading = replace(reading, target=target)
    data, parts = read_files(reading)
    is_unlabeled = _has_too_few_labels(data)
    if not is_unlabeled:
        data = checked(data, parts, reading)
    elif not data.is_own_label.any():
        is_new = parts[0].sheet and parts[0].labels is None
        sentences.append(
            f"There is no column {target!r}, so no row has a label yet."
            if is_new
            else "No row has a label yet."
        )
    if data.groups_name:
        chosen = chosen | {"groups": data.groups_name}
    sweep = _first_sweep(data) if is_unlabeled else _sweep(data, path)
    try:
        warnings = [*data.warnings, *([] if is_unlabeled else split_warnings(data))]
    except UserError as error:
        raise UserError(f"{path}: {error}") from None

    images = data.kind == "images"
    settings = [
        ("task: classification", ""),
        (f"dataset: {_quoted(_from_here(path))}", "a relative path starts from this file"),
    ]
    if target is not None:
        settings.append(
            (f"target: {_quoted(target)}", ("an empty cell is an unlabeled row" if is_table else ""))
        )
    settings += [
        (f"{key}: {_flow(value)}", "") for key, value in chosen.items() if value not in ("auto", None, [])
    ]
    settings += [
        (f"N: {sweep.N}", "labeled rows to train on; any others join the pool, their labels hidden"),
        (f"M: {sweep.M}", "unlabeled rows; a list is swept"),
        (f"trials: {5 if images else 10}", "random splits; more narrow the intervals"),
    ]
    settings.append(
        ("algorithm: auto", "blends several learners; or weighted, with a `model` of your choice")
    )
    if images or data.texts:
        settings.append((f"# encoder: {SUGGESTED[data.kind]}", "a pretrained model; setting it downloads it"))
        sentences.append(
            f"With few labels, a pretrained encoder does far better on {'photos' if images else 'text'}. To "
            f"use one, run {INSTALL}, and take the # off `encoder` in the config."
        )
    hints = {
        "id": ("COLUMN", "names the rows in predictions"),
        "ignore": ("[COLUMN]", "columns to leave out"),
        "groups": ("COLUMN", "keeps the rows of a patient or the like on one side of a split"),
        "time": ("COLUMN", "tests on the latest rows"),
        "types": ("{COLUMN: category}", "also number, date or text"),
    }
    for key, (example, remark) in hints.items():
        if is_table and chosen.get(key) in ("auto", None, []):
            settings.append((f"# {key}: {example}", remark))
    settings.append(("# unlabeled: FILE", "more rows without labels"))
    lines = [
        *(["# Label some rows with `selftrain label`, round by round."] if is_unlabeled else []),
        "# Run this with `selftrain run`. Edit it and run again: only what has changed is computed.",
        "",
        "seed: 0",
        "",
        "experiments:",
        f"  {_quoted(_experiment_name(path))}:",
        *(f"    {setting:<28}  # {remark}" if remark else f"    {setting}" for setting, remark in settings),
    ]
    sentences += _description(data, path)
    sentences += [*filter(None, [sweep.sentence]), *(f"warning: {warning}" for warning in warnings)]
    return Starter("\n".join(lines) + "\n", sentences, needs_labels=is_unlabeled)


def _guess_target(path: Path, reading: ReadOptions) -> str:
    sheet = open_sheet(path, reading, Log())
    names = sheet.names
    if not sheet.headed:  # The last column if it can hold classes, or else the only one that can.
        ends = [name for name in names if name in (*names[:2], names[-1])]
        sizes = (len(column.unique()) for column in sheet.columns(ends))
        few_valued = [
            name for name, size in zip(ends, sizes, strict=True) if 1 < size <= min(30, sheet.rows / 3 + 1)
        ]
        if names[-1] in few_valued or len(few_valued) == 1:
            return few_valued[-1]
    usual_names = [name for usual in TARGET_NAMES for name in names if name.casefold() == usual]
    # Beside an x, a y is a coordinate.
    if "x" in map(str.casefold, names) and len(names) > 2:
        usual_names = [name for name in usual_names if name.casefold() != "y"]
    if len(usual_names) == 1 or (usual_names and usual_names[0].casefold() == "label"):
        return usual_names[0]
    raise UserError(
        f"{path}: it is unclear which column holds the labels. Name it with --target COLUMN, or give a new "
        "name there if no row has a label yet. "
        f"The columns are {quoted(names, 30)}. "
        + ("If these are values, add --header false." if sheet.headed else "The table has no header row.")
    )


def _has_too_few_labels(data: Dataset) -> bool:
    """Whether the data has unlabeled rows, and no run is possible until more of them are labeled."""
    labels = data.y[data.is_own_label]
    available = len(labels) - (0 if data.is_test.any() else round(TEST_SHARE * len(labels)))
    classes = len(np.unique(labels))
    return UNLABELED in data.y and (classes < 2 or available < classes)


def _first_sweep(data: Dataset) -> _Sweep:
    """For data that is yet to be labeled. It holds however many labels there will be."""
    most = MOST_UNLABELED[data.kind]
    return _Sweep("all", most if np.count_nonzero(data.y == UNLABELED) > 1.5 * most else "all")


def _sweep(data: Dataset, path: Path) -> _Sweep:
    """With up to three values of M that are a factor of three apart."""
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
    smaller = {_rounded(largest // factor) for factor in (3, 9)}
    M = [*sorted(size for size in smaller if size >= classes), largest]
    sentence = f"The sweep trains on {N:,} labeled rows and up to {largest:,} unlabeled ones."
    return _Sweep("all" if available == N else N, M, sentence)


def _rounded(count: int) -> int:
    """Down to two significant digits."""
    return count - count % 10 ** max(0, len(str(count)) - 2)


def _description(data: Dataset, path: Path) -> list[str]:
    unlabeled = int((data.y == UNLABELED).sum())
    test = int(data.is_test.sum())
    counts = np.bincount(data.y[data.is_labeled], minlength=len(data.classes))
    noun = "images" if data.kind == "images" else "rows"
    shown = [f"{name} ({count:,})" for name, count in zip(data.spellings, counts, strict=True)]
    sentences = [
        f"{path} has {len(data.y):,} {noun}: {counts.sum():,} labeled"
        + (
            f", {unlabeled:,} unlabeled and {test:,} in its test set."
            if test
            else f" and {unlabeled:,} unlabeled."
        ),
    ]
    if shown:
        opening = f"There are {len(shown)} classes" if len(shown) > 1 else "There is 1 class"
        sentences.append(f"{opening}: {', '.join(shown[:20])}{', …' if len(shown) > 20 else '.'}")
    if data.schema.table:
        for kind, noun in KIND_NOUNS.items():
            if names := [column.name for column in data.schema.table.columns if column.kind == kind]:
                sentences.append(f"It has {counted(len(names), noun)}: {quoted(names)}.")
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


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_quoted(key)}: {kind}" for key, kind in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    return str(value).lower() if isinstance(value, bool) else _quoted(value)


def _quoted(text: str) -> str:
    """Always in quotes, as YAML reads `no`, `1e3` and `a: b` as other things."""
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 30).strip()
