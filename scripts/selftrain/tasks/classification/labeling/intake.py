"""Moves the rows that have been filled in to the labels file."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from selftrain.core.errors import UserError
from selftrain.core.files import file_digest, write_bytes
from selftrain.core.text import counted
from selftrain.io import label_words
from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.formats import ReadOptions
from selftrain.io.labeling.entries import Entry, labels_csv, read_entries
from selftrain.io.labeling.joining import RowFinder, not_found, with_labels
from selftrain.io.labeling.paths import LabelPaths
from selftrain.io.labeling.rounds import Rounds
from selftrain.io.parts import Log


class EditedFile:
    """A file that somebody may save at any time. It is replaced only if it is still as it was first seen."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.digest = self._digest()

    def _digest(self) -> str:
        return file_digest(self.path) if self.path.exists() else ""

    def check_unchanged(self) -> None:
        if self._digest() != self.digest:
            raise UserError(
                f"{self.path} was saved meanwhile, so it is left as it is. Run the command again."
            )

    def replace(self, content: bytes) -> None:
        self.check_unchanged()
        if not self.digest or self.path.read_bytes() != content:
            write_bytes(self.path.resolve(), content)


@dataclass(frozen=True)
class Intake:
    data: Dataset  # with every label
    entries: list[Entry]  # of the labels file, as it is now
    moved: int  # labels that were new to it
    filled: int  # rows with a label in the file to fill in
    blank: int  # and those without


def take_in(
    data: Dataset, finder: RowFinder, rounds: Rounds, paths: LabelPaths, reading: ReadOptions, log: Log
) -> Intake:
    """Nothing is written unless both files are sound. The file to fill in stays, so this may be repeated."""
    labels_file = EditedFile(paths.labels)
    entries, answers = read_entries(paths.labels), read_entries(paths.to_label)
    if paths.labels.exists():
        entries += _overwritten(entries, rounds, paths.labels, log)
    finder.locate(entries, log)
    finder.locate(answers, Log())
    filled = [answer for answer in answers if answer.label]
    if unknown := [answer for answer in filled if answer.row < 0 and not answer.key]:
        raise UserError(not_found(unknown))

    known = {_identity(entry): entry for entry in entries if entry.label}
    new = []
    for answer in filled:
        if earlier := known.get(_identity(answer)):
            if label_words.key(earlier.label) != label_words.key(answer.label):
                log.warnings.append(
                    f"{answer.place} has {answer.label!r}, but {earlier.place} has {earlier.label!r} for "
                    "that row, and is kept. Correct it there if it is wrong."
                )
            continue
        new.append(replace(answer, drawn="", others={}))
    new = list({(_identity(entry), entry.label): entry for entry in new}.values())
    entries += new
    drawn = {asked.key: asked.drawn for asked in rounds.asked}
    for entry in (entry for entry in entries if not entry.drawn):
        key = finder.keys[entry.row] if entry.row >= 0 and not entry.key else entry.key
        entry.drawn = drawn.get(key, "chosen")
    labeled = with_labels(data, entries, reading, log)
    log.warnings += _typing_errors(labeled, new, paths.labels)

    # IDs and keys follow the data as it is now.
    new_keys = {entry.key: finder.keys[entry.row] for entry in entries if entry.row >= 0}
    for asked in rounds.asked:
        asked.key = new_keys.get(asked.key, asked.key)
    for entry in (entry for entry in entries if entry.row >= 0):
        entry.id, entry.key = finder.ids[entry.row], finder.keys[entry.row]
    labels_file.replace(labels_csv(entries))
    return Intake(labeled, entries, len(new), len(filled), len(answers) - len(filled))


def _overwritten(entries: list[Entry], rounds: Rounds, path: Path, log: Log) -> list[Entry]:
    """The labels of whole rounds that the file lacks, as when it was left open during them and then saved."""
    present = {name for entry in entries for name in (entry.key, entry.id)}
    kept = {asked.round for asked in rounds.asked if asked.label and {asked.key, asked.id} & present}
    lost = [asked for asked in rounds.asked if asked.label and asked.round not in kept]
    if lost:
        log.warnings.append(
            f"{path} lacked whole rounds, as if an older copy had been saved over it, so "
            f"{counted(len(lost), 'label')} went back in. To withdraw a label, empty its cell."
        )
    return [Entry(asked.id, asked.label, asked.drawn, asked.key, str(path)) for asked in lost]


def _identity(entry: Entry) -> int | str:
    return entry.row if entry.row >= 0 else entry.key


def _typing_errors(data: Dataset, new: list[Entry], path: Path) -> list[str]:
    """Warnings of the classes that are new in this round, and one edit away from an older or larger one."""
    counts = Counter(data.y[data.y != UNLABELED].tolist())
    added = Counter(int(data.y[entry.row]) for entry in new if entry.row >= 0)

    def standing(label: int) -> tuple[bool, int, int]:
        return counts[label] > added[label], counts[label], -label

    warnings = []
    for label in (label for label in added if added[label] == counts[label]):
        text = data.spellings[label]
        others = [data.spellings[other] for other in counts if standing(other) > standing(label)]
        if near := [other for other in others if label_words.is_one_edit_from(text, other)]:
            warnings.append(
                f"The new class {text!r} ({counted(counts[label], 'row')}) looks like a typing error for "
                f"{near[0]!r}. It is kept; if it is wrong, correct it in {path}."
            )
    return warnings
