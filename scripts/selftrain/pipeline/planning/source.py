"""The package's own source: keys of its code, and snapshots for jobs and archives."""

import hashlib
import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from selftrain.core.files import fingerprint, replacing
from selftrain.core.syntax import digest_and_imports

PACKAGE = Path(__file__).resolve().parents[2]
PARSED = ".work/parsed.json"  # in a results folder
KEPT_KEYS = "selftrain/kept_keys.json"  # function -> the digest of its code today, and the key that it keeps


class Source:
    """The package's files, read once, so that keys and snapshot describe the same code."""

    def __init__(self, package: Path = PACKAGE, known: dict[str, Any] | None = None) -> None:
        self._known = known or {}
        self.files: dict[str, bytes] = {}
        for folder, folders, names in os.walk(package):
            folders[:] = [name for name in folders if name not in ("__pycache__", "_project")]
            for path in (Path(folder, name) for name in names):
                if path.suffix in (
                    ".py",
                    ".html",
                    ".css",
                    ".json",
                    ".ttf",
                    ".txt",
                ) and not path.name.startswith("."):
                    self.files[f"selftrain/{path.relative_to(package).as_posix()}"] = path.read_bytes()
        self._modules: dict[str, tuple[str, list[str]]] = {}
        self._keys: dict[str, str] = {}

    def _file(self, module: str) -> str | None:
        stem = module.replace(".", "/")
        return next((name for name in (f"{stem}.py", f"{stem}/__init__.py") if name in self.files), None)

    def _parsed(self, file: str) -> tuple[str, list[str]]:
        """The digest of a file's syntax tree, and the files that it imports."""
        if file not in self._modules:
            content = self._content_key(file)
            if content not in self._known:
                digest, modules = digest_and_imports(self.files[file], file)
                self._known[content] = [digest, [name for name in modules if name.startswith("selftrain.")]]
            digest, ours = self._known[content]
            self._modules[file] = digest, [found for module in ours if (found := self._file(module))]
        return self._modules[file]

    def _content_key(self, file: str) -> str:
        # The parser's own text is in it, as that decides what parsing gives.
        parser = self.files.get("selftrain/core/syntax.py", b"")
        return hashlib.sha256(b"\0".join([parser, file.encode(), self.files[file]])).hexdigest()[:32]

    def record(self) -> dict[str, Any]:
        """What has been parsed, from which a later `Source` can take its unchanged files."""
        return {key: self._known[key] for key in map(self._content_key, self._modules)}

    def closure(self, module: str) -> list[str]:
        """The files of `module` and of all that it imports from this package."""
        found, waiting = set(), [str(self._file(module))]
        while waiting:
            if (file := waiting.pop()) not in found:
                found.add(file)
                waiting += self._parsed(file)[1]
        return sorted(found)

    def closure_digest(self, function: str) -> str:
        """A digest of the code behind "module:name". Comments, docstrings and layout do not enter it."""
        files = self.closure(function.partition(":")[0])
        return fingerprint([function, {file: self._parsed(file)[0] for file in files}])

    def key(self, function: str) -> str:
        """Its digest, or for code that is known to give an earlier release's numbers, that release's key."""
        if function not in self._keys:
            digest, kept = (
                self.closure_digest(function),
                json.loads(self.files.get(KEPT_KEYS, b"{}")).get(function),
            )
            self._keys[function] = kept["key"] if kept and kept["digest"] == digest else digest
        return self._keys[function]

    def digest(self) -> str:
        """A key of every byte."""
        return fingerprint(
            {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        )

    def copy_to(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def keep_zipped(self, path: Path, others: dict[str, bytes]) -> None:
        """Write the package and `others` as a zip, unless `path` holds just that already."""
        files = self.files | others
        with suppress(Exception), zipfile.ZipFile(path) as archive:  # damage shows as almost any exception
            if {name: archive.read(name) for name in archive.namelist()} == files:
                return
        with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            for name, content in sorted(files.items()):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
