"""The user's cache folder, for what is slow to build and safe to lose, such as compiled kernels."""

import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path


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
    if (root := folder()) is None:
        return None
    try:
        stored = (root / name).read_bytes()
    except OSError:
        return None
    checksum, _, content = stored.partition(b"\n")
    return content if checksum == _checksum(name, content) else None


def write(name: str, content: bytes) -> None:
    """Store `content` if the folder allows it. Readers see the whole entry or none, so no lock is needed."""
    if (root := folder()) is None:
        return
    temporary = root / f".{name}.{uuid.uuid4().hex}"
    try:
        # Private, because entries hold code that this user's jobs will run.
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        temporary.write_bytes(_checksum(name, content) + b"\n" + content)
        temporary.replace(root / name)
    except OSError:
        with suppress(OSError):
            temporary.unlink()


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).hexdigest().encode()
