"""Turns labels as they were stored into positions in a sorted list of classes."""

from __future__ import annotations

import re
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd

from selftrain.core.errors import UserError
from selftrain.data.inputs import Reading
from selftrain.data.parts import Log, Part, counted, listed
from selftrain.data.spellings import MISSING, PERHAPS_MISSING, caseless, tidy
from selftrain.tasks.classification.dataset import UNLABELED

NUMBER = re.compile(r"[+-]?(\d{1,30}[.,]?\d*|\.\d+)([eE][+-]?\d{1,2})?")
INTEGER = re.compile(r"-?\d+")
NO_LABEL = MISSING | {"unlabeled", "unlabelled"}


def encode(parts: list[Part], reading: Reading, log: Log) -> tuple[np.ndarray, list[int] | list[str]]:
    """The (rows,) int32 positions, and the classes. Only the dataset's labels decide what the classes are."""
    source = str(reading.dataset)
    stored = [_distinct(part, log) for part in parts]
    counts: Counter[str] = Counter()
    for part, (codes, names) in zip(parts, stored, strict=True):
        if part.role == "dataset":
            for name, count in zip(names, np.bincount(codes, minlength=len(names)).tolist(), strict=True):
                counts[name] += count
    counts = +counts
    blank = _blank(counts, reading, log)
    found = {name: count for name, count in counts.items() if name not in blank}
    _check_classes(found, source, reading.target, log)

    classes: list[int] | list[str]
    classes = sorted(map(int, found)) if all(map(INTEGER.fullmatch, found)) else sorted(found)
    position = {str(name): index for index, name in enumerate(classes)}
    pieces = []
    for part, (codes, names) in zip(parts, stored, strict=True):
        for code, name in enumerate(names):
            if name not in position and name not in blank and name.casefold() not in NO_LABEL:
                raise UserError(
                    f"{part.source}, {part.place(int(np.argmax(codes == code)))}: the test label {name!r} "
                    f"is not among the classes of {source} ({listed(classes)}). Correct it, or label some "
                    "rows of that class in `dataset`."
                )
        pieces.append(np.array([position.get(name, UNLABELED) for name in names], np.int32)[codes])
    tests = [(part, piece) for part, piece in zip(parts, pieces, strict=True) if part.role == "test"]
    if tests and all((piece == UNLABELED).all() for _, piece in tests):
        raise UserError(
            f"{tests[0][0].source}: no test row has a label. Rows without labels belong under `unlabeled`, "
            "not `test`."
        )
    return np.concatenate(pieces), classes


def _distinct(part: Part, log: Log) -> tuple[np.ndarray, list[str]]:
    """Each row's position in a list of the part's labels, as text; "" stands for no label."""
    if part.labels is not None:
        codes, values = pd.factorize(part.labels)
        names = [*map(_name, values), ""]
        if part.role != "unlabeled":
            return codes % len(names), names
        if any(name != "-1" and name.casefold() not in NO_LABEL for name in names):
            log.notes.append(f"The labels in {part.source} are not used, as it is given as `unlabeled`.")
    return np.zeros(len(part.x), np.intp), [""]


def _name(value: object) -> str:
    """One spelling for 1, 1.0 and " 1", and one for TRUE and True."""
    text = tidy(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
    if NUMBER.fullmatch(number := text.replace("−", "-")):
        return f"{Decimal(number.replace(',', '.')).normalize() + 0:f}"
    return text.lower() if text.lower() in ("true", "false") else text


def _blank(counts: Counter[str], reading: Reading, log: Log) -> set[str]:
    """The labels that stand for an unlabeled row."""
    blank = {name for name in counts if name.casefold() in NO_LABEL}
    doubtful = {name for name in counts if name.casefold() in PERHAPS_MISSING}
    others = counts.keys() - blank - doubtful - {"-1"}
    numeric = all(map(NUMBER.fullmatch, others))
    if numeric and len(others | ({"-1"} & counts.keys())) > 1:
        blank |= doubtful
    for name in sorted(doubtful - blank):
        log.cautions.append(
            f"The label {name!r} ({counted(counts[name], 'row')}) is taken as a class. "
            "If it marks unlabeled rows, empty those cells."
        )
    for name in sorted(blank - {""}):
        sentences = log.cautions if name == "NA" and not numeric else log.notes
        sentences.append(f"The label {name!r} ({counted(counts[name], 'row')}) is taken as unlabeled.")

    meaning = reading.minus_one
    if meaning == "auto":
        negative = any(name.startswith("-") for name in others)
        meaning = "class" if numeric and (len(others) < 2 or negative) else "unlabeled"
        if "-1" in counts and meaning == "unlabeled" and numeric and (blank or others == {"0", "1"}):
            raise UserError(
                f"{reading.dataset}: the label -1 ({counted(counts['-1'], 'row')}), beside "
                f"{listed(sorted(others))}{' and empty labels' if blank else ''}, may be a class or may "
                "mark unlabeled rows. Set `minus_one: class` or `minus_one: unlabeled`."
            )
        if "-1" in counts:
            log.notes.append(
                f"The label -1 ({counted(counts['-1'], 'row')}) is taken as "
                f"{'a class' if meaning == 'class' else 'unlabeled'}; `minus_one` decides."
            )
    return blank | {"-1"} if meaning == "unlabeled" else blank


def _check_classes(counts: dict[str, int], source: str, target: str, log: Log) -> None:
    names, rows = sorted(counts), sum(counts.values())
    if not names:
        raise UserError(
            f"{source}: no row has a label. Check `target` ({target!r}), or give this data as `unlabeled` "
            "beside a labeled `dataset`."
        )
    if len(names) == 1:
        raise UserError(
            f"{source}: every labeled row has the class {names[0]!r}, and at least two classes are needed. "
            f"Check `target` ({target!r}), or label rows of another class."
        )
    numeric = all(map(NUMBER.fullmatch, names))
    fractional = numeric and not all(map(INTEGER.fullmatch, names))
    sparse = len(names) > 20 and np.median(list(counts.values())) < 3
    if sparse or (fractional and len(names) > min(10, rows / 2)):
        looks = "a continuous target" if numeric else "names or free text"
        raise UserError(
            f"{source}: the labels take {len(names):,} values in {rows:,} rows ({listed(names, 4)}), which "
            f"looks like {looks}, not classes. Check `target` ({target!r}), or group its values into a "
            "few classes."
        )
    if numeric and len(names) > 20 and min(counts.values()) < 5:
        log.cautions.append(
            f"The labels are {len(names):,} different numbers, some of them rare. Each is taken as a class; "
            "if they are a continuous quantity, group them first."
        )
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(caseless(name), name)) != name:
            raise UserError(
                f"{source}: the labels {other!r} ({counted(counts[other], 'row')}) and {name!r} "
                f"({counted(counts[name], 'row')}) differ only in case. Spell them alike, or rename one."
            )
    if single := [name for name in names if counts[name] == 1]:
        log.cautions.append(f"Only one row has the label {listed(single)}. Check for a typing error.")
