"""The package's own source: keys of its code, and snapshots for jobs and archives."""

import hashlib
import json
import os
import re
import shutil
import zipfile
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from selftrain.core import syntax
from selftrain.core.files import fingerprint, replacing
from selftrain.pipeline.config.locations import PACKAGE

PARSED = ".work/parsed.json"  # in a results folder
KEPT_KEYS = "selftrain/kept_keys.json"  # function -> the digest of its code today, and the key that it keeps
_SUFFIXES = (".py", ".html", ".css", ".json", ".ttf", ".txt")
# The rest of `core` is in no key, so it may shape no number, figure or finding.
_KEYED_CORE = ("selftrain.core.status", "selftrain.core.streams", "selftrain.core.text")


class Source:
    """The package's files, read once, so that keys and snapshot describe the same code."""

    def __init__(self, package: Path = PACKAGE, known: dict[str, Any] | None = None) -> None:
        """`known` is an earlier one's `record`."""
        self.files: dict[str, bytes] = {}
        self._origins: dict[str, tuple[str, int]] = {}  # each file's path and date
        for folder, folders, names in os.walk(package):
            folders[:] = [name for name in folders if name not in ("__pycache__", "_project")]
            place = Path("selftrain", Path(folder).relative_to(package)).as_posix()
            for name in names:
                if name.endswith(_SUFFIXES) and not name.startswith("."):
                    with open(os.path.join(folder, name), "rb") as file:
                        self.files[f"{place}/{name}"] = file.read()
                        self._origins[f"{place}/{name}"] = file.name, os.fstat(file.fileno()).st_mtime_ns
        self.record: dict[str, syntax.Module] = {}  # what has been parsed, by a digest of the text
        self._known = known or {}
        self._keys: dict[str, str] = {}

    def _parsed(self, module: str) -> syntax.Module | None:
        file = next((file for file in syntax.files_of(module) if file in self.files), None)
        if file is None or (module.startswith("selftrain.core") and module not in _KEYED_CORE):
            return None
        # The parser's own text is in it, as that decides what parsing gives.
        text = [self.files.get("selftrain/core/syntax.py", b""), file.encode(), self.files[file]]
        name = hashlib.sha256(b"\0".join(text)).hexdigest()[:32]
        if name not in self.record:
            self.record[name] = syntax.Module(*self._known.get(name) or syntax.parsed(self.files[file], file))
        return self.record[name]

    def closure(self, function: str) -> dict[str, str]:
        """The digests of the files behind "module:name"."""
        return syntax.closure(function.partition(":")[0], self._parsed)

    def closure_digest(self, function: str) -> str:
        return fingerprint([function, self.closure(function)])

    def key(self, function: str) -> str:
        """Its digest, or for code that is known to give an earlier release's numbers, that release's key."""
        if function not in self._keys:
            digest = self.closure_digest(function)
            kept = json.loads(self.files.get(KEPT_KEYS, b"{}")).get(function)
            self._keys[function] = kept["key"] if kept and kept["digest"] == digest else digest
        return self._keys[function]

    def digest(self) -> str:
        return digest_of(self.files)

    def copy_to(self, folder: Path) -> None:
        """With the bytecode that Python has made of it, which is valid for a file of the same date."""
        write_files(folder, self.files)
        for name, (origin, date) in self._origins.items():
            if name.endswith(".py"):
                with suppress(OSError):
                    os.utime(folder / name, ns=(date, date))
                    bytecode = Path(cache_from_source(str(folder / name)))
                    bytecode.parent.mkdir(exist_ok=True)
                    # Python would fail on one that a kill or a full disk had cut short.
                    shutil.copyfile(cache_from_source(origin), bytecode.with_suffix(".part"))
                    bytecode.with_suffix(".part").replace(bytecode)

    def keep_zipped(self, path: Path, others: dict[str, bytes]) -> None:
        """Write the package and `others` as a zip, unless `path` holds just that already."""
        files = self.files | others
        with suppress(Exception), zipfile.ZipFile(path) as archive:  # damage shows as almost any exception
            if {name: archive.read(name) for name in archive.namelist()} == files:
                return
        with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            for name, content in sorted(files.items()):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def digest_of(files: dict[str, bytes]) -> str:
    """A key of every name and byte."""
    return fingerprint({name: hashlib.sha256(content).hexdigest() for name, content in files.items()})


def files_below(top: Path) -> dict[str, bytes]:
    """All but hidden files and bytecode."""
    names = {path.relative_to(top).as_posix(): path for path in top.rglob("*") if path.is_file()}
    return {
        name: path.read_bytes()
        for name, path in names.items()
        if not re.search(r"(^|/)(\.|__pycache__)", name)
    }


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
