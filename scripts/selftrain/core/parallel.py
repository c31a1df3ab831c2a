"""How many cores a computation may use, and forked processes that share its calls."""

import multiprocessing
import os
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, TypeVar

T = TypeVar("T")


def results_of(calls: Sequence[Callable[[], T]], workers: int) -> list[T]:
    """What each of up to 256 calls returns. This process is one of the `workers`; only results are pickled.

    A pool would leave its workers waiting for ever if this process were killed. These end with the queue.
    """
    if min(workers, len(calls)) <= 1:
        return [call() for call in calls]
    queue, filler = os.pipe()
    with open(filler, "wb") as file:
        file.write(bytes(range(len(calls))))

    def work() -> dict[int, T]:
        return {ticket[0]: calls[ticket[0]]() for ticket in iter(lambda: os.read(queue, 1), b"")}

    context = multiprocessing.get_context("fork")
    helpers = []
    try:
        for _ in range(min(workers, len(calls)) - 1):
            receiver, sender = context.Pipe(duplex=False)
            helper = context.Process(target=_report, args=(work, receiver, sender))
            helper.start()
            helpers.append((helper, receiver))
            sender.close()
        results = work()
        for _, receiver in helpers:
            results |= _received(receiver)
        return [results[place] for place in range(len(calls))]
    finally:
        os.close(queue)
        for helper, receiver in helpers:
            helper.kill()
            helper.join()
            receiver.close()


def _report(work: Callable[[], object], receiver: Connection, sender: Connection) -> None:
    receiver.close()
    try:
        sender.send(work())
    except BaseException as error:
        error.add_note(f"In a helper process:\n{traceback.format_exc()}")
        sender.send(error)


def _received(receiver: Connection) -> Any:
    try:
        message = receiver.recv()
    except EOFError:
        raise ChildProcessError("A helper process was killed, perhaps for lack of memory.") from None
    if isinstance(message, BaseException):
        raise message
    return message


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """OMP_NUM_THREADS, which Snakemake sets to a job's share, or else the cores this process may use."""
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(requested) if requested.isdecimal() and int(requested) > 0 else available_cores()
