"""The two ways to tell the user something: raise a `UserError`, or call `warn`."""

import difflib
import errno
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


class UserError(ValueError):
    """Shown without a traceback. The message names the place, the value and the way out."""


class SelftrainWarning(UserWarning):
    """One line about something that the user should know, and that does not stop the work."""


def warn(message: str) -> None:
    """The command line prints it after "warning:", also when a job gives it. Python shows it as usual."""
    warnings.warn(message, SelftrainWarning, stacklevel=3)


@contextmanager
def warnings_shown_by(show: Callable[[str], None]) -> Iterator[None]:
    """Within the block, each message of `warn` goes to `show`. Libraries' warnings are shown as usual."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", SelftrainWarning)
        show_usually = warnings.showwarning

        def dispatch(message: Any, category: type[Warning], *place: Any) -> None:
            if category is SelftrainWarning:
                show(str(message))
            else:
                show_usually(message, category, *place)

        warnings.showwarning = dispatch  # type: ignore[assignment]
        yield


def explain(error: BaseException) -> str:
    if not isinstance(error, OSError) or error.strerror is None:
        return str(error)
    text = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        text += " Free some disk space, then run the same command again: finished parts are kept."
    elif error.errno in (errno.EROFS, errno.EACCES):
        text += " Work in a folder that you may read and write, or copy this one there."
    return text


def first_line(error: object) -> str:
    """A library's error in brief. CUDA's run on for several lines of general advice."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def suggestion(word: str, spellings: Mapping[str, str]) -> str:
    """A question that offers what the nearest of the `spellings` stands for, after a space.

    It is empty unless one is near enough to be a slip of the pen.
    """
    folded = {spelling.casefold(): meant for spelling, meant in spellings.items()}
    near = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=0.72)
    near += [
        spelling for spelling in folded if sorted(spelling) == sorted(word.casefold())
    ]  # swapped letters
    return f" Did you mean {folded[near[0]]}?" if near else ""
