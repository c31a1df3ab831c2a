"""Finds the images or texts in a folder, and tells its classes from its splits."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from selftrain.core.errors import UserError
from selftrain.core.files import walk
from selftrain.core.text import counted
from selftrain.io import limits
from selftrain.io.parts import Log, Role, quoted

_SPLITS = {
    "train": "train|training|labell?ed",
    "val": "val|valid|validation|dev",
    "test": "test|testing|eval|evaluation",
    "unlabeled": "unlabell?ed|unsup|pred|predict|prediction|pool",
}
_AROUND = "(?:seg|set|data|dataset|images?|imgs?|split|folder|[0-9]+)?"  # as in training_set and seg_train


def files_in(folder: Path, endings: Collection[str], noun: str, log: Log) -> list[Path]:
    """Those with one of the `endings`, as relative paths, in the same order on every file system."""
    links: list[str] = []
    files, others = [], []
    for count, name in enumerate(walk(folder, links.append), 1):
        limits.FILES.check(count, folder)
        file = Path(name)
        if any(part.startswith(".") or part == "__MACOSX" for part in file.parts):
            continue
        if file.suffix.lower() in endings:
            files.append(file)
        elif file.name.lower() not in ("thumbs.db", "desktop.ini"):
            others.append(name)
    if not files:
        raise UserError(
            f"{folder}: the folder holds no images, .txt files, Parquet parts, IDX files or CIFAR-10 batches."
            + (f" It holds {quoted(others, 5)}; to read a table or arrays, name the file." if others else "")
        )
    if others:  # by their endings, since a file's name may be a person's
        skipped = sorted({Path(name).suffix.lower() for name in others})
        log.warnings.append(
            f"{folder}: skipped {counted(len(others), 'file')} of no known kind of {noun} "
            f"({quoted(skipped, 5)})."
        )
    if links:
        log.warnings.append(f"{folder}: skipped {counted(len(links), 'link')} to a folder already read.")
    return sorted(files, key=lambda file: file.parts)


def sorted_into_roles(
    folder: Path, files: list[Path], role: Role, noun: str, log: Log
) -> dict[Role, dict[Path, str | None]]:
    """Each file's class, if it has one. `role` is the setting that names the folder."""
    paths = {file: file.parts[:-1] for file in files}
    if role == "dataset":
        paths = _unwrapped(paths)
    splits = {top: _split(top) for top in {parts[0] for parts in paths.values() if parts}}
    # "train" is also a vehicle, and "valid" a verdict. Splits hold classes, or have only splits beside them.
    holds_classes = any(len(parts) > 1 and splits[parts[0]] == "train" for parts in paths.values())
    are_all_splits = len(splits) > 1 and all(splits.values())
    if holds_classes and (strays := sorted(top for top, split in splits.items() if not split)):
        raise UserError(
            f"{folder}: beside a training folder, {quoted(strays)} is neither 'test', 'val' nor "
            "'unlabeled'. Move it, or set `dataset` to the training folder."
        )
    if role == "dataset" and are_all_splits and not holds_classes:
        raise UserError(
            f"{folder}: {quoted(sorted(splits))} are splits, and there are no class folders to train on. "
            f"Move the labeled {noun}s into a folder for each class, such as train/cat/ and train/dog/."
        )
    inner_names = Counter(parts[1] for parts in {parts[:2] for parts in paths.values()} if len(parts) > 1)
    shared = sorted(name for name, count in inner_names.items() if count > 1)
    if len(shared) > 1 and not (holds_classes or are_all_splits) and role != "unlabeled":
        log.warnings.append(
            f"{folder}: {quoted(sorted(splits), 5)} are taken as the classes of "
            f"{counted(len(files), noun)}, but they share the subfolders {quoted(shared, 5)}. If they are "
            "splits, name them train, val and test."
        )
    labels: dict[Path, tuple[str, str | None]] = {}
    for top, split in splits.items() if holds_classes or are_all_splits else ():
        inner = _unwrapped({file: parts[1:] for file, parts in paths.items() if parts[:1] == (top,)})
        labels |= {
            file: (split, None if split == "unlabeled" else class_of(parts)) for file, parts in inner.items()
        }
    if holds_classes:
        classes = {label for split, label in labels.values() if split == "train"}
        for split in ("val", "test"):  # Loaders want some folder around images without a class.
            split_labels = {label for own, label in labels.values() if own == split}
            if len(split_labels) == 1 and not (split_labels & classes) - {None}:
                log.notes.append(
                    f"{folder}: the {split} folder has no class subfolders, so its {noun}s are unlabeled."
                )
                labels |= {file: (split, None) for file, (own, _) in labels.items() if own == split}
    if joined := sum(split == "val" and label is not None for split, label in labels.values()):
        log.notes.append(f"{folder}: added {counted(joined, f'validation {noun}')} to the training {noun}s.")
    roles: dict[Role, dict[Path, str | None]] = {"dataset": {}, "test": {}}
    for file, parts in paths.items():
        split, label = labels.get(file, ("", class_of(parts)))
        roles["test" if split == "test" and label else "dataset"][file] = label
    return roles


def _split(name: str) -> str:
    bare = re.sub(r"[\W_]", "", name.lower())
    return next(
        (split for split, words in _SPLITS.items() if re.fullmatch(f"{_AROUND}(?:{words}){_AROUND}", bare)),
        "",
    )


def class_of(folders: tuple[str, ...]) -> str | None:
    return folders[0] if folders and not re.fullmatch("unlabell?ed|unsup", folders[0].lower()) else None


def _unwrapped(paths: dict[Path, tuple[str, ...]]) -> dict[Path, tuple[str, ...]]:
    """Without a lone folder around several others, as unpacking an archive leaves."""
    for depth in range(min(map(len, paths.values()), default=0)):
        if len({parts[depth] for parts in paths.values()}) > 1:
            return {file: parts[depth:] for file, parts in paths.items()}
    return paths
