"""From files to a `Dataset`. None of this is in a unit's key, which holds the data as it was read."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.streams import stream_key
from selftrain.core.text import counted
from selftrain.io.columns.spellings import matched
from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.formats import ReadOptions
from selftrain.io.groups import group_codes, likely_groups, repeated, split_groups_of
from selftrain.io.labeling.joining import with_labels_file
from selftrain.io.labels import encode
from selftrain.io.leakage import filled_with_the_label, leakage_warnings
from selftrain.io.parts import FileRows, Log, quoted
from selftrain.io.sources import picture_files, read_parts, row_ids, within_memory
from selftrain.io.split import split_of
from selftrain.io.tables.roles import column_named


def load_dataset(reading: ReadOptions) -> Dataset:
    """All rows of `dataset`, `unlabeled` and `test`, with the labels of `labels_file`, ready to train on.

    A fault in a file raises `UserError`.
    """
    data, parts = read_files(reading)
    if reading.labels_file:
        data = with_labels_file(data, parts, reading)
    return checked(data, parts, reading)


def checked(data: Dataset, parts: list[FileRows], reading: ReadOptions) -> Dataset:
    """What `read_files` gave, ready to train on with the labels that it has."""
    _check_classes(data, parts[0], reading)
    return guarded_against_leaks(data)


def guarded_against_leaks(data: Dataset) -> Dataset:
    """With a warning of each column that gives away the label, and with duplicates kept on one side."""
    if not isinstance(data.x, np.ndarray):
        leaks = leakage_warnings(data.x, np.where(data.is_test, UNLABELED, data.y))
        data = replace(data, warnings=(*data.warnings, *leaks))
    return _with_duplicates_apart(data)


def _check_classes(data: Dataset, first: FileRows, reading: ReadOptions) -> None:
    """Refuse labels of fewer than two classes. `first` are the dataset's rows."""
    present = np.unique(data.y[data.is_labeled])
    check = f"Check `target` ({reading.target!r})"
    if len(present) == 1:
        raise UserError(
            f"{reading.dataset}: every labeled row has the class {data.spellings[present[0]]!r}, and at "
            f"least two classes are needed. {check}, or find another class with `selftrain label`."
        )
    if not len(present):
        raise UserError(f"{_why_unlabeled(first, reading)} {check}, or get labels with `selftrain label`.")


def _why_unlabeled(first: FileRows, reading: ReadOptions) -> str:
    """A sentence on a dataset without labels."""
    try:
        if first.labels is None and first.sheet:
            column_named(first.sheet, reading.target, "target")
    except UserError as error:
        return f"{error} So no row has a label."
    if first.labels is None and not first.sheet and first.source.endswith((".npy", ".npz")):
        beside = f"{Path(first.source).stem}_labels.npy"
        return f"{first.source}: no array holds labels, and there is no {beside} beside it."
    return f"{reading.dataset}: no row has a label."


def read_files(reading: ReadOptions) -> tuple[Dataset, list[FileRows]]:
    """As the data's own files give it, perhaps without a label; and what was read from each.

    Two kinds of column show only beside the labels, and a table that has one is read again.
    """
    finds_groups = reading.groups == "auto"
    if reading.groups in ("auto", "none"):
        reading = replace(reading, groups=None)
    data, parts = _read(reading)
    warnings = []

    given = matched(list(dict(reading.types)), list(data.x)).values() if data.schema.table else ()
    bookkeeping = [name for name in filled_with_the_label(data) if name not in given]
    if 0 < len(bookkeeping) < data.x.shape[1]:
        reading = replace(reading, ignore=(*reading.ignore, *bookkeeping))
        data, parts = _read(reading)
        warnings.append(
            f"Left out {quoted(bookkeeping)}, which only rows with a label have filled in; `types` makes a "
            "column a feature."
        )

    left_out = {name: cells for name, cells in parts[0].left_out.items() if name not in bookkeeping}
    if finds_groups and (name := likely_groups(data, left_out)):
        if grouped := _grouped(reading, name):
            data = grouped
            outcome = (
                "so it is no feature, and each one's rows stay on one side of a split. If new rows will come "
                "from the same groups, set `groups: none`"
            )
        else:
            outcome = (
                "but too little would be left to learn from if its groups were kept apart. So the score is "
                "that on groups which the model has seen"
            )
        warnings.append(f"The column {name!r} looks like a group, such as a patient, {outcome}.")
    return replace(data, warnings=(*data.warnings, *warnings)), parts


def _grouped(reading: ReadOptions, name: str) -> Dataset | None:
    try:
        data = _with_duplicates_apart(_read(replace(reading, groups=name))[0])
    except UserError:  # no other column is a feature
        return None
    return replace(data, groups_name=name) if _can_be_split(data) else None


def _read(reading: ReadOptions) -> tuple[Dataset, list[FileRows]]:
    log = Log()
    with within_memory(reading.dataset):
        schema, x, parts = read_parts(reading, log)
        kind = schema.table.target_kind if schema.table else dict(reading.types).get(reading.target)
        y, classes, spellings = encode(parts, reading, kind, log)
    is_test = np.repeat([part.role == "test" for part in parts], [len(part.x) for part in parts])
    pieces = np.split(y, np.cumsum([len(part.x) for part in parts])[:-1])
    predicted = [
        part.role != "test" and UNLABELED in piece for part, piece in zip(parts, pieces, strict=True)
    ]
    ids = row_ids(parts, named=sum(predicted) > 1)
    groups = group_codes(parts) if reading.groups else None
    if reading.time:
        times = np.concatenate([np.full(len(p.x), np.nan) if p.times is None else p.times for p in parts])
    else:
        times = None
    data = Dataset(
        schema, x, y, classes, spellings, is_test, ids, groups=groups, times=times, files=picture_files(parts)
    )
    unusable = is_test & (y == UNLABELED)
    if unusable.any():
        log.warnings.append(f"Left out {counted(unusable.sum(), 'test row')} without a label.")
        data = data.take(np.flatnonzero(~unusable))
    notes, warnings = (tuple(dict.fromkeys(sentences)) for sentences in (log.notes, log.warnings))
    return replace(data, notes=notes, warnings=warnings), parts


def _with_duplicates_apart(data: Dataset) -> Dataset:
    """With its `split_groups`. Where few rows differ, new ones will repeat them too, so they may part."""
    data = replace(data, split_groups=split_groups_of(data))
    if data.split_groups is not data.groups and not _can_be_split(data):
        return replace(data, split_groups=data.groups)
    return data


def _can_be_split(data: Dataset) -> bool:
    """With at least half of the labeled rows left to train on."""
    if (data.y == UNLABELED).all():
        return False
    try:
        rows = split_of(data, stream_key(0, 0, "split"), held_out=int(not data.is_test.any()), N=len(data.y))
    except UserError:
        return False
    labeled = np.count_nonzero(data.is_labeled) - len(data.scoring_rows)
    return bool(2 * len(rows.labeled) >= labeled)


def content_digest(data: Dataset) -> str:
    """A digest of all that training reads."""
    arrays = [data.y, data.is_test]
    words = [data.kind, data.classes, *data.texts]
    # These names are part of the digests that cubes have stored.
    by_name = {"groups": data.groups, "ties": data.split_groups, "times": data.times, "drawn": data.drawn}
    for name, marks in by_name.items():
        if marks is not None:
            arrays.append(marks)
            words.append([name, ""])
    if isinstance(data.x, np.ndarray):
        arrays.append(data.x)
    else:
        for name, column in data.x.items():
            numeric = column.dtype.kind == "f"
            arrays.append((column if numeric else column.cat.codes).to_numpy())
            words.append([name] if numeric else [name, *column.cat.categories])
    digest = hashlib.sha256(ascii([words, [(array.shape, array.dtype.str) for array in arrays]]).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def split_warnings(data: Dataset) -> list[str]:
    """What the user should know of how the rows are split. Data that cannot be split is refused."""
    held_out = int(not data.is_test.any())
    labeled = data.y != UNLABELED
    warnings = []
    rows = split_of(data, stream_key(0, 0, "split"), held_out=held_out, N=len(data.y))
    duplicates = repeated(data) if data.split_groups is None else 0
    if duplicates:
        warnings.append(
            f"Duplicates: {counted(duplicates, 'labeled row')} have the features of another, and too few "
            "rows differ to keep them apart. The score holds only for rows that repeat them as often."
        )
    unused = len(data.y) - sum(map(len, rows))
    if data.split_groups is not None and not held_out and unused:
        warnings.append(f"Left out {counted(unused, 'row')} with a duplicate or their group in the test set.")
    elif data.groups is not None and np.isin(data.groups[~labeled], data.groups[labeled]).any():
        warnings.append(
            "Unlabeled rows of a trial's test groups leave its pool, which may then be less than M."
        )
    undated = 0 if data.times is None else int(np.isnan(data.times[labeled & ~data.is_test]).sum())
    if undated and not len(data.scoring_rows):
        warnings.append(
            f"`time` is missing in {counted(undated, 'labeled row')}, which count as the earliest."
        )
    return warnings
