"""Errors, durations and sizes in words."""

import errno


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


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


def size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count / 1e3:.0f} kB"
