"""Local jobs start from processes that have already loaded their libraries.

One `server` process loads what publishing needs, and forks another for each further set of libraries. Each listens
on a socket. Snakemake's job is a small `client`, for which the listener forks once more and runs the real job.
No listener starts a thread or CUDA, so forking is safe. If one is not there, the job starts cold.
"""

import marshal
import os
import shlex
import socket
import subprocess
import sys
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

AVAILABLE = sys.platform == "linux"
# What publishing loads from outside the package. These can start before there is a plan.
LIBRARIES = (
    *("numpy", "scipy.special", "pandas", "xarray", "netCDF4", "jinja2", "PIL.WebPImagePlugin"),
    *("matplotlib.figure", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf"),
)
_ONE_THREAD = ("OMP", "OPENBLAS", "MKL", "NUMEXPR")


class WarmStart:
    """Starts the server. It ends with `stop`, or with this process."""

    def __init__(self) -> None:
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._addresses: dict[tuple[str, ...], str] = {}
        environment = {f"{name}_NUM_THREADS": "1" for name in _ONE_THREAD} | {
            "HDF5_USE_FILE_LOCKING": "FALSE"
        }
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("server.py")), *LIBRARIES],
                env=os.environ | environment,
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def serve(self, code: Path, preloads: Sequence[tuple[str, ...]]) -> None:
        """Listen for jobs of each preload, from the copy of the package in `code`. The last is publishing's."""
        addresses = {preload: f"selftrain-{uuid.uuid4().hex}" for preload in preloads}
        listeners = [socket.socket(socket.AF_UNIX) for _ in addresses]
        with suppress(OSError):
            for listener, address in zip(listeners, addresses.values(), strict=True):
                listener.bind(f"\0{address}")  # abstract: there is no file to clear away
                listener.listen(socket.SOMAXCONN)
            order = marshal.dumps((str(code.absolute()), list(addresses)))
            socket.send_fds(self._control, [order], [listener.fileno() for listener in listeners])
            self._addresses = addresses
        for listener in listeners:
            listener.close()

    def command(self, code: Path, preload: tuple[str, ...]) -> str | None:
        """The shell words that start such a job, if there is a listener for it."""
        if preload not in self._addresses:
            return None
        client = code / "selftrain" / "pipeline" / "warm" / "client.py"
        return shlex.join([sys.executable, "-I", "-S", str(client), self._addresses[preload]])

    def stop(self) -> None:
        self._control.close()
        self._server.kill()
        self._server.wait()
