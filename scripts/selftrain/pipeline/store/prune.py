"""Finds and frees what no cube, no unfinished sweep and no named config uses."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core.files import Digests
from selftrain.core.task import STAGES
from selftrain.core.user_code.tracker import changed
from selftrain.pipeline.config.parser import Config
from selftrain.pipeline.plan.source import Source, digest_of, files_below
from selftrain.pipeline.plan.units import expand
from selftrain.pipeline.results.cube import unit_keys
from selftrain.pipeline.results.layout import cube_layout
from selftrain.pipeline.results.manifests import (
    CUBE,
    DATA,
    OWN_CODE,
    PENDING,
    SNAPSHOTS,
    Manifest,
    cube_folders,
)
from selftrain.pipeline.results.published import open_published
from selftrain.pipeline.store.index import KEPT, Group, Index, Part, scan
from selftrain.pipeline.store.parts import remove_part, trim

_DIGEST = "[0-9a-f]{32}"


@dataclass(frozen=True)
class Waste:
    """A file of the store that is not needed, or not all of it."""

    path: Path
    share: float = 1.0  # of its bytes
    part: tuple[Group, Part, list[range]] | None = None  # with the trials to keep of each key

    def free(self) -> None:
        if self.part:
            trim(*self.part)
        elif self.path.suffix == ".npz":
            remove_part(str(self.path))
        elif self.path.is_dir():
            shutil.rmtree(self.path)
        else:
            self.path.unlink()

    @property
    def size(self) -> float:
        return self.share * sum(
            path.stat().st_size for path in (self.path, *self.path.rglob("*")) if path.is_file()
        )


@dataclass
class _Uses:
    trials: dict[str, int] = field(default_factory=dict)  # by key
    versions: dict[str, list[dict[str, str] | Path]] = field(
        default_factory=dict
    )  # of the user's files, by key
    named: set[str] = field(default_factory=set)  # the digests of snapshots, DataFrames and encoders

    def add(self, units: Iterable[Iterable[str]], trials: int, version: dict[str, str] | Path) -> None:
        """`version` has the digests that a cube records, or is the folder where the files are now."""
        for key in chain(*units):
            self.trials[key] = max(trials, self.trials.get(key, 0))
            self.versions.setdefault(key, []).append(version)

    def kept(self, key: str, loaded: dict[str, str], digests: Digests) -> range:
        for version in self.versions.get(key, ()):
            if (
                not changed(loaded, version, digests)
                if isinstance(version, Path)
                else loaded.items() <= version.items()
            ):
                return range(self.trials[key])
        return range(0)


def find_waste(results: Path, configs: Sequence[Config], digests: Digests) -> list[Waste]:
    uses = _in_use(results, configs, digests)
    store = results / "store"
    waste = []
    for stage in STAGES:
        index = scan(store, stage, digests)
        waste += [Waste(Path(path)) for path in index.damaged]
        for group in index.groups:
            kept = [uses.kept(key, group.loaded, digests) for key in group.keys]
            for part in group.parts:
                needed = sum(len(range(part.start, min(part.stop, trials.stop))) for trials in kept)
                if share := 1 - needed / (len(kept) * (part.stop - part.start)):
                    waste.append(Waste(Path(part.path), share, (group, part, kept)))
    others = [
        *results.glob(f"{SNAPSHOTS}/*.zip"),
        *store.glob("checkpoints/*-*-*"),
        *store.glob(f"{KEPT}/*/"),
    ]
    others += [path for path in results.glob(f"{DATA}/*.parquet") if digests(path).startswith(path.stem)]
    others += [path for path in results.glob(f"{OWN_CODE}/*/") if digest_of(files_below(path)) == path.name]
    unused = (
        path for path in others if path.name[:32] not in uses.named and path.name[:32] not in uses.trials
    )
    return waste + [Waste(path) for path in sorted(unused) if re.match(_DIGEST, path.name)]


class _Cube(NamedTuple):
    folder: Path
    units: dict[str, list[str]]  # by stage
    trials: int
    loaded: dict[str, str]  # the user's files
    named: set[str]

    def checksum(self, index: Index) -> str:
        groups = index.holding(self.units["train"], self.trials).groups
        return Index([group for group in groups if group.loaded.items() <= self.loaded.items()]).checksum()


def _cubes(results: Path) -> Iterator[_Cube]:
    for folder in cube_folders(results):
        with open_published(folder) as cube:
            attrs, trials = cube.attrs, cube.sizes["trial"]
        named = {attrs["source"], attrs.get("user_source", ""), *_named(attrs)}
        yield _Cube(
            folder, unit_keys(folder / CUBE), trials, json.loads(attrs.get("user_files", "{}")), named
        )


def _named(attrs: Mapping[str, Any]) -> list[str]:
    """The digests in a cube's attributes. Its config has those of DataFrames, and perhaps a snapshot's."""
    return [*re.findall(_DIGEST, attrs["config"]), attrs.get("encoder", "")[:32]]


def free(results: Path, waste: Sequence[Waste], digests: Digests) -> None:
    """Trimming gives a part a new checksum, which must not make its cubes look out of date."""
    before = scan(results / "store", "train", digests)
    for item in waste:
        item.free()
    after = scan(results / "store", "train", digests)
    for cube in _cubes(results):
        manifest = Manifest(cube.folder, "cube")
        if manifest.read().get("parts") == cube.checksum(before):
            manifest.amend(parts=cube.checksum(after))
    digests.save()


def _in_use(results: Path, configs: Sequence[Config], digests: Digests) -> _Uses:
    uses, source = _Uses(), Source()
    for config in configs:
        uses.named.add(source.digest())
        for sweep in expand(config, source, digests, results):
            uses.add(sweep.steps.values(), sweep.experiment.trials, sweep.experiment.code_folder)
            uses.named.update(_named(cube_layout(sweep, config, results.parent)["attrs"]))
    for pending in results.glob(f"*/{PENDING}"):
        order = json.loads(pending.read_bytes())
        code_folder = results.parent / order["layout"]["code_folder"]
        uses.add(order["layout"]["units"].values(), order["layout"]["trials"], code_folder)
        uses.named |= {order["source"], *_named(order["layout"]["attrs"])}
    for cube in _cubes(results):
        uses.add(cube.units.values(), cube.trials, cube.loaded)
        uses.named |= cube.named
    return uses
