"""Computing on a GPU: choosing it, keeping it busy, and what to do when it fails."""

import fcntl
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, TypeVar

from selftrain.core.errors import UserError, first_line, warn

T = TypeVar("T")
_helper = threading.local()
_shared: list[IO[str]] = []


class GpuFailure(RuntimeError):
    """The GPU cannot do the work as it should. The message is one line, and ends with the remedy."""


def resolve_device(device: str, index: int = -1) -> tuple[str, str]:
    """Turn "auto", "cpu" or "cuda" into "cpu" or "cuda", and say why "auto" passes over a GPU."""
    from selftrain.core import gpus

    if device not in ("auto", "cpu", "cuda"):
        raise UserError(f"device = {device!r} is not one of 'auto', 'cpu' and 'cuda'.")
    if device == "cpu" or (device == "auto" and index < 0 and not gpus.has_driver()):
        return "cpu", ""
    survey = gpus.examine(only=index)
    if device == "cuda" and not survey.usable_gpus:
        raise no_gpu(survey.problem)
    return ("cuda", "") if survey.usable_gpus else ("cpu", survey.problem)


def on_device(device: str, work: Callable[[str, bool], T]) -> T:
    """Call `work("cpu" or "cuda", or_cpu)`. "auto" leaves a failing GPU with a warning."""
    place, problem = resolve_device(device)
    if place == "cuda":
        try:
            return work(place, device == "auto")
        except RuntimeError as error:
            if device != "auto" or not (problem := gpu_failure(error)):
                raise
    if problem:
        warn(f"Computing on the CPU: {problem}")
    return work("cpu", False)


def no_gpu(problem: str) -> UserError:
    return UserError(
        f"device = 'cuda', but there is no CUDA GPU to use: {problem}\nOr set device: cpu or device: auto."
    )


def gpu_failure(error: BaseException) -> str:
    """What went wrong with the GPU, in one line; "" for any other error."""
    line = first_line(error)
    if isinstance(error, GpuFailure):
        return line
    if _out_of_memory(error):
        return "the GPU is out of memory even for the smallest batch. Free it, or lower the sizes."
    if isinstance(error, RuntimeError) and any(word in line.upper() for word in ("CUDA", "CUBLAS", "CUDNN")):
        return f"{line.rstrip('.')}. Run `selftrain doctor` to test the GPU."
    return ""


def _out_of_memory(error: BaseException) -> bool:
    return "torch" in sys.modules and isinstance(error, sys.modules["torch"].OutOfMemoryError)


def in_halves(work: Callable[[Any], None], members: Any) -> None:
    """Call `work` on an array of members, or on ever smaller parts of it while the GPU lacks the memory."""
    try:
        return work(members)
    except RuntimeError as error:
        if len(members) < 2 or not _out_of_memory(error):
            raise
    # Only now has the exception let go of the tensors that the failed attempt made.
    for half in (members[: len(members) // 2], members[len(members) // 2 :]):
        in_halves(work, half)


@contextmanager
def sharing(lock: Path) -> Iterator[None]:
    """Within the block, this process takes turns on its GPU with those that name the same file."""
    with lock.open("w") as file:
        _shared.append(file)
        try:
            yield
        finally:
            _shared.pop()


@contextmanager
def turn() -> Iterator[None]:
    """Have the GPU alone, so that a kernel's time is its own. Without locks, the driver shares it out."""
    with ExitStack() as stack:
        for file in _shared:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
                stack.callback(fcntl.flock, file, fcntl.LOCK_UN)
        yield


def on_gpu(call: Callable[[], T]) -> T:
    """Call it in the thread that has the GPU. Outside `overlapped`, that is this one."""
    if not hasattr(_helper, "inbox"):
        return call()
    answer: Future[T] = Future()
    _helper.inbox.put((call, answer))
    _helper.preparing.close()
    return answer.result()


def overlapped(calls: Sequence[Callable[[], T]], at_once: int) -> Iterator[T]:
    """Yield the calls' results as they end. They run in helper threads, and this one does their `on_gpu`.

    So the GPU has one batch while the host prepares the next and measures the last. Torch keeps its current
    GPU and its modes by thread, which is why one thread makes every call to it.
    """
    inbox: SimpleQueue[tuple[Callable[[], Any] | None, Future[Any]]] = SimpleQueue()
    one_at_a_time = threading.Lock()

    def helped(call: Callable[[], T]) -> T:
        # Batches that were prepared side by side would share the cores, and all be late for the GPU.
        with ExitStack() as _helper.preparing:
            _helper.inbox = inbox
            _helper.preparing.enter_context(one_at_a_time)
            return call()

    with ThreadPoolExecutor(at_once) as pool:
        futures = [pool.submit(helped, call) for call in calls]
        for future in futures:
            future.add_done_callback(lambda ended: inbox.put((None, ended)))
        try:
            for _ in futures:
                while (item := inbox.get())[0] is not None:
                    _answer(*item)
                yield item[1].result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while not all(future.done() for future in futures):
                inbox.get()[1].cancel()


def _answer(call: Any, answer: Future[Any]) -> None:
    try:
        answer.set_result(call())
    except Exception as error:
        answer.set_exception(error)
    finally:
        answer.cancel()  # after Ctrl-C, or its helper would wait for ever
