"""Stamps, which say what published files were made from. File dates play no part."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from selftrain.core.files import file_digest, fingerprint, read_record, write_json
from selftrain.pipeline.planning.source import Source

CUBE = "cube.nc"
REPORT = "report.html"
SNAPSHOTS = "_source"  # the code that made each cube, for archives
DRAWING = "selftrain.report.experiment:describe"
ASSESSING = "selftrain.report.studies:assess"
REPORTING = ("selftrain.report.page.render:render", ASSESSING)
PARTIAL = "partial"  # the folder for a partial cube where the experiment has a complete one


class Stamp:
    """The key and checksums of one product: "cube", "figures", "study" or "report"."""

    def __init__(self, folder: Path, product: str) -> None:
        self.folder, self.path = folder, folder / f".{product}.json"

    def read(self) -> dict[str, Any]:
        return read_record(self.path)

    def is_current(self, key: str, digests: Callable[[Path], str]) -> bool:
        return self.read().get("key") == key and self.is_intact(digests)

    def is_intact(self, digests: Callable[[Path], str]) -> bool:
        """Whether there is a stamp, and its files are as they were written."""
        files = self.read().get("files")
        return files is not None and all(
            (self.folder / name).is_file() and digests(self.folder / name) == digest
            for name, digest in files.items()
        )

    def write(self, key: str, names: Iterable[str], **extra: Any) -> None:
        files = {name: file_digest(self.folder / name) for name in names}
        write_json(self.path, {"key": key, "files": files, **extra})

    def expire(self) -> None:
        """Mark the product as due to be made again, and leave its files in place."""
        if (record := self.read()).get("key"):
            write_json(self.path, record | {"key": ""})


def expire_studies(results: Path) -> None:
    """Have the next report judge and draw each study again, although its cubes are the same."""
    for stamp in results.glob("*/*/.study.json"):
        Stamp(stamp.parent, "study").expire()


def figures_key(cube_digest: str, source: Source) -> str:
    return fingerprint([cube_digest, source.key(DRAWING)])


def report_key(results: Path, source: Source, digest: Callable[[Path], str]) -> str:
    """The report shows every published cube, with the figures that its stamp names."""
    shown = {
        folder.relative_to(results).as_posix(): [digest(folder / CUBE), Stamp(folder, "figures").read()]
        for folder in cube_folders(results)
    }
    templates = {
        name: text.decode() for name, text in source.files.items() if name.endswith((".html", ".css"))
    }
    return fingerprint([shown, templates, [source.key(function) for function in REPORTING]])


def cube_folders(results: Path) -> list[Path]:
    """The folders of all published cubes, partial ones included."""
    cubes = [*results.glob(f"[!.]*/{CUBE}"), *results.glob(f"[!.]*/{PARTIAL}/{CUBE}")]
    return sorted(cube.parent for cube in cubes)
