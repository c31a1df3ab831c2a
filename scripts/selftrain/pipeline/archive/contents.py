"""Chooses the files of a results folder that go in an archive, and names all the others."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from selftrain.core.files import Digests
from selftrain.core.task import STAGES
from selftrain.pipeline.archive.bag import KEPT, is_safe, shown
from selftrain.pipeline.publishing import stamps
from selftrain.pipeline.publishing.stamps import Stamp
from selftrain.pipeline.store.index import KEYS, LOADED, scan

_STAMP = re.compile(r"\.(cube|figures|figure-[\w-]+|study|report|export)\.json")
_WORKING = re.compile(rf"\.tmp-.*|{re.escape(stamps.PENDING)}|\.gitkeep")
_ELSEWHERE = (".work", "logs", "store", KEPT, stamps.SNAPSHOTS, stamps.OWN_CODE)  # or of no lasting use


@dataclass
class Contents:
    paths: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # by rule, and so without a warning

    def add_published(self, results: Path, data: Collection[Path]) -> None:
        """All that is current or the user's own, but for the `data` files and folders."""
        stale = self._stale(results)
        for path in self._below(results, {path.resolve() for path in data}, top=True):
            if not path.is_file():
                self.warnings.append(f"{shown(str(path))} is left out, because it is not a plain file.")
            elif not is_safe(f"data/{path.relative_to(results).as_posix()}"):
                self.warnings.append(
                    f"{shown(str(path))} is left out, because a bag cannot hold its name. Rename it."
                )
            elif path not in stale:
                self.paths.append(path)

    def add_store(self, results: Path) -> bool:
        """Every sound part, with its group's keys. Returns whether there is any."""
        before, digests = len(self.paths), Digests(results)
        for stage in STAGES:
            index = scan(results / "store", stage, digests)
            self.warnings += [f"{path} is damaged, and is left out." for path in index.damaged]
            for group in (group for group in index.groups if group.parts):
                self.paths += [group.folder / KEYS, *(Path(part.path) for part in group.parts)]
                if group.loaded:
                    self.paths.append(group.folder / LOADED)
        if len(self.paths) == before:
            self.warnings.append(f"{results / 'store'} holds no parts, so the archive has no store.")
        return len(self.paths) > before

    def _stale(self, results: Path) -> set[Path]:
        """Our files that describe other cubes than those that are there now."""
        stale, digests, report = [], Digests(results), Stamp(results, "report")
        for folder in stamps.cube_folders(results):
            state, figures = stamps.state_of(folder, digests), Stamp(folder, "figures")
            self.warnings += filter(None, [state.damage, state.outdated])
            if state.stale_figures and not state.damage:
                self.warnings.append(f"{state.stale_figures} They are left out.")
                stale.append(figures)
            elif edited := set(figures.read().get("files", ())) - {
                p.relative_to(folder).as_posix() for p in figures.ours()
            }:
                self.warnings.append(
                    f"{folder}: edited or deleted since it was published: {', '.join(sorted(edited))}."
                )
        for figure in stamps.own_figures(results).values():
            if fault := stamps.stale_figure(figure, digests):
                self.warnings.append(f"{fault} It is left out.")
                stale.append(figure)
        if report.read().get("shown") not in (None, stamps.shown(results, digests)):
            self.warnings.append(
                f"{results / stamps.REPORT} is out of date, and is left out. `selftrain report` renews it."
            )
            stale.append(report)
        return {path for stamp in stale for path in (*stamp.ours(), stamp.path)}

    def _below(self, folder: Path, data: set[Path], *, top: bool = False) -> Iterator[Path]:
        for name in sorted(os.listdir(folder)):
            path = folder / name
            if (top and name in _ELSEWHERE) or _WORKING.fullmatch(name) or path.resolve() in data:
                continue
            # A zip at the top is an earlier archive, and each would otherwise hold all those before it.
            if (name.startswith(".") and not _STAMP.fullmatch(name)) or (top and path.suffix == ".zip"):
                self.left_out.append(shown(str(path)))
            elif path.is_dir() and not path.is_symlink():
                yield from self._below(path, data)
            else:
                yield path
