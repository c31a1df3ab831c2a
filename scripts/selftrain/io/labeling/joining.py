"""Finds the row of each label in a labels file, and gives the data those labels."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.io import label_words
from selftrain.io.columns.spellings import tidy
from selftrain.io.dataset import CHOSEN, RANDOM, Dataset
from selftrain.io.formats import ReadOptions
from selftrain.io.labeling.entries import Entry, read_entries
from selftrain.io.labeling.keys import key_columns, row_keys
from selftrain.io.labeling.paths import LabelPaths
from selftrain.io.labeling.rounds import Rounds
from selftrain.io.labels import in_order
from selftrain.io.parts import FileRows, Log, quoted


def with_labels_file(data: Dataset, parts: list[FileRows], reading: ReadOptions) -> Dataset:
    assert reading.labels_file
    log = Log()
    finder = RowFinder(data, parts, Rounds.read(LabelPaths.of(reading.labels_file).rounds, log))
    entries = read_entries(reading.labels_file)
    finder.locate(entries, log)
    data = with_labels(data, entries, reading, log)
    return replace(data, warnings=(*data.warnings, *log.warnings))


class RowFinder:
    """Knows the key and the ID of each row outside the test set."""

    def __init__(self, data: Dataset, parts: list[FileRows], rounds: Rounds) -> None:
        self.columns = key_columns(data, parts, rounds.columns)
        self.keys = row_keys(data, parts, self.columns)
        names = (str(name).encode(errors="replace").decode() for name in data.ids[: len(self.keys)].tolist())
        self.ids = np.array([tidy(name) for name in names], object)
        self._are_numbers = any(part.ids is None for part in parts if part.role != "test")
        self._asked = {asked.id: asked.key for asked in rounds.asked}

    def locate(self, entries: list[Entry], log: Log) -> None:
        """Set each entry's `row`: by its key, or else by its ID where that can be trusted."""
        keys = [entry.key or self._asked.get(entry.id, "") for entry in entries]
        rows_with: dict[str, list[int]] = {}
        for row in np.flatnonzero(pd.Series(self.keys).isin(keys)).tolist():
            rows_with.setdefault(self.keys[row], []).append(row)

        # Of several rows with its key, a label takes the one with its ID, or else one that is still free.
        for entry, key in zip(entries, keys, strict=True):
            entry.row = next((row for row in rows_with.get(key, ()) if self.ids[row] == entry.id), -1)
        taken = {entry.row for entry in entries}
        moved = [(entry, key) for entry, key in zip(entries, keys, strict=True) if entry.row < 0]
        for entry, key in moved:
            rows = rows_with.get(key, [-1])
            entry.row = next((row for row in rows if row not in taken), rows[0])
            taken.add(entry.row)

        renamed = [entry for entry, _ in moved if entry.row >= 0]
        self._check_together(renamed)
        if lacking := [entry for entry in entries if entry.row < 0]:
            self._locate_by_id(lacking, renamed, log)

    def _locate_by_id(self, entries: list[Entry], renamed: list[Entry], log: Log) -> None:
        """An entry with a key may use its ID only if IDs have stayed with their rows."""
        by_id = _only_rows(self.ids.tolist())
        are_stable = not self._are_numbers and not any(entry.id in by_id for entry in renamed)
        if any(entry.id not in by_id for entry in entries):  # a spreadsheet makes 7 of 007
            by_id = _only_rows([label_words.plain(name) for name in self.ids]) | by_id
        for entry in entries:
            if are_stable or not entry.key:
                entry.row = by_id.get(entry.id, by_id.get(label_words.plain(entry.id), -1))
        if edited := [entry for entry in entries if entry.key and entry.label and entry.row >= 0]:
            log.warnings.append(
                f"The values of {counted(len(edited), 'labeled row')} have changed, so only the ID shows "
                f"that each is the same row. The first is that of {edited[0].place}."
            )

    def _check_together(self, moved: list[Entry]) -> None:
        """Rows that moved in the data would not just have swapped IDs among themselves."""
        have_swapped = sorted(entry.id for entry in moved) == sorted(self.ids[entry.row] for entry in moved)
        if have_swapped and 2 < len(moved) < len(self.ids) / 2:
            raise UserError(
                f"{moved[0].place}: the id and the key belong to different rows, as when only some columns "
                "were sorted. Undo that, or delete the column `key` if each label is beside its id."
            )


def _only_rows(names: list[str]) -> dict[str, int]:
    """The row of each name that occurs once."""
    uses = Counter(names)
    return {name: row for row, name in enumerate(names) if uses[name] == 1}


def not_found(entries: list[Entry]) -> str:
    return (
        f"The data has no row for {counted(len(entries), 'label')}; the first is that of {entries[0].place}. "
        "If such a row was edited, give the label the row's present id, and empty its `key`."
    )


def with_labels(data: Dataset, entries: list[Entry], reading: ReadOptions, log: Log) -> Dataset:
    """With the labels of the entries that have a row. They take the place of any that the data has."""
    found = [entry for entry in entries if entry.row >= 0 and entry.label]
    if lost := [entry for entry in entries if entry.row < 0 and entry.label]:
        if not found:
            raise UserError(not_found(lost))
        log.warnings.append(f"{not_found(lost)} Until then it is kept, and not used.")
    classes = _classes(data, [entry.label for entry in found], reading, log)
    by_row: dict[int, Entry] = {}
    for entry in (entry for entry in found if entry.label in classes):
        first = by_row.setdefault(entry.row, entry)
        if classes[first.label] != classes[entry.label]:
            raise UserError(
                f"{first.place} and {entry.place} give one row the labels {first.label!r} and "
                f"{entry.label!r}. Keep one."
            )
    if not by_row:
        return data

    rows = np.array(list(by_row))
    spelled = np.array([*data.spellings, ""], object)[data.y]
    given = np.array([classes[entry.label] for entry in by_row.values()], object)
    if len(overruled := rows[(spelled[rows] != "") & (spelled[rows] != given)]):
        log.warnings.append(
            f"The data has another label for {counted(len(overruled), 'row')}, and the labels file's is "
            f"used. The first is that of {by_row[overruled[0]].place}."
        )
    spelled[rows] = given
    present = sorted(set(spelled) - {""})
    names = [label_words.plain(text) for text in present]
    _, spellings, sorted_classes = in_order(
        dict(zip(names if len(set(names)) == len(names) else present, present, strict=True))
    )
    y = pd.Index(spellings).get_indexer(spelled).astype(np.int32)
    drawn = np.zeros(len(y), np.int8)
    drawn[rows] = [RANDOM if entry.drawn.lower() == "random" else CHOSEN for entry in by_row.values()]
    return replace(data, y=y, classes=sorted_classes, spellings=spellings, drawn=drawn)


def _classes(data: Dataset, typed: list[str], reading: ReadOptions, log: Log) -> dict[str, str]:
    """The spelling of the class that each label stands for. A word for no label has none."""
    counts = Counter(typed)
    kind = data.schema.table.target_kind if data.schema.table else dict(reading.types).get(reading.target)
    blank = set() if kind == "text" else label_words.no_labels([*counts, *data.spellings, ""])
    if reading.minus_one == "unlabeled":
        blank.add("-1")
    if skipped := sorted(blank & counts.keys()):
        log.warnings.append(
            f"In the labels file, {quoted(skipped)} stands for no label. If it is a class, rename it."
        )
    labels = [text for text, _ in counts.most_common() if text not in blank]
    if kind not in (None, "number"):
        return {text: text for text in labels}

    usual: dict[str, str] = {}
    for text in (*data.spellings, *labels):
        usual.setdefault(label_words.key(text), text)
    classes = {text: usual[label_words.key(text)] for text in labels}
    if several := [text for text in label_words.joined({*usual.values()}) if text in counts]:
        raise UserError(
            f"The typed {quoted(several, 4)} look like several labels on one row, and a row can have only "
            "one. Keep one label there. If each is a class, give the target the kind `category` in `types`."
        )
    for text, spelling in classes.items():
        if label_words.plain(text) != label_words.plain(spelling):
            log.warnings.append(
                f"The label {text!r} ({counted(counts[text], 'row')}) is taken as {spelling!r}."
            )
    return classes
