"""The package's own source: keys of its code, and snapshots for jobs and archives."""

import ast
import hashlib
import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from selftrain.errors import UserError
from selftrain.pipeline.files import fingerprint

PACKAGE = Path(__file__).resolve().parents[1]
PARSED = ".work/parsed.json"  # in a results folder
_IGNORED_FIELDS = {"kind", "type_comment", "type_ignores", "ctx"}


def _canonical(node: Any) -> str:
    """A syntax tree as text, without docstrings. Unlike `ast.dump`, the same in every Python version."""
    if isinstance(node, list):
        return f"[{','.join(_canonical(item) for item in node if not _is_docstring(item))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = [
        f"{name}={_canonical(value)}"
        for name in node._fields
        if name not in _IGNORED_FIELDS and (value := getattr(node, name, None)) is not None and value != []
    ]
    return f"{type(node).__name__}({','.join(fields)})"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports(statements: list[Any], package: str) -> Iterator[str]:
    """The dotted names that statements may import, lazy imports included."""
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else None
            module = ".".join(filter(None, [parent, node.module]))
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
            for block in ("body", "orelse", "handlers", "finalbody", "cases"):
                yield from _imports(getattr(node, block, []), package)


class Source:
    """The package's files, read once, so that keys and snapshot describe the same code."""

    def __init__(self, package: Path = PACKAGE, known: dict[str, Any] | None = None) -> None:
        self._known = known or {}
        self.files: dict[str, bytes] = {}
        for folder, folders, names in os.walk(package):
            folders[:] = [name for name in folders if name not in ("__pycache__", "_project")]
            for path in (Path(folder, name) for name in names):
                if path.suffix in (".py", ".html", ".css") and not path.name.startswith("."):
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
                try:
                    tree = ast.parse(self.files[file], file)
                except SyntaxError as error:
                    raise UserError(f"{file}: line {error.lineno}: {error.msg}.") from None
                modules = _imports(tree.body, file.rpartition("/")[0].replace("/", "."))
                ours = sorted({module for module in modules if module.startswith("selftrain.")})
                self._known[content] = [hashlib.sha256(_canonical(tree).encode()).hexdigest(), ours]
            digest, ours = self._known[content]
            self._modules[file] = digest, [found for module in ours if (found := self._file(module))]
        return self._modules[file]

    def _content_key(self, file: str) -> str:
        # This module's own text is in it, as it decides what parsing gives.
        parser = self.files.get("selftrain/pipeline/source.py", b"")
        return hashlib.sha256(b"\0".join([parser, file.encode(), self.files[file]])).hexdigest()[:32]

    def parse_all(self) -> dict[str, Any]:
        """A record from which a later `Source` can take its unchanged files, without parsing them."""
        for file in self.files:
            if file.endswith(".py"):
                with suppress(UserError):
                    self._parsed(file)
        return {key: self._known[key] for key in map(self._content_key, self._modules)}

    def closure(self, module: str) -> list[str]:
        """The files of `module` and of all that it imports from this package."""
        found, waiting = set(), [str(self._file(module))]
        while waiting:
            if (file := waiting.pop()) not in found:
                found.add(file)
                waiting += self._parsed(file)[1]
        return sorted(found)

    def key(self, function: str) -> str:
        """The key of the code behind "module:name". Comments, docstrings and layout do not enter it."""
        if function not in self._keys:
            files = self.closure(function.partition(":")[0])
            self._keys[function] = fingerprint([function, {file: self._parsed(file)[0] for file in files}])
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

    def zipped(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in sorted(self.files):
                archive.writestr(zipfile.ZipInfo(name), self.files[name], zipfile.ZIP_DEFLATED)
        return buffer.getvalue()
