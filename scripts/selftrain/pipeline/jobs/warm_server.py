"""Loads libraries, then forks a process for each job: `warm_server.py CODE {"SOCKET": [PRELOAD…]}`.

It is run as a script, so that it imports the package only from the run's own copy, CODE.
"""

import fcntl
import gc
import json
import marshal
import os
import select
import signal
import socket
import struct
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module


def main() -> None:
    gc.disable()  # imports make no garbage, and looking for it takes time
    sys.path.insert(0, sys.argv[1])
    orders = {
        socket.socket(fileno=int(number)): preload for number, preload in json.loads(sys.argv[2]).items()
    }
    # What several listeners need is loaded once, here. Each parts as soon as its share of that is loaded.
    needs = Counter(reference for preload in orders.values() for reference in preload)
    shared = {listener: [each for each in preload if needs[each] > 1] for listener, preload in orders.items()}
    load(["selftrain.pipeline.jobs.job", "selftrain.pipeline.jobs.worker"])
    listeners = []
    for listener in sorted(orders, key=lambda listener: len(shared[listener])):
        load(shared[listener])
        child = os.fork()
        if child == 0:
            for other in orders.keys() - {listener}:
                other.close()
            load(orders[listener])
            return listen(listener)
        listener.close()
        listeners.append(child)
    with suppress(KeyboardInterrupt):
        sys.stdin.read()  # until the run closes it, or is killed
    for child in listeners:
        os.kill(child, signal.SIGKILL)
    for child in listeners:  # so that `time` and the like count the jobs
        os.waitpid(child, 0)


def load(references: Iterable[str]) -> None:
    for reference in references:
        module, _, function = reference.partition(":")
        with suppress(Exception):  # the job will meet the same fault, and can report it
            loaded = import_module(module)
            if function:
                getattr(loaded, function)()


def listen(listener: socket.socket) -> None:
    gc.freeze()
    signal.signal(signal.SIGCHLD, reap)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            _, user, _ = struct.unpack("iII", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            if user == os.geteuid() and os.fork() == 0:
                try:
                    listener.close()
                    run_job(client)
                finally:
                    os._exit(0)


def reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def run_job(client: socket.socket) -> None:
    """Become the job that the client asks for, and tell it the exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(client, 1, 2)[1]
    with client.makefile("rb") as request:
        folder, environment, sys.argv[1:] = marshal.load(request)
    for number, stream in enumerate([os.open(os.devnull, os.O_RDONLY), *streams]):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.update(environment)
    tempfile.tempdir = None
    gc.set_threshold(20_000)  # a figure is made of more objects than this
    gc.enable()
    # If the client is killed its socket closes, and that now sends a signal which ends this process too.
    fcntl.fcntl(client, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(client, fcntl.F_SETFL, os.O_ASYNC)
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    client.send(b".")
    status = 1
    try:
        import_module("selftrain.pipeline.jobs.job").main()
        status = 0
    except SystemExit as stop:
        print(stop.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    for output in (sys.stdout, sys.stderr):
        with suppress(OSError):
            output.flush()
    client.send(bytes([status]))


if __name__ == "__main__":
    main()
    os._exit(0)
