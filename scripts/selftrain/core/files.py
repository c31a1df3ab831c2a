"""Atomic writes, and content digests that are remembered while a file is untouched."""

import fnmatch
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

TEMPORARY = ".tmp-" + "[0-9a-f]" * 32  # a glob pattern
ABANDONED_AFTER = 7 * 86400  # seconds
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def fingerprint(value: Any) -> str:
    """A 128-bit key for anything that JSON can hold."""
    return hashlib.sha256(_encode(value).encode()).hexdigest()[:32]


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def walk(top: Path | str, skipped: Callable[[str], None] = lambda link: None) -> Iterator[str]:
    """The files below a folder, relative to it. A link is not followed back up, or twice to one place."""
    entered = set()
    for folder, folders, files in os.walk(top, followlinks=True):
        here = os.path.relpath(folder, top)
        real = Path(folder).resolve()
        folders.sort()
        for name in [name for name in folders if os.path.islink(os.path.join(folder, name))]:
            target = Path(folder, name).resolve()
            if target in entered or real.is_relative_to(target) or Path(top).resolve().is_relative_to(target):
                folders.remove(name)
                skipped(os.path.normpath(os.path.join(here, name)))
            entered.add(target)
        yield from (os.path.normpath(os.path.join(here, name)) for name in files)


def temporary_beside(path: Path) -> Path:
    """A hidden name: 12 digits for the machine, 8 for the process that owns it, and 12 at random."""
    remove_abandoned(path.parent)
    return path.with_name(f".tmp-{_machine()}{os.getpid():08x}{uuid.uuid4().hex[:12]}")


@cache
def _machine() -> str:
    """The same for all processes that know each other by the same ids."""
    try:
        marks = [Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")]
    except OSError:
        marks = [os.uname().nodename]
    return fingerprint(marks)[:12]


def is_in_use(temporary: Path) -> bool:
    """Whether the process that named it is still running, on this machine."""
    import psutil

    machine = temporary.name[5:17]
    process = int(temporary.name[17:25], 16)
    if machine != _machine():
        return False
    try:
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(process)  # another user's may be hidden


def remove_abandoned(folder: Path) -> None:
    """Remove the temporaries that killed processes have left. Another machine's are judged by their age."""
    from selftrain.core.user_code import tracker  # which imports this module

    with suppress(OSError), tracker.paused():  # or the folder would count as an input of the user's code
        for name in fnmatch.filter(os.listdir(folder), TEMPORARY):
            path = folder / name
            if name.startswith(f".tmp-{_machine()}"):
                is_abandoned = not is_in_use(path)
            else:
                is_abandoned = time.time() - path.lstat().st_mtime > ABANDONED_AFTER
            if is_abandoned and path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif is_abandoned:
                path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path, rename: Callable[[Path, Path], None] = os.replace) -> Iterator[Path]:
    """A temporary name to write to. It takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_beside(path)
    try:
        try:
            yield temporary
        except (RuntimeError, PermissionError):  # as HDF5 and torch report a full disk
            _try_to_grow(temporary)
            raise
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        rename(temporary, path)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A temporary folder inside `folder`, from which files can be renamed into place."""
    staging = temporary_beside(folder / "any")
    staging.mkdir(parents=True)
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def check_writable(folder: Path) -> None:
    """Raise the OSError, if any, that a write to this folder meets."""
    try:
        with staged(folder) as staging:
            _try_to_grow(staging / "probe")
    except OSError as error:
        error.filename = str(folder)
        raise


def _try_to_grow(path: Path) -> None:
    with path.open("ab") as file:
        file.write(bytes(1 << 18))


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, json.dumps(value).encode())


def read_record(path: Path) -> dict[str, Any]:
    """A JSON object that can be made again, so one that is missing or damaged is just empty."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


class Digests:
    """SHA-256 sums of files. A file is read again if its size, mtime or ctime has changed."""

    def __init__(self, results: Path) -> None:
        self._path = results / ".work" / "digests.json"
        self.known: dict[str, list[Any]] = read_record(self._path)
        self.bytes_read = 0

    def __call__(self, path: Path | str) -> str:
        """The sum of a file, or of a folder's names and sums."""
        if not os.path.isdir(path):
            return self.of_file(str(path))
        names = sorted(name for name in walk(path) if not os.path.basename(name).startswith("."))
        listing = [[name, self.of_file(os.path.join(path, name))] for name in names]
        return hashlib.sha256(_encode(listing).encode()).hexdigest()

    def of_file(self, path: str) -> str:
        stat = os.stat(path)
        state = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        if self.known.get(path, [])[1:] != state:
            self.bytes_read += stat.st_size
            # A file that changed within a coarse clock's tick could change again unseen.
            settled = time.time() - stat.st_ctime > 2
            self.known[path] = [file_digest(path), *(state if settled else [])]
        return self.known[path][0]

    def save(self) -> None:
        with suppress(OSError):  # only speed is lost
            write_json(
                self._path, {path: entry for path, entry in self.known.items() if os.path.exists(path)}
            )
