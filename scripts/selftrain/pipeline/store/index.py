"""The index of the immutable store. It needs no NumPy, so that planning stays quick.

    store/STAGE/GROUP/keys.txt               the keys of some cells, one a line
    store/STAGE/GROUP/loaded.json            any files of the user's that computing them loaded, with digests
    store/STAGE/GROUP/START-STOP.SUM.npz     those cells × trials START…STOP−1; SUM is its checksum

GROUP is the checksum of the first two files.
A set of trials is an integer whose bit t stands for trial t.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from selftrain.core.files import Digests, fingerprint
from selftrain.core.user_code import tracker

KEYS, LOADED = "keys.txt", "loaded.json"
KEPT = "embeddings"  # the store's folder for a batch's `kept`
_PART = re.compile(r"(\d+)-(\d+)\.([0-9a-f]{32})\.npz")


def trial_set(start: int, stop: int) -> int:
    return (1 << stop) - (1 << start)


def trial_ranges(trials: int) -> Iterator[range]:
    """The runs of consecutive trials in a set."""
    for run in re.finditer("1+", f"{trials:b}"[::-1]):
        yield range(*run.span())


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class Part(NamedTuple):
    path: str
    start: int
    stop: int
    checksum: str


class Group(NamedTuple):
    folder: Path
    keys: list[str]
    parts: list[Part]
    loaded: dict[str, str]


@dataclass
class Index:
    """What one stage's folder holds."""

    groups: list[Group] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)

    def usable(self, code_folder: Path, digests: Digests) -> "Index":
        """Without the groups that were computed from other versions of the user's files."""
        return Index([g for g in self.groups if not tracker.changed(g.loaded, code_folder, digests)])

    def holding(self, keys: Collection[str], trials: int) -> "Index":
        """Only the parts that have some of these units."""
        wanted = set(keys)
        groups = (group for group in self.groups if not wanted.isdisjoint(group.keys))
        cut = (
            group._replace(parts=[part for part in group.parts if part.start < trials]) for group in groups
        )
        return Index([group for group in cut if group.parts])

    def checksum(self) -> str:
        return fingerprint([[g.folder.name, *(part.checksum for part in g.parts)] for g in self.groups])

    def loaded(self) -> dict[str, str]:
        return {name: digest for group in self.groups for name, digest in group.loaded.items()}

    def coverage(self) -> dict[str, int]:
        """The stored trials of each key."""
        stored: dict[str, int] = {}
        for group in self.groups:
            trials = 0
            for part in group.parts:
                trials |= trial_set(part.start, part.stop)
            for key in group.keys:
                stored[key] = stored.get(key, 0) | trials
        return stored


def _listing(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def scan(store: Path, stage: str, digests: Digests | None = None) -> Index:
    """List a stage's parts. With `digests`, those whose content is wrong count as damaged, not as stored."""
    index = Index()
    for name in _listing(store / stage):
        folder = store / stage / name
        names = _listing(folder)
        matches = filter(None, map(_PART.fullmatch, names))
        parts = [Part(f"{folder}/{match[0]}", int(match[1]), int(match[2]), match[3]) for match in matches]
        listing, loaded = ((folder / file).read_bytes() if file in names else b"" for file in (KEYS, LOADED))
        if checksum(listing + loaded) != name:
            index.damaged += [part.path for part in parts]
            continue
        damaged = {part for part in parts if digests and digests.of_file(part.path)[:32] != part.checksum}
        index.damaged += sorted(part.path for part in damaged)
        sound = [part for part in parts if part not in damaged]
        index.groups.append(Group(folder, listing.decode().split(), sound, json.loads(loaded or "{}")))
    return index
