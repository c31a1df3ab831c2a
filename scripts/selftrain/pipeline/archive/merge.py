"""Adds the units of other results folders and archives to a store: all that it lacks, or none."""

import re
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.files import Digests, staged
from selftrain.core.task import STAGES
from selftrain.pipeline.archive.reader import open_archive
from selftrain.pipeline.archive.restore import check_space
from selftrain.pipeline.archive.verify import check
from selftrain.pipeline.config.parser import MAX_UNITS
from selftrain.pipeline.store.index import Group, Index, Part, scan, trial_ranges, trial_set
from selftrain.pipeline.store.lock import locked
from selftrain.pipeline.store.parts import copy_units, may_hold_pickles, pieces, read_part

_MEMBER = re.compile(rf"data/results/(store/({'|'.join(STAGES)})/[0-9a-f]{{32}}/[^/]+)")
_RECORD = {"labels": dict, "backend": str, "notes": list, "device": str, "versions": dict}


@dataclass
class Merged:
    """Counts of one source's units."""

    source: Path
    added: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STAGES, 0))
    known: int = 0  # the store had them already, and keeps its own
    differing: int = 0  # of those, the trained ones whose results are more than 1% from ours


def merge(results: Path, sources: Sequence[Path]) -> list[Merged]:
    for source in sources:
        if not source.exists():
            raise UserError(f"{source}: no such folder or archive.")
    with locked(results), ExitStack() as stack:
        digests = Digests(results)
        theirs = [_checked(source, _store_of(source, results, stack)) for source in sources]
        counts = [Merged(source) for source in sources]
        for indexes, merged in zip(theirs, counts, strict=True):
            for stage, index in indexes.items():
                ours = scan(results / "store", stage, digests)
                if not merged.source.is_dir():
                    index = _without_pickles(index)
                _add(index, ours, results / "store" / stage, merged)
        return counts


def _store_of(source: Path, results: Path, stack: ExitStack) -> Path:
    if source.is_dir():
        for store in (source / "store", source / "results" / "store", source):
            if any((store / stage).is_dir() for stage in STAGES):
                return store
        raise UserError(
            f"{source}: has no store of units. Name a results folder, or an archive made with --store."
        )
    with open_archive(source) as archive:
        check_space(archive, results.parent)
        check(archive)
        staging = stack.enter_context(staged(results / ".work"))
        for match in filter(None, map(_MEMBER.fullmatch, archive.members)):
            path = staging / match[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            with archive.zipped.open(archive.members[match[0]]) as reader, path.open("xb") as writer:
                shutil.copyfileobj(reader, writer, 1 << 20)
    if not (staging / "store").exists():
        raise UserError(
            f"{source}: holds no units, as it was made without --store. `selftrain restore` gives its cubes."
        )
    return staging / "store"


def _checked(source: Path, store: Path) -> dict[str, Index]:
    """Every part is read, and none is trusted for its name or date."""
    try:
        indexes = {stage: scan(store, stage, Digests(store / "none")) for stage in STAGES}
    except ValueError:
        raise UserError(f"{source}: its store was not written by selftrain. Nothing was merged.") from None
    faulty = [path for index in indexes.values() for path in index.damaged]
    for group in (group for index in indexes.values() for group in index.groups):
        faulty += [part.path for part in group.parts if not _is_whole(group, part)]
    if faulty:
        names = [str(Path(path).relative_to(store.parent)) for path in faulty]
        more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
        raise UserError(
            f"{source}: has damaged parts: {', '.join(names[:5])}{more}.\n"
            "Nothing was merged. Copy it again, or delete those files from it."
        )
    return indexes


def _is_whole(group: Group, part: Part) -> bool:
    try:
        with zipfile.ZipFile(part.path) as zipped:
            if any(member.compress_type != zipfile.ZIP_STORED for member in zipped.infolist()):
                return False
        arrays, record = read_part(part)
        return (
            part.start < part.stop <= MAX_UNITS
            and all(isinstance(digest, str) for digest in group.loaded.values())
            and all(isinstance(record[name], kind) for name, kind in _RECORD.items())
            and {array.shape[:2] for array in arrays.values()} == {(len(group.keys), part.stop - part.start)}
        )
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError, AttributeError, EOFError, MemoryError):
        return False


def _without_pickles(index: Index) -> Index:
    """An archive's code never runs untrusted, and such a part is computed again when it is needed."""
    groups = []
    for group in index.groups:
        groups.append(group._replace(parts=[part for part in group.parts if not may_hold_pickles(part.path)]))
    return Index(groups)


def _add(theirs: Index, ours: Index, stage: Path, merged: Merged) -> None:
    added: list[Group] = []
    for loaded in {str(group.loaded): group.loaded for group in theirs.groups}.values():
        alike = Index(_compatible(ours.groups, loaded))
        stored = Index(alike.groups + _compatible(added, loaded)).coverage()
        sums = {part.checksum for group in alike.groups for part in group.parts}
        for group in (group for group in theirs.groups if group.loaded == loaded):
            for part in group.parts:
                trials = trial_set(part.start, part.stop)
                rows = dict[range, list[int]]()
                for row, key in enumerate(group.keys):
                    lacking, stored[key] = trials & ~stored.get(key, 0), trials | stored.get(key, 0)
                    merged.added[stage.name] += lacking.bit_count()
                    merged.known += (trials & ~lacking).bit_count()
                    for run in trial_ranges(lacking):
                        rows.setdefault(run, []).append(row)
                if stage.name == "train" and part.checksum not in sums:
                    merged.differing += len(set(_differing(group, part, alike)))
                copy_units(group, part, rows, stage)
            added.append(group)


def _compatible(groups: list[Group], loaded: dict[str, str]) -> list[Group]:
    """Those that could be current along with units that loaded these files: no file differs between them."""
    return [
        group for group in groups if all(loaded.get(name, was) == was for name, was in group.loaded.items())
    ]


def _differing(group: Group, part: Part, ours: Index) -> Iterator[tuple[int, int]]:
    for piece in pieces(ours, group.keys, range(part.start, part.stop)):
        arrays = read_part(part)[0]
        for name in arrays.keys() & piece.arrays.keys():
            if arrays[name].ndim == piece.arrays[name].ndim == 2 and arrays[name].dtype.kind == "f":
                close = np.isclose(
                    arrays[name][piece.positions, piece.trials], piece.arrays[name], 0.01, 1e-6, True
                )
                yield from (
                    (piece.positions[i], piece.trials.start + j) for i, j in np.argwhere(~close).tolist()
                )
