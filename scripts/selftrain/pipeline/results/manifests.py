"""Whether a published file is ours, and whether it is current. Manifests answer both, and dates do not."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core.errors import warn
from selftrain.core.files import file_digest, fingerprint, read_record, write_json

CUBE = "cube.nc"
REPORT = "report.html"
PARTIAL = "partial"  # the folder for a partial cube where the experiment has a complete one
PENDING = ".pending.json"  # the layout of a cube that a run has set out to make
SNAPSHOTS = "_source"  # our code, as it made each cube
OWN_CODE = "_code"  # the user's, likewise
DATA = "_data"  # the DataFrames that configs held
FIGURES = "_figures"  # the config's own, and a folder for each study's
TABLES = "_tables"  # the config's own
RESTORED = "_archive"  # the README and source of an archive that was restored here
REPLACED = "_replaced"  # what was in our way, and not ours

PREVIEWS = ".work/previews"  # as `plots.previews` has it
STORED_FLAGS = ".work/stored"  # STAGE-EXPERIMENT.done stands for its stored units in Snakemake's graph

# By rule: the kind of exhibit that it makes, its folder, and the ending of its main file.
EXHIBITS = {"figure": ("figure", FIGURES, "pdf"), "tabulate": ("table", TABLES, "tex")}

Digest = Callable[[Path], str]


class Manifest:
    """The key and checksums of one product: a cube, its figures, the report or an export."""

    def __init__(self, folder: Path, product: str) -> None:
        self.folder = folder
        self.path = folder / f".{product}.json"

    def read(self) -> dict[str, Any]:
        return read_record(self.path)

    def is_current(self, key: str, digest: Digest = file_digest) -> bool:
        return self.read().get("key") == key and self.is_intact(digest)

    def is_intact(self, digest: Digest = file_digest) -> bool:
        """Whether there is a manifest, and its files are as they were written."""
        record = self.read()
        return "files" in record and len(self.ours(digest)) == len(record["files"])

    def ours(self, digest: Digest = file_digest) -> list[Path]:
        """The files that are still as we wrote them. No other may be deleted."""
        listed = {self.folder / name: was for name, was in self.read().get("files", {}).items()}
        return [
            path
            for path, was in listed.items()
            if path.is_file()
            and path.parent.resolve().is_relative_to(self.folder.resolve())
            and digest(path) == was
        ]

    def publish(self, staging: Path, key: str, aside: Path, also: Iterable[str] = (), **extra: Any) -> None:
        """Put the staged files in place of ours. Any other that is in the way goes below `aside`."""
        names = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
        files = {name: file_digest(staging / name) for name in names}
        former = set(self.ours())
        files |= {name: file_digest(self.folder / name) for name in also}
        # Written first, since a full disk must not leave new files beside their old manifest.
        write_json(staging / self.path.name, {"key": key, "files": files, **extra})
        for name in names:
            path = self.folder / name
            if path.is_file() and path not in former and file_digest(path) != files[name]:
                set_aside(path, aside)
            path.parent.mkdir(parents=True, exist_ok=True)
            os.replace(staging / name, path)
        _remove(former - {self.folder / name for name in files})
        os.replace(staging / self.path.name, self.path)

    def adopt(self, names: Iterable[str]) -> None:
        """Vouch for files that were written before this product had manifests."""
        files = {name: file_digest(self.folder / name) for name in names if (self.folder / name).is_file()}
        write_json(self.path, {"key": "", "files": files})

    def amend(self, **changes: Any) -> None:
        if record := self.read():
            write_json(self.path, record | changes)

    def remove(self) -> None:
        _remove([*self.ours(), self.path])


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()


def set_aside(path: Path, top: Path) -> Path:
    """Move a file to `top`/_replaced/TIME/, and say so."""
    name = path.relative_to(top) if path.is_relative_to(top) else path.name
    place = top / REPLACED / time.strftime("%Y%m%d-%H%M%S") / name
    while place.exists():
        place = place.with_name(f"{place.name}~")
    place.parent.mkdir(parents=True, exist_ok=True)
    os.rename(path, place)
    warn(f"{path} was not as selftrain wrote it, and is kept as {place}.")
    return place


def snapshot_name(name: str) -> str:
    """Where a snapshot in `OWN_CODE` has a module that was loaded under this name."""
    return "/".join(part for part in name.split("/") if part.strip(".~"))


def cube_folders(results: Path) -> list[Path]:
    """The folders of all published cubes, partial ones included."""
    cubes = [*results.glob(f"[!._]*/{CUBE}"), *results.glob(f"[!._]*/{PARTIAL}/{CUBE}")]
    return sorted(cube.parent for cube in cubes)


class Exhibit(NamedTuple):
    """An entry of a config's `figures` or `tables`."""

    rule: str  # that makes it: one of `EXHIBITS`
    name: str

    @property
    def kind(self) -> str:
        return EXHIBITS[self.rule][0]

    @property
    def folder(self) -> str:
        return EXHIBITS[self.rule][1]

    @property
    def file(self) -> str:
        """The one that stands for all its files, from the results folder."""
        return f"{self.folder}/{self.name}.{EXHIBITS[self.rule][2]}"

    @property
    def job(self) -> str:
        return f"{self.rule}-{self.name}"

    @property
    def place(self) -> str:
        """In the config."""
        return f"{self.kind}s.{self.name}"

    def manifest(self, results: Path) -> Manifest:
        """It also has the entry's `spec`, its `caption`, and the digests of its `cubes`."""
        return Manifest(results / self.folder, f"{self.kind}-{self.name}")


def exhibits(results: Path) -> dict[Exhibit, Manifest]:
    """Those that are published, of any config."""
    published = [
        Exhibit(rule, path.stem.removeprefix(f".{kind}-"))
        for rule, (kind, folder, _) in EXHIBITS.items()
        for path in sorted((results / folder).glob(f".{kind}-*.json"))
    ]
    return {each: each.manifest(results) for each in published if "spec" in each.manifest(results).read()}


def stale_exhibit(exhibit: Exhibit, results: Path, digest: Digest = file_digest) -> str:
    """A sentence if it is not of the cubes that are there now, or else ""."""
    for experiment, then in exhibit.manifest(results).read()["cubes"].items():
        cube = results / experiment / CUBE
        if not cube.is_file() or digest(cube) != then:
            return (
                f"The {exhibit.kind} {exhibit.name} is of an earlier cube of {experiment}. "
                "`selftrain report` redraws it."
            )
    return ""


class State(NamedTuple):
    """What is wrong with one cube's folder, each in a sentence, or else ""."""

    damage: str
    outdated: str
    stale_figures: str


def state_of(folder: Path, digest: Digest = file_digest) -> State:
    """A cube without a manifest, as when it was copied here alone, is taken as it is."""
    cube = Manifest(folder, "cube").read()
    now = digest(folder / CUBE)
    damage = outdated = stale_figures = ""
    if cube.get("files", {}).get(CUBE, now) != now:
        damage = (
            f"{folder / CUBE} has changed since it was published, and may be damaged. "
            f"`selftrain run` makes it again; to accept it as it is, delete {folder / '.cube.json'}."
        )
    if not cube.get("partial") and (cube.get("key") == "" or (folder / PENDING).exists()):
        outdated = (
            f"{folder / CUBE} is out of date: its config or units have changed. `selftrain run` renews it."
        )
    if Manifest(folder, "figures").read().get("cube", now) != now:
        stale_figures = (
            f"The tables and figures in {folder} are of an earlier cube. `selftrain report` redraws them."
        )
    return State(damage, outdated, stale_figures)


def shown(results: Path, digest: Digest = file_digest) -> str:
    """A key of all that the report shows."""
    return fingerprint(
        {f"{each.folder}/{each.name}": manifest.read() for each, manifest in exhibits(results).items()}
        | {
            folder.relative_to(results).as_posix(): [
                digest(folder / CUBE),
                Manifest(folder, "figures").read(),
                list(map(bool, state_of(folder, digest))),
            ]
            for folder in cube_folders(results)
        }
    )
