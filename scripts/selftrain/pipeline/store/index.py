"""The index of the immutable store. It needs no NumPy, so that planning stays quick.

    store/STAGE/GROUP/keys.txt               the keys of some cells, one a line; GROUP is its checksum
    store/STAGE/GROUP/START-STOP.SUM.npz     those cells × trials START…STOP−1; SUM is its checksum

A set of trials is an integer whose bit t stands for trial t.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from selftrain.core.files import Digests

KEYS = "keys.txt"
_PART = re.compile(r"(\d+)-(\d+)\.([0-9a-f]{32})\.npz")


def trial_set(start: int, stop: int) -> int:
    return (1 << stop) - (1 << start)


def trial_ranges(trials: int) -> Iterator[range]:
    """The runs of consecutive trials in a set."""
    for run in re.finditer("1+", f"{trials:b}"[::-1]):
        yield range(*run.span())


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def key_listing(keys: Sequence[str]) -> bytes:
    return "".join(f"{key}\n" for key in keys).encode()


class Part(NamedTuple):
    path: str
    start: int
    stop: int
    checksum: str


class Group(NamedTuple):
    folder: Path
    keys: list[str]
    parts: list[Part]


@dataclass
class Index:
    """What one stage's folder holds."""

    groups: list[Group] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)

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
        found = filter(None, map(_PART.fullmatch, _listing(folder)))
        parts = [Part(f"{folder}/{match[0]}", int(match[1]), int(match[2]), match[3]) for match in found]
        listing = (folder / KEYS).read_bytes() if parts and (folder / KEYS).is_file() else b""
        if checksum(listing) != name:
            index.damaged += [part.path for part in parts]
            continue
        damaged = {part for part in parts if digests and digests.of_file(part.path)[:32] != part.checksum}
        index.damaged += sorted(part.path for part in damaged)
        index.groups.append(Group(folder, listing.decode().split(), [p for p in parts if p not in damaged]))
    return index
