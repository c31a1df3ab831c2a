"""Runs a user's code from its source, and records the modules and files that it really loads.

A file is named "./x" from the working folder, "x" from the code's folder, or by its absolute path.
"""

import os
import re
import sys
import sysconfig
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from selftrain.core import caches, code
from selftrain.core.errors import UserError
from selftrain.core.files import file_digest, fingerprint

SOURCES: set[str] = set()  # every module of the user's that this process has run
_INSTALLED = re.compile(r"/(site|dist)-packages/|/results/(\.work|store)/")
_CACHE = re.compile(r"/(\.[^./]|torchinductor)[^/]*/|\.pyc$")
_active: list["Record | None"] = [None]


def is_users(path: str) -> bool:
    """Whether an absolute path lies outside Python, its libraries, the system and selftrain's own folders."""
    return not path.startswith(_not_the_users()) and not _INSTALLED.search(path)


@cache
def _not_the_users() -> tuple[str, ...]:
    places = ["/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share", Path(__file__).parents[1]]
    places += [sysconfig.get_path("stdlib"), caches.folder(), os.environ.get("XDG_CACHE_HOME")]
    return tuple(f"{place}/" for place in places if place)


def path_of(name: str, folder: Path) -> Path:
    return Path(name) if name.startswith("./") else folder / name


def state(path: Path, digest: Callable[[Path], str] = file_digest) -> str:
    """A digest of a module's syntax, a file's bytes or a folder's names; "" if there is nothing to read."""
    try:
        if path.is_dir():
            return fingerprint(sorted(name for name in os.listdir(path) if not name.startswith((".", "__"))))
        if path.suffix == ".py":
            with suppress(UserError):
                return code.parsed(path.read_bytes(), path.name).digest
        return digest(path) if path.is_file() else ""
    except OSError:
        return ""


def changed(loaded: Mapping[str, str], folder: Path, digest: Callable[[Path], str]) -> list[str]:
    """Those of the recorded files that are no longer as they were loaded."""
    return [name for name, was in loaded.items() if state(path_of(name, folder), digest) != was]


class Record:
    """`loaded` grows as the code runs. It leaves out the `keyed` files, and those that the code wrote."""

    def __init__(self, folder: Path, keyed: Collection[Path]) -> None:
        self.loaded: dict[str, str] = {}
        self.search_path = sys.path
        self._folder, self._cwd, self._begun = os.path.abspath(folder), os.getcwd(), time.time()
        self._seen = set(map(os.path.abspath, keyed))

    def read(self, given: str) -> None:
        path = os.path.abspath(given)
        if path in self._seen or not is_users(f"{path}/") or _CACHE.search(f"/{self._name(given)}"):
            return
        self._seen.add(path)
        name = self._name(given)
        if os.path.exists(path):
            # Libraries also write from C, where no hook sees it.
            wanted = path.endswith(".py") or os.path.getctime(path) < self._begun
        else:
            wanted = not os.path.isabs(name)  # the code may act on its absence
        if wanted:
            with paused():
                self.loaded[name] = state(Path(path))

    def written(self, given: str) -> None:
        self._seen.add(os.path.abspath(given))
        self.loaded.pop(self._name(given), None)

    def _name(self, given: str) -> str:
        path = os.path.abspath(given)
        if given.startswith(f"{self._folder}/"):
            return os.path.relpath(path, self._folder)
        if not os.path.isabs(given) or given.startswith(f"{self._cwd}/"):
            return f"./{os.path.relpath(path, self._cwd)}"
        return path


@contextmanager
def watched(folder: Path, keyed: Collection[Path] = ()) -> Iterator[dict[str, str]]:
    """Within the block, the user's modules are imported afresh from `folder` or the working folder."""
    _install_hook()
    roots = (os.path.abspath(folder), os.getcwd())
    with ExitStack() as undo:
        for name, module in list(sys.modules.items()):
            file = str(getattr(module, "__dict__", {}).get("__file__"))
            is_local = file.startswith(tuple(f"{root}/" for root in roots)) and is_users(file)
            if name != "__main__" and (is_local or file in SOURCES):
                undo.callback(sys.modules.__setitem__, name, sys.modules.pop(name))
        _active.append(record := Record(folder, keyed))
        undo.callback(_active.pop)
        undo.callback(os.chdir, os.getcwd())
        undo.callback(setattr, sys, "path", sys.path)
        sys.path = [*roots, *sys.path]
        invalidate_caches()
        yield record.loaded


def search_path() -> list[str]:
    """`sys.path` without what the user's code has added to it."""
    return next((record.search_path for record in _active if record), sys.path)


@contextmanager
def paused() -> Iterator[None]:
    """For files that are keyed in another way."""
    _active.append(None)
    try:
        yield
    finally:
        _active.pop()


def note(path: str) -> None:
    """Record a file that may be opened where no hook sees it."""
    if record := _active[-1]:
        record.read(path)


@cache
def _install_hook() -> None:
    cached_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        # Bytecode counts as fresh if the source has its old size and date, whatever it now holds.
        if _active[-1] and is_users(loader.path):
            SOURCES.add(loader.path)
            return compile(loader.get_data(loader.path), loader.path, "exec", dont_inherit=True)
        return cached_code(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    record = _active[-1]
    if (
        record
        and event in ("open", "os.listdir", "os.scandir")
        and isinstance(arguments[0], str | os.PathLike)
    ):
        path = os.fsdecode(arguments[0])
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            record.written(path)
        elif event == "open" or not _is_searched(path):
            record.read(path)


def _is_searched(folder: str) -> bool:
    """Python lists the folders of modules itself, and they also hold whatever else the user keeps there."""
    return os.path.abspath(folder) in map(os.path.abspath, sys.path) or "importlib" in (
        sys._getframe(2).f_code.co_filename
    )
