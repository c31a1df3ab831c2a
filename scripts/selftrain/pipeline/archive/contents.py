"""Chooses the files of a results folder that go in an archive, and names all the others."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from selftrain.core.files import Digests
from selftrain.core.task import STAGES
from selftrain.pipeline.archive.bag import is_safe, shown
from selftrain.pipeline.config.trust import UNTRUSTED
from selftrain.pipeline.results import manifests
from selftrain.pipeline.results.manifests import Manifest
from selftrain.pipeline.store.index import Group, scan
from selftrain.pipeline.store.outputs import OUTPUTS
from selftrain.pipeline.store.parts import may_hold_pickles

MOST_NAMED = 10
_WORKING = re.compile(rf"\.tmp-.*|{re.escape(manifests.PENDING)}|\.gitkeep|\.snakemake_timestamp")
# These are archived in another way, or are of no lasting use.
_ELSEWHERE = (
    ".work",
    "logs",
    "store",
    UNTRUSTED,
    manifests.RESTORED,
    manifests.SNAPSHOTS,
    manifests.OWN_CODE,
)


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(map(shown, names[:MOST_NAMED])) + more


@dataclass
class Payload:
    paths: list[Path] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)  # of the store
    warnings: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # by rule, and so without a warning

    def add_published(self, results: Path) -> None:
        """The cubes, and all that is current and as selftrain wrote it. Any other file may hold data."""
        folders = manifests.cube_folders(results)
        products = [Manifest(folder, product) for folder in folders for product in ("cube", "figures")]
        products += [*manifests.exhibits(results).values(), Manifest(results, "report")]
        ours = {folder / manifests.CUBE for folder in folders}
        ours.update(
            path for manifest in products for path in (*manifest.ours(), manifest.path) if path.is_file()
        )
        for path in sorted(ours - self._stale(results)):
            if is_safe(f"data/{path.relative_to(results).as_posix()}"):
                self.paths.append(path)
            else:
                self.warnings.append(
                    f"{shown(str(path))} is left out, because a bag cannot hold its name. Rename it."
                )
        known = {*ours, *(results / name for name in _ELSEWHERE)}
        if others := list(_others(results, known, {above for path in ours for above in path.parents})):
            self.left_out.append(f"what is no result of selftrain's: {some_of(others)}")

    def add_store(self, results: Path) -> None:
        """Every sound part that holds only numbers."""
        digests = Digests(results)
        has_pickles = False
        for stage in STAGES:
            index = scan(results / "store", stage, digests)
            self.warnings += [f"{path} is damaged, and is left out." for path in index.damaged]
            for group in index.groups:
                parts = [part for part in group.parts if not may_hold_pickles(part.path)]
                has_pickles |= parts != group.parts
                if parts:
                    self.groups.append(group._replace(parts=parts))
        if has_pickles:
            self.left_out.append(
                "pickles, which may hold rows, and are computed again when a new unit needs one"
            )
        if self.groups:
            self.paths += sorted(results.glob(f"store/{OUTPUTS}/*/*/[!.]*"))
        else:
            self.warnings.append(f"{results / 'store'} holds no parts, so the archive has no store.")

    def _stale(self, results: Path) -> set[Path]:
        """Our files that describe other cubes than those that are there now."""
        stale = []
        digests = Digests(results)
        report = Manifest(results, "report")
        for folder in manifests.cube_folders(results):
            state = manifests.state_of(folder, digests)
            figures = Manifest(folder, "figures")
            self.warnings += filter(None, [state.damage, state.outdated])
            if state.stale_figures and not state.damage:
                self.warnings.append(f"{state.stale_figures} They are left out.")
                stale.append(figures)
                continue
            intact = {path.relative_to(folder).as_posix() for path in figures.ours()}
            edited = set(figures.read().get("files", ())) - intact
            if edited:
                self.warnings.append(
                    f"{folder}: edited or deleted since it was published, and left out: "
                    f"{', '.join(sorted(edited))}."
                )
        for exhibit, manifest in manifests.exhibits(results).items():
            if fault := manifests.stale_exhibit(exhibit, results, digests):
                self.warnings.append(f"{fault} It is left out.")
                stale.append(manifest)
        if report.read().get("shown") not in (None, manifests.shown(results, digests)):
            self.warnings.append(
                f"{results / manifests.REPORT} is out of date, and is left out. `selftrain report` renews it."
            )
            stale.append(report)
        return {path for manifest in stale for path in (*manifest.ours(), manifest.path)}


def _others(folder: Path, known: set[Path], with_ours: set[Path]) -> Iterator[str]:
    """What is not `known`. A folder that holds nothing of ours is named whole."""
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if path in with_ours:
            yield from _others(path, known, with_ours)
        elif path not in known and not _WORKING.fullmatch(name):
            yield str(path)
