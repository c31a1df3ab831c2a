"""The files, folders and environment variables that a user's code or its settings name, for its keys.

Libraries read files from C, where no hook sees it, so any string that names one counts as an input.
Within a named folder, each file or folder whose own name is in the code is a *part* by itself, and the rest
is the part "". So a log that the code writes there takes only its own part out of the keys.
"""

import os
import re
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core import syntax
from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.files import Digests, fingerprint, walk
from selftrain.core.mappings import texts_in
from selftrain.core.user_code import environment, tracker
from selftrain.core.user_code.loader import UserCode
from selftrain.core.user_code.paths import named_path, portable
from selftrain.pipeline.results.manifests import DATA, OWN_CODE
from selftrain.pipeline.store.outputs import Outputs

MOST_FILES = 100_000  # in a folder, which is otherwise in no key
MOST_BYTES = 2e9  # in a folder, whose files are otherwise known by their sizes and dates
_LONGEST = 1024  # characters of a path
_LOADERS = {"import_module", "__import__", "spec_from_file_location", "run_path"}

Files = list[tuple[str, str]]  # each by its name within what is named, and its path


class Mention(NamedTuple):
    """One string, and what it named when the run was planned. It may name nothing yet."""

    name: str  # the string, as keys spell it
    paths: dict[str, str]  # where it may lead, by the names that `watching` would give them
    parts: dict[str, str]  # digests

    @property
    def digest(self) -> str:
        if self.parts.keys() <= {""}:
            return self.parts.get("", "")
        return fingerprint(self.parts)


def part_of(name: str, names: Collection[str]) -> str:
    """The part that holds the file with this name within a folder. `names` are those in the code."""
    while name and os.path.basename(name) not in names:
        name = os.path.dirname(name)
    return name


def is_data(name: str) -> bool:
    """Whether a file within a folder counts. Modules do not, as they are keyed when they are loaded."""
    return not re.search(r"(^|/)(\.|__pycache__/)|\.py$", name)


def files_in(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The files that are, or lie below, any of these paths."""
    for path in dict.fromkeys(paths):
        if os.path.isfile(path):
            yield "", path
        elif os.path.isdir(path):
            yield from ((name, os.path.join(path, name)) for name in walk(path) if is_data(name))


def digest_of_part(files: Files, digest: Callable[[Path], str]) -> str:
    """The same wherever the files lie; "" if there are none."""
    dates = [tracker.dates(path) for _, path in files]
    if len(files) > 1 and sum(stat[0] for stat in dates if stat) > MOST_BYTES:
        return fingerprint(sorted((name, stat[:2]) for (name, _), stat in zip(files, dates, strict=True)))
    listing = sorted({(name, tracker.state(Path(path), digest)) for name, path in files})
    if len(listing) == 1 and listing[0][0] == "":
        return listing[0][1]
    return fingerprint(listing) if listing else ""


class Mentions:
    """All that one `module:name` names in one experiment. It grows with the settings that it is shown."""

    def __init__(
        self, reference: str, own: UserCode, experiment: Experiment[Any], results: Path, digests: Digests
    ) -> None:
        self.module = reference.partition(":")[0]
        self.outputs = Outputs.of(results, self.module, own.key)
        self.planned_at = time.time()
        self.by_text: dict[str, Mention] = {}
        self.variables: dict[str, str] = {}
        self.warnings: list[str] = []
        self._digests, self._written = digests, self.outputs.digests()
        self._results = os.path.realpath(results)
        code_folder = os.path.abspath(experiment.code_folder)
        homes = ["~", "/tmp", "/var/tmp", tempfile.gettempdir(), *tracker.system_folders()]
        ours = [str(experiment.folder), code_folder, str(results), "."]
        wide = [Path(os.path.realpath(os.path.expanduser(folder))) for folder in (*homes, *ours)]
        self._too_wide = {str(above) for folder in wide for above in (folder, *folder.parents)}
        self._places = {"./": os.getcwd()}  # where a relative path may start, by the start of its name
        self._words = self._with_modules_loaded_by_name(own, [os.getcwd(), code_folder])
        if self._words.names & {"__file__", "resources"}:
            self._places[""] = code_folder
            for file, path in own.files.items():
                self._places.setdefault(os.path.join(os.path.dirname(file), ""), str(path.parent))
        self.names = {name for text in self._words.strings for name in portable(text).split("/")}
        self._of_code = self._digests_of(self._words.strings)

    def keyed(self, arguments: Any) -> dict[str, str]:
        """The digests of what the code names, and these arguments of it."""
        return self._of_code | self._digests_of(set(texts_in(arguments)))

    def inputs(self) -> dict[str, str]:
        """All that has been keyed, under the names that `watching` would give it."""
        inputs = dict(self.variables)
        for mention in self.by_text.values():
            if mention.digest:
                present = [name for name, path in mention.paths.items() if os.path.exists(path)]
                inputs |= dict.fromkeys(present or list(mention.paths)[:1], mention.digest)
        return inputs

    def _digests_of(self, texts: Collection[str]) -> dict[str, str]:
        digests = {}
        if texts and self._words.names & environment.READERS:
            digests = environment.named(texts)
            self.variables |= digests
        for text in texts:
            if text not in self.by_text:
                self.by_text[text] = self._mention(text)
            if digest := self.by_text[text].digest:
                digests[self.by_text[text].name] = digest
        return digests

    def _mention(self, text: str) -> Mention:
        name = portable(text)
        paths = self._paths(text)
        if named_path(text) != text and not any(map(os.path.exists, paths.values())):
            paths = self._paths(named_path(text))
        written = self._written.get(name, {})
        parts: dict[str, Files] = {}
        count = 0
        for file in files_in(paths.values()):
            part = part_of(file[0], self.names)
            if part not in written:
                parts.setdefault(part, []).append(file)
                count += 1
            if count > MOST_FILES:
                self.warnings.append(
                    f"The folder {text} has over {MOST_FILES:,} files, so only those that Python opens are "
                    "watched. To have all of them checked, name it in `depends_on`."
                )
                return Mention(name, {}, {})
        digests = {part: digest_of_part(files, self._digests) for part, files in parts.items()} | written
        return Mention(name, paths, {part: digest for part, digest in digests.items() if digest})

    def _paths(self, text: str) -> dict[str, str]:
        if not text.strip() or len(text) > _LONGEST or not text.isprintable():
            return {}
        path = os.path.normpath(text)
        if path.startswith(("/", "~")):
            paths = {path: os.path.abspath(os.path.expanduser(path))}
        else:
            paths = {start + path: os.path.abspath(f"{at}/{path}") for start, at in self._places.items()}
        return {name: path for name, path in paths.items() if self._may_be_input(path)}

    def _may_be_input(self, path: str) -> bool:
        """Not the system's files, what selftrain writes, or a folder that holds the results or the config."""
        real = os.path.realpath(path) if os.path.exists(path) else path
        if real.startswith(f"{self._results}/"):
            return re.match(f"({DATA}|{OWN_CODE}/[^/]+)/", real.removeprefix(f"{self._results}/")) is not None
        return tracker.is_users(f"{real}/") and real not in self._too_wide

    def _with_modules_loaded_by_name(self, own: UserCode, starts: list[str]) -> syntax.Words:
        """The code's words, with those of the modules that it may reach by `importlib` or `sys.path`."""
        words = own.words
        imports = set(own.imports)
        seen = {os.path.abspath(path) for path in own.files.values()}
        while words.names & {"sys", *_LOADERS}:
            texts = [text for text in words.strings if re.fullmatch(r"[\w./~-]{1,200}", text)]
            folders = {os.path.join(at, os.path.expanduser(text)) for at in starts for text in ("", *texts)}
            modules = imports.union(texts) if words.names & _LOADERS else imports
            files = {f"{name.removesuffix('.py').replace('.', '/')}.py" for name in modules}
            paths = {
                os.path.abspath(os.path.join(at, file))
                for at in filter(os.path.isdir, folders)
                for file in files
            }
            new = [path for path in paths - seen if os.path.isfile(path) and tracker.is_users(path)]
            if not new:
                break
            seen.update(new)
            for path in new:
                with suppress(UserError, OSError):  # then the code cannot load it either
                    text = Path(path).read_bytes()
                    words = words.joined(syntax.words(text, os.path.basename(path)))
                    imports.update(syntax.parsed(text, os.path.basename(path)).imports)
        return words
