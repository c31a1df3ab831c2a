"""Strings that may be paths, and their spelling in keys and archives, which hides where they lead."""

import os
import re

from selftrain.core.files import fingerprint

OUTSIDE = ("/", "~/", "../")  # how a path begins that may leave the project
_PLACEHOLDER = re.compile(r"[{%*]")


def named_path(text: str) -> str:
    """The path that a string names. A template or a pattern, such as data/{}.csv, names its folder."""
    if placeholder := _PLACEHOLDER.search(text):
        return text[: text.rfind("/", 0, placeholder.start()) + 1]
    return text


def portable(text: str) -> str:
    """A path that leaves the project as _inputs/DIGEST/NAME, with a digest of its folder. Other text stays.

    Keys hold this spelling, so units stay valid when an archive moves the path there.
    """
    if not text.startswith(OUTSIDE) or text == "/":
        return text
    if text == os.path.expanduser("~"):  # its last part is the user's name
        text += "/"
    folder = named_path(text).rpartition("/")[0]
    return f"_inputs/{fingerprint(folder)[:8]}{text[len(folder) :]}"
