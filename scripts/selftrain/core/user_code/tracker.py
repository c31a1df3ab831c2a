"""Runs a user's code from its source, and records the modules, files and variables that it really loads.

A file is named "./x" from the working folder, "x" from the code's folder, or by its absolute path.
An environment variable is named "$NAME".
"""

import os
import re
import sys
import sysconfig
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from selftrain.core import caches, syntax
from selftrain.core.errors import UserError
from selftrain.core.files import file_digest, fingerprint
from selftrain.core.user_code import environment, seeds

SOURCES: set[str] = set()  # every module of the user's that this process has run
_INSTALLED = re.compile(r"/(site|dist)-packages/|/results/(\.work|store)/")
_GENERATED = re.compile(r"/(\.git|\.snakemake|torchinductor[^/]*)/|\.pyc$")
_HIDDEN = re.compile(r"/\.[^/]*/")
_active: list["Record | None"] = [None]


def is_users(path: str) -> bool:
    """Whether an absolute path lies outside Python, its libraries, the system and selftrain's own folders."""
    return not path.startswith(system_folders()) and not _INSTALLED.search(path)


@cache
def system_folders() -> tuple[str, ...]:
    places = ["/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share", Path(__file__).parents[2]]
    places += [sysconfig.get_path("stdlib"), caches.folder(), os.environ.get("XDG_CACHE_HOME")]
    return tuple(f"{place}/" for place in places if place)


def path_of(name: str, folder: Path) -> Path:
    return Path(name) if name.startswith("./") else folder / os.path.expanduser(name)


def state(path: Path, digest: Callable[[Path], str] = file_digest) -> str:
    """A digest of a module's syntax, a file's bytes or a folder's names; "" if there is nothing to read."""
    try:
        if path.is_dir():
            return fingerprint(sorted(name for name in os.listdir(path) if not name.startswith((".", "__"))))
        if path.suffix == ".py":
            with suppress(UserError):
                return syntax.parsed(path.read_bytes(), path.name).digest
        return digest(path) if path.is_file() else ""
    except OSError:
        return ""


def dates(path: Path | str) -> tuple[int, ...]:
    """What changes whenever a file is written, even if it gets its old bytes; () if there is none."""
    try:
        stat = os.stat(path)
    except OSError:
        return ()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def changed(loaded: Mapping[str, str], folder: Path, digest: Callable[[Path], str]) -> list[str]:
    """Those of the recorded files and variables that are no longer as they were loaded."""

    def now(name: str) -> str:
        return environment.digest(name[1:]) if name.startswith("$") else state(path_of(name, folder), digest)

    return [name for name, was in loaded.items() if now(name) != was]


class Record:
    """`loaded` grows as the code runs. It leaves out what is in the units' keys, and what the code wrote."""

    def __init__(self, folder: Path, keyed: Collection[Path]) -> None:
        self.loaded: dict[str, str] = {}
        self.dates: dict[str, tuple[int, ...]] = {}  # of the files in `loaded`, by absolute path
        self.keyed_variables: set[str] = set()  # as "$NAME"
        self.on_write: Callable[[str], None] = lambda path: None
        self.search_path = sys.path
        self.begun = time.time()  # a file that is newer may be the code's own work
        self._folder = os.path.abspath(folder)
        self._cwd = os.getcwd()
        self._seen = set(map(os.path.abspath, keyed))
        self._names: dict[str, str] = {}  # by absolute path

    def read(self, given: str) -> None:
        path = os.path.abspath(given)
        if path in self._seen or not is_users(f"{path}/") or self._is_of_a_library(given):
            return
        if os.path.exists(path):
            # Libraries also write from C, where no hook sees it.
            wanted = path.endswith(".py") or os.path.getctime(path) < self.begun
        else:
            wanted = not os.path.isabs(self._name(given))  # the code may act on its absence
        if wanted:
            self.add(given)

    def add(self, given: str) -> None:
        path = os.path.abspath(given)
        name = self._name(given)
        self._seen.add(path)
        self._names[path], self.dates[path] = name, dates(path)
        with paused():
            self.loaded[name] = state(Path(path))

    def is_edited(self, path: str) -> bool:
        """Whether one of the files in `dates` is no longer as it was read."""
        return state(Path(path)) != self.loaded[self._names[path]]

    def read_variable(self, name: str, digest: str) -> None:
        if f"${name}" not in self.keyed_variables:
            self.loaded[f"${name}"] = digest

    def written(self, given: str) -> None:
        """The file is no input, and nor is the listing of its folder."""
        path = os.path.abspath(given)
        for output in (path, os.path.dirname(path)):
            self._seen.add(output)
            if output in self._names:
                del self.loaded[self._names.pop(output)], self.dates[output]
        with paused():
            self.on_write(path)

    def _is_of_a_library(self, given: str) -> bool:
        """Libraries keep caches and settings in hidden folders, but not in those of the project."""
        name = self._name(given)
        is_elsewhere = os.path.isabs(name) or os.path.abspath(given).startswith(os.path.expanduser("~/."))
        return bool(_GENERATED.search(f"/{name}") or (is_elsewhere and _HIDDEN.search(f"/{name}")))

    def _name(self, given: str) -> str:
        path = os.path.abspath(given)
        if given.startswith(f"{self._folder}/"):
            return os.path.relpath(path, self._folder)
        if not os.path.isabs(given) or given.startswith(f"{self._cwd}/"):
            return f"./{os.path.relpath(path, self._cwd)}"
        return path


@contextmanager
def watched(folder: Path, keyed: Collection[Path] = ()) -> Iterator[Record]:
    """Within the block, the user's modules are imported afresh from `folder` or the working folder."""
    _install_hook()
    roots = (os.path.abspath(folder), os.getcwd())
    with ExitStack() as undo:
        for name, module in list(sys.modules.items()):
            file = str(getattr(module, "__dict__", {}).get("__file__"))
            is_local = file.startswith(tuple(f"{root}/" for root in roots)) and is_users(file)
            if name != "__main__" and (is_local or file in SOURCES):
                undo.callback(sys.modules.__setitem__, name, sys.modules.pop(name))
        record = Record(folder, keyed)
        _active.append(record)
        undo.callback(_active.pop)
        undo.callback(os.chdir, os.getcwd())
        undo.callback(setattr, sys, "path", sys.path)
        sys.path = [*roots, *sys.path]
        undo.enter_context(environment.observed(SOURCES, record.read_variable))
        invalidate_caches()
        yield record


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


def begin_call() -> None:
    """What was on the disk before this call is not its work. File times lag the clock, so allow a second."""
    if record := _active[-1]:
        record.begun = max(record.begun, time.time() - 1)


@cache
def _install_hook() -> None:
    cached_code, plain_exec = SourceFileLoader.get_code, SourceFileLoader.exec_module
    libraries_on_their_way: list[str] = []

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        # Bytecode counts as fresh if the source has its old size and date, whatever it now holds.
        if _active[-1] and is_users(loader.path):
            SOURCES.add(loader.path)
            return compile(loader.get_data(loader.path), loader.path, "exec", dont_inherit=True)
        return cached_code(loader, name)

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        # No import may use up a unit's random numbers, and the user's modules draw the same in every job.
        if not _active[-1] or libraries_on_their_way:
            return plain_exec(loader, module)
        with seeds.undisturbed(), ExitStack() as undo:
            if is_users(loader.path):
                seeds.seed_libraries(zlib.crc32(loader.name.encode()))
            else:
                libraries_on_their_way.append(loader.name)
                undo.callback(libraries_on_their_way.remove, loader.name)
            plain_exec(loader, module)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    record = _active[-1]
    if not record or event not in ("open", "os.rename", "os.listdir", "os.scandir"):
        return
    given = arguments[1] if event == "os.rename" else arguments[0]
    if not isinstance(given, str | os.PathLike):
        return
    path = os.fsdecode(given)
    if event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT)):
        record.written(path)
    elif event == "open" or not _is_searched(path):
        record.read(path)


def _is_searched(folder: str) -> bool:
    """Python lists the folders of modules itself, and they also hold whatever else the user keeps there."""
    return os.path.abspath(folder) in map(os.path.abspath, sys.path) or "importlib" in (
        sys._getframe(2).f_code.co_filename
    )
