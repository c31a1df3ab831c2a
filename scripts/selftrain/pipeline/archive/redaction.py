"""Takes out of an archive's texts the paths that lead outside the project, or show where it lies.

A path that a config or a module spells becomes `portable`, under which the units' keys stay the same.
"""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from selftrain.core.mappings import with_texts
from selftrain.core.user_code.paths import OUTSIDE, named_path, portable


def is_outside(name: str) -> bool:
    return os.path.normpath(name).startswith(OUTSIDE)


class Redaction:
    def __init__(
        self, project: Path, data: Collection[str], spelled: Iterable[str], code_folders: Collection[Path]
    ) -> None:
        """`data` names the files that were read, and `spelled` has the strings of configs and modules."""
        self._project = os.path.abspath(project)
        self._home = os.path.expanduser("~")
        self._data = {self._absolute(name) for name in data if is_outside(name)}
        folders = {self._project: ".", self._home: "~", os.path.realpath(self._home): "~"}
        for path in sorted(self._data):
            folder = path if os.path.dirname(path) == "/" else os.path.dirname(path)
            if not any(_is_within(folder, known) for known in folders.keys() - {"/"}):
                folders[folder] = os.path.normpath(portable(f"{folder}/"))
        self._folders = {folder: new for folder, new in folders.items() if folder != "/"}
        self._texts: dict[str, str] = {}
        self._names: dict[str, str] = {}  # as `watching` gives them
        for text in sorted(filter(self._is_private, set(spelled))):
            self._move(text, code_folders)
        olds = sorted({*self._texts, *self._folders}, key=len, reverse=True)
        ends = (re.escape(old) + ("" if old.endswith("/") else r"(?![\w-])") for old in olds)
        self._pattern = re.compile(rf"(?<![\w.~}}-])({'|'.join(ends) or '(?!)'})")

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._texts.get(match[0]) or self._folders[match[0]], text)

    def value(self, value: Any) -> Any:
        """Anything that JSON can hold."""
        return with_texts(value, self.text)

    def name(self, name: str) -> str:
        """Where restored code looks for a file that it loaded under this name."""
        above = name
        while above not in self._names and above != os.path.dirname(above):
            above = os.path.dirname(above)
        if above in self._names:
            return self._names[above] + name[len(above) :]
        if is_outside(name) and not name.startswith("/") and self._shows_home(name):
            return f"./{portable(os.path.normpath(name))}"
        if name.startswith("/") and self.text(name) == name:
            return portable(name)
        return self.text(name)

    def _is_private(self, text: str) -> bool:
        if not is_outside(text):
            return False
        path = self._absolute(named_path(text))
        if not path.strip("/") or _is_within(os.path.dirname(self._home), path):  # such as /home
            return False
        if text.startswith("/") and any(_is_within(path, folder) for folder in self._folders):
            return True
        return self._shows_home(text) or any(
            _is_within(path, at) or _is_within(at, path) for at in self._data
        )

    def _move(self, text: str, code_folders: Collection[Path]) -> None:
        new = portable(text if text.startswith(OUTSIDE) else os.path.normpath(text))
        for spelling in (os.path.expanduser(text), os.path.normpath(text)):  # as a message may have it
            self._texts.setdefault(spelling, os.path.normpath(new))
        self._texts |= {text: new, text.removesuffix("{}"): new.removesuffix("{}")}
        old_path, new_path = os.path.normpath(named_path(text)), os.path.normpath(named_path(new))
        if old_path.startswith(".."):
            self._names |= {old_path: new_path, f"./{old_path}": f"./{new_path}"}
            return
        absolute = self._absolute(old_path)
        names = [old_path, absolute]
        names += [os.path.relpath(absolute, at) for at in code_folders if _is_within(absolute, str(at))]
        if _is_within(absolute, self._project) and absolute != self._project:
            names.append(f"./{os.path.relpath(absolute, self._project)}")
        self._names |= dict.fromkeys(set(names) - {"."}, f"./{new_path}")

    def _shows_home(self, text: str) -> bool:
        return self._home != "/" and f"{self._home}/" in f"{text}/"

    def _absolute(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._project, os.path.expanduser(name)))


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
