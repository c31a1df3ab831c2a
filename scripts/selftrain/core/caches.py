"""The user's cache folder, for what is slow to build and safe to lose, such as compiled kernels."""

import fcntl
import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from selftrain.core.files import replacing, write_bytes


def folder() -> Path | None:
    """$SELFTRAIN_CACHE, else $XDG_CACHE_HOME/selftrain, else ~/.cache/selftrain; None without a home."""
    if chosen := os.environ.get("SELFTRAIN_CACHE"):
        return Path(chosen)
    if base := os.environ.get("XDG_CACHE_HOME"):
        return Path(base) / "selftrain"
    try:
        return Path.home() / ".cache" / "selftrain"
    except RuntimeError:
        return None


def read(name: str) -> bytes | None:
    """What `write` stored under `name`, or None if it is missing, unreadable or damaged."""
    root = folder()
    if root is None:
        return None
    try:
        stored = (root / name).read_bytes()
    except OSError:
        return None
    checksum, _, content = stored.partition(b"\n")
    return content if checksum == _checksum(name, content) else None


def write(name: str, content: bytes) -> None:
    """Store `content` if the folder allows it. Readers see the whole entry or none, so no lock is needed."""
    root = folder()
    if root is None:
        return
    with suppress(OSError):
        # Private, because entries hold code that this user's jobs will run.
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_bytes(root / name, _checksum(name, content) + b"\n" + content)


@contextmanager
def for_triton() -> Iterator[None]:
    """Have Triton compile into this cache, or a temporary folder: it fails where it cannot write.

    A place that the user has chosen for Triton is left alone.
    """
    if "TRITON_CACHE_DIR" in os.environ or "TRITON_HOME" in os.environ:
        yield
        return
    import triton

    lasting = _writable("triton")
    # A launch loads libraries from the folder, and NFS does not let a folder go while they are open.
    place = nullcontext(lasting) if lasting else tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with place as chosen, triton.knobs.cache.scope():
        triton.knobs.cache.dir = chosen
        yield


def _writable(name: str) -> str | None:
    """A folder within the cache, if a file can be made there."""
    root = folder()
    if root is not None:
        with suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            (root / name).mkdir(exist_ok=True)
            with tempfile.TemporaryFile(dir=root / name):
                return str(root / name)
    return None


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).hexdigest().encode()


T = TypeVar("T")


def once(folder: Path | None, name: str, make: Callable[[], T]) -> T:
    """What `make` gives, from the first job that asks for `name`. Others wait, where there are locks."""
    if folder is None:
        return make()
    folder.mkdir(exist_ok=True)
    with (folder / f"{name}.lock").open("w") as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        with suppress(FileNotFoundError), (folder / name).open("rb") as stored:
            return pickle.load(stored)
        made = make()
        with suppress(OSError), replacing(folder / name) as temporary, temporary.open("wb") as file:
            pickle.dump(made, file, pickle.HIGHEST_PROTOCOL)  # if this fails, only speed is lost
        return made
