"""Writing, reading and trimming the store's parts."""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.files import write_bytes
from selftrain.core.task import STAGES
from selftrain.pipeline.store.index import KEYS, LOADED, Group, Index, Part, checksum

Arrays = dict[str, np.ndarray]
_RECORD = "_record"
_UNREADABLE = (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile)
GONE = "went from the store, or a file that it loaded changed, during the run. Run again to recompute it."


def write_part(
    stage: Path,
    keys: Sequence[str],
    trials: range,
    arrays: Arrays,
    record: dict[str, Any],
    loaded: dict[str, str] | None = None,
) -> Path:
    """Store arrays of shape (keys, trials, …), with a record of how they were made."""
    for name, array in arrays.items():
        if array.shape[:2] != (len(keys), len(trials)):
            raise ValueError(f"{name} has shape {array.shape}, for {len(keys)} cells × {len(trials)} trials")
    heads = heads_of(keys, loaded or {})
    folder = stage / checksum(b"".join(heads.values()))
    for name, head in heads.items():
        if not (folder / name).is_file() or (folder / name).read_bytes() != head:
            write_bytes(folder / name, head)
    buffer = io.BytesIO()
    # Not `np.savez`, which takes some names, such as `file`, for its own arguments.
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in (arrays | {_RECORD: np.frombuffer(json.dumps(record).encode(), np.uint8)}).items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)
    content = buffer.getvalue()
    path = folder / f"{trials.start}-{trials.stop}.{checksum(content)}.npz"
    write_bytes(path, content)
    return path


def heads_of(keys: Sequence[str], loaded: dict[str, str]) -> dict[str, bytes]:
    """The files that describe a group. Their checksum is its name."""
    heads = {KEYS: "".join(f"{key}\n" for key in keys).encode()}
    if loaded:
        heads[LOADED] = json.dumps(loaded, sort_keys=True).encode()
    return heads


def read_part(part: Part) -> tuple[Arrays, dict[str, Any]]:
    """A part's arrays and record. A damaged part is removed, so that the next run computes it again."""
    content = Path(part.path).read_bytes()
    if checksum(content) != part.checksum:
        os.unlink(part.path)
        raise UserError(f"{part.path} was damaged, and has been removed. Run again to recompute it.")
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        arrays = dict(file)
    return arrays, json.loads(arrays.pop(_RECORD).tobytes())


def record_of(part: Part) -> dict[str, Any]:
    """A part's record, without reading its arrays; empty if the part is damaged."""
    with suppress(*_UNREADABLE), np.load(part.path, allow_pickle=False) as file:
        return json.loads(file[_RECORD].tobytes())
    return {}


def may_hold_pickles(path: Path | str) -> bool:
    """Whether a part has objects of a user's code, which can hold any data, and run code when loaded.

    Only the stages before `train` store them, as bytes. Models that are no pickles are zips, or empty.
    """
    if Path(path).parent.parent.name not in STAGES[:-1]:
        return False
    with suppress(*_UNREADABLE), np.load(path, allow_pickle=False) as file:
        if "pickle" in file or "model" not in file:
            return "pickle" in file
        models = file["model"]
        starts = {row[:2].tobytes() for row in models.reshape(-1, models.shape[2])}
        return models.dtype != np.uint8 or not starts <= {b"PK", b"\0", b"\0\0"}
    return True


class PartSlice(NamedTuple):
    """The share of one part that a reader asked for."""

    positions: list[int]  # in the reader's keys
    trials: slice  # in the reader's trials
    arrays: Arrays  # (positions, trials, …)
    record: dict[str, Any]


def pieces(index: Index, keys: Sequence[str], trials: range) -> Iterator[PartSlice]:
    """All that is stored of keys × trials, with one part open at a time. Keys may repeat."""
    positions: dict[str, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    for group in index.groups:
        pairs = [(row, position) for row, key in enumerate(group.keys) for position in positions.get(key, ())]
        rows, places = [row for row, _ in pairs], [position for _, position in pairs]
        for part in group.parts if pairs else ():
            start, stop = max(part.start, trials.start), min(part.stop, trials.stop)
            if start < stop:
                arrays, record = read_part(part)
                wanted = _cut(arrays, part, rows, range(start, stop))
                yield PartSlice(places, slice(start - trials.start, stop - trials.start), wanted, record)


def gather(index: Index, keys: Sequence[str], trials: range) -> dict[str, Arrays]:
    """For each key, its arrays of shape (trials, …). Vectors of unequal length are padded with zeros."""
    keys = list(dict.fromkeys(keys))
    by_key: dict[str, Arrays] = {key: {} for key in keys}
    filled = np.zeros((len(keys), len(trials)), bool)
    for piece in pieces(index, keys, trials):
        filled[piece.positions, piece.trials] = True
        for name, array in piece.arrays.items():
            for position, values in zip(piece.positions, array, strict=True):
                arrays = by_key[keys[position]]
                if name not in arrays:
                    arrays[name] = np.zeros((len(trials), *values.shape[1:]), values.dtype)
                if values.ndim == 2 and values.shape[1] != arrays[name].shape[1]:
                    width = max(values.shape[1], arrays[name].shape[1])
                    values, arrays[name] = (
                        np.pad(a, [(0, 0), (0, width - a.shape[1])]) for a in (values, arrays[name])
                    )
                arrays[name][piece.trials] = values
    if not filled.all():
        raise UserError(f"A part of an earlier stage {GONE}")
    return by_key


def trim(group: Group, part: Part, kept: Sequence[range]) -> None:
    """Remove a part, after storing anew the trials that are `kept` for each of its keys."""
    rows_by_trials: dict[range, list[int]] = {}
    for row, trials in enumerate(kept):
        if overlap := range(max(trials.start, part.start), min(trials.stop, part.stop)):
            rows_by_trials.setdefault(overlap, []).append(row)
    if len(rows_by_trials.get(range(part.start, part.stop), ())) == len(group.keys):
        return
    copy_units(group, part, rows_by_trials, group.folder.parent)
    remove_part(part.path)


def copy_units(group: Group, part: Part, rows_by_trials: dict[range, list[int]], stage: Path) -> None:
    """Store some of a part's units as new parts. Rows are positions in the group's keys."""
    if rows_by_trials:
        arrays, record = read_part(part)
        for trials, rows in rows_by_trials.items():
            keys = [group.keys[row] for row in rows]
            write_part(stage, keys, trials, _cut(arrays, part, rows, trials), record, group.loaded)


def _cut(arrays: Arrays, part: Part, rows: list[int], trials: range) -> Arrays:
    return {
        name: array[rows, trials.start - part.start : trials.stop - part.start]
        for name, array in arrays.items()
    }


def remove_part(path: str) -> None:
    """Remove a part, and its group if it was the last."""
    folder = Path(path).parent
    Path(path).unlink(missing_ok=True)
    if set(os.listdir(folder)) <= {KEYS, LOADED}:
        for name in (KEYS, LOADED):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
