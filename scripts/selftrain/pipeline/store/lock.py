"""One writer at a time in a results folder, with nothing to unlock after a crash."""

import errno
import fcntl
import json
import os
import socket
from pathlib import Path

import psutil

from selftrain.core.errors import UserError
from selftrain.core.files import read_record


class Lock:
    """The kernel drops the lock when its process dies, however it dies."""

    def __init__(self, results: Path) -> None:
        path = results / ".work" / "lock"
        path.parent.mkdir(parents=True, exist_ok=True)
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        holder = read_record(path)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Any other error is a file system without locks, where the holder's record has to do.
            if error.errno in (errno.EAGAIN, errno.EACCES) or _is_alive(holder):
                os.close(self._descriptor)
                raise UserError(
                    f"{results}: another selftrain run is already using this folder "
                    f"(process {holder.get('pid', '?')} on {holder.get('host', '?')}).\n"
                    "Wait for it to end, or work in another folder."
                ) from None
        me = {"host": socket.gethostname(), "pid": os.getpid(), "started": psutil.Process().create_time()}
        os.pwrite(self._descriptor, json.dumps(me).ljust(400).encode(), 0)

    def release(self) -> None:
        os.ftruncate(self._descriptor, 0)
        os.close(self._descriptor)

    def __enter__(self) -> "Lock":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def _is_alive(holder: dict) -> bool:
    try:
        process = psutil.Process(holder["pid"])
        same = holder["host"] == socket.gethostname() and abs(process.create_time() - holder["started"]) < 2
        return same and process.status() != psutil.STATUS_ZOMBIE
    except (KeyError, psutil.Error):
        return False
