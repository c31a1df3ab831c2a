"""Local jobs start from processes that have already loaded their libraries.

`warm_server` forks one listener for each set of libraries. A job connects to it from `__main__`, and the
listener forks once more and does the job. No listener starts a thread or CUDA, so forking is safe.
If its listener is not there, a job starts cold.
"""

import json
import os
import socket
import subprocess
import sys
import uuid
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

AVAILABLE = sys.platform == "linux"
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")}
_ONE_THREAD["JE_ARROW_MALLOC_CONF"] = "background_thread:false"  # pandas loads pyarrow, and its allocator


class WarmStart:
    """Listeners that run the copy of the package in `code`. They end with `stop`, or with this process."""

    def __init__(
        self, code: Path, preloads: Iterable[tuple[str, ...]], environment: Mapping[str, str] = {}
    ) -> None:
        server = code / "selftrain" / "pipeline" / "jobs" / "warm_server.py"
        self.addresses = {preload: f"selftrain-{uuid.uuid4().hex}" for preload in preloads}
        self._server: subprocess.Popen[bytes] | None = None
        # The sockets are made here, so that a job may connect and wait before its listener is ready.
        with suppress(OSError), ExitStack() as stack:
            orders = {}
            for preload, address in self.addresses.items():
                listener = stack.enter_context(socket.socket(socket.AF_UNIX))
                listener.bind(f"\0{address}")  # abstract: there is no file to clear away
                listener.listen(socket.SOMAXCONN)
                orders[listener.fileno()] = preload
            self._server = subprocess.Popen(
                [sys.executable, "-P", server, code.absolute(), json.dumps(orders)],
                env=os.environ | _ONE_THREAD | {"HDF5_USE_FILE_LOCKING": "FALSE", **environment},
                pass_fds=list(orders),
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def stop(self) -> None:
        if self._server:
            self._server.communicate()
            self._server = None
