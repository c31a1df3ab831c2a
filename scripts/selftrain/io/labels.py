"""Turns labels as they were stored into positions in a sorted list of classes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io import label_words
from selftrain.io.columns.spellings import tidy
from selftrain.io.dataset import UNLABELED
from selftrain.io.formats import ReadOptions
from selftrain.io.label_words import NUMBER, is_no_label, may_be_no_label, plain, unpunctuated
from selftrain.io.parts import FileRows, Log, quoted

INTEGER = re.compile(r"-?(0|[1-9]\d{0,17})")
WRAPPED = ("255", "65535", "4294967295")  # −1, as an unsigned integer


class Labels(NamedTuple):
    y: np.ndarray  # (rows,) int32 positions
    classes: list[int] | list[str]
    spellings: list[str]  # each class, as the dataset most often writes it


def encode(parts: list[FileRows], reading: ReadOptions, kind: str | None, log: Log) -> Labels:
    """The dataset's labels decide what the classes are, with the test set's while rows are being labeled.

    `kind` is the target's entry in `types`.
    """
    source = str(reading.dataset)
    as_written = kind not in (None, "number")
    stored = [_distinct(part, log) for part in parts]
    written: Counter[str] = Counter()
    for part, (codes, texts) in zip(parts, stored, strict=True):
        is_begun = any(count and not is_no_label(text) for text, count in written.items())
        if part.role == "dataset" or (part.role == "test" and (reading.labels_file or not is_begun)):
            for text, count in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
                written[text] += count
    # Each class has a name that sorts it, and the spellings that stand for it, commonest first.
    first: dict[str, str] = {}
    spellings: dict[str, list[str]] = {}
    for text, _ in (+written).most_common():
        name = text if as_written else first.setdefault(label_words.key(text), plain(text))
        spellings.setdefault(name, []).append(text)
    counts = Counter({name: sum(written[text] for text in texts) for name, texts in spellings.items()})
    blank = {""} if kind == "text" else _blank(counts, reading, log)
    labeled_counts = {name: count for name, count in counts.items() if name not in blank}
    if kind is None and not reading.merge_labels:
        _check_spellings([spellings[name] for name in labeled_counts], written, reading)
    merged = _merged([spellings[name] for name in labeled_counts], written)
    if merged and len(labeled_counts) == 1:
        raise UserError(f"{source}: only one class is left. {merged}")
    _check_classes(labeled_counts, source, reading.target, kind, log)
    if merged and kind is None:
        log.warnings.append(merged)

    names, usual, classes = in_order({name: spellings[name][0] for name in labeled_counts})
    position = {text: index for index, name in enumerate(names) for text in spellings[name]}
    position |= {text: UNLABELED for name in blank for text in spellings.get(name, [name])}
    pieces = [_positions(part, *own, position, usual, log) for part, own in zip(parts, stored, strict=True)]
    tests = [(part, piece) for part, piece in zip(parts, pieces, strict=True) if part.role == "test"]
    if tests and all((piece == UNLABELED).all() for _, piece in tests):
        raise UserError(
            f"{tests[0][0].source}: no test row has a label. Rows without labels belong under `unlabeled`, "
            "not `test`."
        )
    return Labels(np.concatenate(pieces), classes, usual)


def in_order(spellings: dict[str, str]) -> tuple[list[str], list[str], list[int] | list[str]]:
    """From each class's name and its usual spelling: both in order, and the classes as a model has them."""
    whole = all(map(INTEGER.fullmatch, spellings))
    names = sorted(spellings, key=int) if whole else sorted(spellings)
    usual = [spellings[name] for name in names]
    is_coded = not whole or any(re.match(r"[+-]?0\d", text) for text in usual)
    return names, usual, usual if is_coded else [*map(int, names)]


def _distinct(part: FileRows, log: Log) -> tuple[np.ndarray, list[str]]:
    """Each row's position in a list of the part's labels, as text; "" stands for no label."""
    if part.labels is not None:
        codes, values = pd.factorize(part.labels)
        texts = [*map(_written, values), ""]
        if part.role != "unlabeled":
            return codes % len(texts), texts
        given = np.array([plain(text) != "-1" and not is_no_label(text) for text in texts])
        if count := int(given[codes].sum()):
            log.warnings.append(
                f"{part.source} is given as `unlabeled`, so the labels of {counted(count, 'row')} are not "
                "used."
            )
    return np.zeros(len(part.x), np.intp), [""]


def _written(value: object) -> str:
    text = tidy(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
    # Nobody chose the spelling of a stored float, or of one that numpy.savetxt wrote.
    if isinstance(value, float | np.floating) or re.search(r"\.\d{6,}e[+-]", text):
        return plain(text)
    return text


def _grouped(texts: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(key(text), []).append(text)
    return groups


def _positions(
    part: FileRows,
    codes: np.ndarray,
    texts: list[str],
    position: dict[str, int],
    classes: list[str],
    log: Log,
) -> np.ndarray:
    """A test label that the dataset lacks is the one class that it resembles."""
    if part.role == "test":
        alike = [(key, _grouped(position, key)) for key in (label_words.key, unpunctuated)]
    else:
        alike = []
    places = [position.get(text, UNLABELED) for text in texts]
    for code, text in enumerate(texts):
        if text in position or is_no_label(text):
            continue
        matches = ({position[other] for other in groups.get(key(text), ())} for key, groups in alike)
        options = next(filter(None, matches), set())
        if len(options) != 1:
            raise UserError(
                f"{part.source}, {part.place(int(np.argmax(codes == code)))}: the test label {text!r} is not "
                f"among the classes of the dataset ({quoted(classes)}). Correct it, or label some rows of "
                "that class in `dataset`."
            )
        (places[code],) = options
        if places[code] != UNLABELED:
            log.warnings.append(
                f"{part.source}: the label {text!r} ({counted(int((codes == code).sum()), 'row')}) is taken "
                f"as {classes[places[code]]!r}."
            )
    return np.array(places, np.int32)[codes]


def _check_spellings(classes: list[list[str]], written: Counter[str], reading: ReadOptions) -> None:
    """Refuse to merge spellings that might be classes of their own. Each class has its commonest first."""
    doubtful = [
        [usual, *others]
        for usual, *others in classes
        if not all(label_words.is_slip(text, usual, written) for text in others)
    ]
    if doubtful:
        raise UserError(
            f"{reading.dataset}: some labels differ only in case, or in how a number is written: "
            f"{_shown(doubtful, written)}. If they are one class, set `merge_labels: true`. If they are "
            f"different classes, set `types: {{{reading.target}: category}}`."
        )


def _merged(classes: list[list[str]], written: Counter[str]) -> str:
    """A sentence on the classes that have several spellings, or nothing."""
    merged = _shown([texts for texts in classes if len(texts) > 1], written)
    return merged and (
        f"Labels that differ only in case, or in how a number is written, are merged: {merged}. If they are "
        "different classes, give the target the kind `category` in `types`."
    )


def _shown(groups: list[list[str]], counts: Mapping[str, int]) -> str:
    shown = [
        " and ".join(f"{text!r} ({counted(counts[text], 'row')})" for text in texts[:4]) for texts in groups
    ]
    return "; ".join(shown[:5]) + (f"; and {len(shown) - 5:,} more" if len(shown) > 5 else "")


def _blank(counts: Counter[str], reading: ReadOptions, log: Log) -> set[str]:
    """The labels that stand for an unlabeled row."""
    blank = label_words.no_labels(counts)
    doubtful = {name for name in counts.keys() - blank if may_be_no_label(name) or is_no_label(name)}
    others = counts.keys() - blank - doubtful - {"-1"}
    numeric = all(map(NUMBER.fullmatch, others))
    if numeric and len(others | ({"-1"} & counts.keys())) > 1:
        blank |= doubtful
    for name in sorted(doubtful - blank):
        log.warnings.append(
            f"The label {name!r} ({counted(counts[name], 'row')}) is taken as a class. "
            "If it marks unlabeled rows, empty those cells."
        )
    for name in sorted(blank - {""}):
        sentence = f"The label {name!r} ({counted(counts[name], 'row')}) is taken as unlabeled."
        if label_words.is_error(name):
            log.warnings.append(f"{sentence} It is a spreadsheet's error.")
        elif name in doubtful or (name == "NA" and not numeric):
            log.warnings.append(f"{sentence} If it is a class, give the target the kind `text` in `types`.")
        else:
            log.notes.append(sentence)

    meaning = reading.minus_one
    for name in others & {*WRAPPED, "999", "9999", "-999", "-9999"} if numeric else ():
        if all(abs(float(plain(other))) < abs(int(name)) / 2 for other in others - {name}):
            sentence = (
                f"The label {name} ({counted(counts[name], 'row')}) lies far from the others, and is taken as"
            )
            if meaning == "unlabeled" and name in WRAPPED:
                blank.add(name)
                log.notes.append(f"{sentence} −1, and so as unlabeled.")
            elif meaning != "class":
                remedy = "set `minus_one: unlabeled`" if name in WRAPPED else "empty those cells"
                log.warnings.append(f"{sentence} a class. If it marks unlabeled rows, {remedy}.")
    if meaning == "auto":
        negative = any(name.startswith("-") for name in others)
        meaning = "class" if numeric and (len(others) < 2 or negative) else "unlabeled"
        if "-1" in counts and meaning == "unlabeled" and numeric and (blank or others == {"0", "1"}):
            raise UserError(
                f"{reading.dataset}: the label -1 ({counted(counts['-1'], 'row')}), beside "
                f"{quoted(sorted(others))}{' and empty labels' if blank else ''}, may be a class or may "
                "mark unlabeled rows. Set `minus_one: class` or `minus_one: unlabeled`."
            )
        if "-1" in counts:
            log.notes.append(
                f"The label -1 ({counted(counts['-1'], 'row')}) is taken as "
                f"{'a class' if meaning == 'class' else 'unlabeled'}; `minus_one` decides."
            )
    return blank | {"", "-1"} if meaning == "unlabeled" else blank | {""}


def _check_classes(counts: dict[str, int], source: str, target: str, kind: str | None, log: Log) -> None:
    names = sorted(counts)
    rows = sum(counts.values())
    if len(names) < 2:
        return
    words = [name for name in names if not NUMBER.fullmatch(name)]
    if words and kind == "number":
        raise UserError(f"{source}: `types` makes the target a number, but it holds {quoted(words, 4)}.")
    fractional = not words and any("." in name for name in names)
    # Classes that are numbered from 0 or 1, or named, may have few rows each. Free text has one a value.
    is_numbering = (
        all(map(INTEGER.fullmatch, names))
        and {"0", "1"} & {*names}
        and max(map(int, names)) < 1.5 * len(names)
    )
    if words or is_numbering:
        sparse = len(names) > max(20, 0.8 * rows)
    else:
        sparse = len(names) > 20 and np.median(list(counts.values())) < 3
    if kind is None and (sparse or (fractional and len(names) > min(10, rows / 2))):
        looks = "names or free text" if words else "a continuous target"
        raise UserError(
            f"{source}: the labels take {len(names):,} values in {rows:,} rows ({quoted(names, 4)}), which "
            f"looks like {looks}, not classes. Check `target` ({target!r}), or group its values into a "
            "few classes. If they are classes, give it the kind `category` in `types`."
        )
    if kind is None and not words and len(names) > 20 and min(counts.values()) < 5:
        log.warnings.append(
            f"The labels are {len(names):,} different numbers, some of them rare. Each is taken as a class; "
            "if they are a continuous quantity, group them first."
        )
    if kind is None and (several := label_words.joined(names)):
        raise UserError(
            f"{source}: {quoted(several, 4)} look like several labels on one row, and a row can have only "
            "one. Keep one label in those rows, or empty them. If each is a class, give the target the kind "
            "`category` in `types`."
        )
    alike = [texts for texts in _grouped(names, unpunctuated).values() if len(texts) > 1]
    if alike and kind is None:
        log.warnings.append(
            f"Labels that differ only in punctuation stay different classes: {_shown(alike, counts)}."
        )
    if single := [name for name in names if counts[name] == 1]:
        log.warnings.append(f"Only one row has the label {quoted(single)}. Check for a typing error.")
