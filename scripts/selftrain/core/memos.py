"""Lets a run's jobs share what is slow to make. Only that run writes the folder, so pickles are safe."""

import fcntl
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from selftrain.core.files import replacing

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
