"""One writer at a time in a results folder, with nothing to unlock after a crash."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from selftrain.core.errors import UserError


@contextmanager
def locked(results: Path) -> Iterator[None]:
    """The kernel drops the lock when its process dies. Without kernel locks, a dead holder's is broken."""
    from filelock import FileLock, SoftFileLock, Timeout

    path = results / ".work" / "lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            try:
                stack.enter_context(FileLock(path, timeout=0, thread_local=False))
            except OSError as error:
                if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
                    raise
                stack.enter_context(SoftFileLock(path.with_suffix(".soft"), timeout=0.2, thread_local=False))
        except Timeout:
            raise UserError(
                f"{results}: another selftrain run is already using this folder.\n"
                "Wait for it to end, or work in another folder."
            ) from None
        yield
