"""A user's `module:name`: where its code is, its key, and how it is loaded and blamed."""

import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core import syntax
from selftrain.core.errors import UserError
from selftrain.core.files import fingerprint
from selftrain.core.task import STAGES
from selftrain.core.user_code import seeds, tracker
from selftrain.core.user_code.seeds import seed_libraries as seed_libraries

REFERENCE = re.compile(r"\w+(\.\w+)*:\w+")
_UNKEYED = ("sklearn", "torch")  # naming one of their classes is like any other use of a library


class UserCode(NamedTuple):
    key: str
    files: dict[str, Path]  # the user's own, by their names as modules; none for an installed package
    imports: set[str]  # top-level names
    words: syntax.Words  # of `files`


def is_user_code(reference: str) -> bool:
    return re.split("[.:]", reference)[0] not in ("selftrain", *_UNKEYED)


def is_plain_model(reference: str) -> bool:
    """Whether it is one of scikit-learn's classifiers, whose options cannot make it run other code."""
    module, _, name = reference.partition(":")
    if module.partition(".")[0] != "sklearn":
        return False
    from sklearn.utils import all_estimators

    classifier = dict(all_estimators(type_filter="classifier")).get(name)
    return classifier is not None and f"{classifier.__module__}.".startswith(f"{module}.")


def references(settings: Mapping[str, Any]) -> list[str]:
    """The values of an experiment's settings and axes that have the form `module:name`."""
    values = []
    for name, given in settings.items():
        if name != "title":
            values += given if isinstance(given, list) else [given]
    return [value for value in values if isinstance(value, str) and REFERENCE.fullmatch(value)]


def find(reference: str, folder: Path) -> UserCode:
    """The key of a module, and of all that its `import` statements reach. Nothing is executed.

    A stage, "module:Class.STAGE", is keyed without the methods of the later stages.
    """
    module, _, name = reference.partition(":")
    top, (owner, _, stage) = module.partition(".")[0], name.partition(".")
    later = tuple(f"{owner}.{other}" for other in STAGES[STAGES.index(stage) + 1 :]) if stage else ()
    roots = [folder, Path.cwd(), *(Path(entry).absolute() for entry in tracker.search_path() if entry)]
    local = [root for root in roots if tracker.is_users(f"{root}/")]
    paths: dict[str, Path] = {}
    imports: set[str] = set()
    words = syntax.Words()

    def parse(name: str) -> syntax.Module | None:
        nonlocal words
        package = name.partition(".")[0]
        imports.add(package)
        if not name or not is_user_code(name):
            return None
        for root in roots if package == top else local:
            for file in syntax.files_of(name):
                if os.path.isfile(root / file):
                    text = (root / file).read_bytes()
                    without = later if name == module else ()
                    if tracker.is_users(str(root / file)):
                        paths[file] = root / file
                        words = words.joined(syntax.words(text, file, without))
                    parsed = syntax.parsed(text, file, without)
                    return parsed._replace(imports=[*parsed.imports, name.rpartition(".")[0]])
        return None

    digests = syntax.closure(module, parse)
    if not any(os.path.isfile(root / file) for root in roots for file in syntax.files_of(module)):
        raise UserError(f"there is no module {module} beside the config, or installed.")
    return UserCode(fingerprint([reference, digests]), paths, imports, words)


def load(reference: str) -> Any:
    """The object, or a stage of a new instance of its class. Call it inside `watching.watched`."""
    module, _, name = reference.partition(":")
    owner, _, stage = name.partition(".")
    try:
        with redirect_stdout(sys.stderr):
            target = syntax.load(f"{module}:{owner}")
            return getattr(target(), stage) if stage else target
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        cause = user_traceback(error) or f"{type(error).__name__}: {error}"
        raise UserError(f"{reference} cannot be loaded:\n{cause}") from error


@contextmanager
def inspected(reference: str, folder: Path) -> Iterator[Any]:
    """The object, loaded afresh for the planner to look at."""
    files = find(reference, folder).files
    module = reference.partition(":")[0]
    file = next((file for file in syntax.files_of(module) if file in files), None)
    with tracker.watched(folder), seeds.undisturbed():
        if file and module.partition(".")[0] in {*sys.stdlib_module_names, *sys.modules}:
            raise UserError(f"{file} has the name of one of Python's or a library's modules. Rename it.")
        yield load(reference)


def parameters(function: Callable[..., Any], required: Sequence[str] = ()) -> dict[str, inspect.Parameter]:
    """The parameters of a function that will be called by keyword. That of `**kwargs` has the name "**"."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise UserError(f"it is a {type(function).__name__}, and should be a function.") from None
    named = {}
    shown = f"{getattr(function, '__name__', '')}{signature}"
    for name, parameter in signature.parameters.items():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise UserError(f"{shown} takes {name} by position only, and it is called with names.")
        named["**" if parameter.kind == parameter.VAR_KEYWORD else name] = parameter
    if lacking := [name for name in required if name not in named and "**" not in named]:
        raise UserError(f"{shown} has no parameter {lacking[0]}. Add it.")
    return named


@contextmanager
def at_unit(settings: dict[str, Any], trial: int) -> Iterator[None]:
    """Around one call of a user's code. Notes on any exception which unit raised it."""
    tracker.begin_call()
    try:
        yield
    except (Exception, SystemExit) as error:
        place = [f"trial {trial}", *(f"{name} = {value}" for name, value in settings.items())]
        error.add_note(f"That was at {', '.join(place)}.")
        raise


def user_traceback(error: BaseException) -> str:
    """The frames of the user's own code and the exception, or "" if it did not pass through any."""
    frames = traceback.extract_tb(error.__traceback__)
    if own := [frame for frame in frames if frame.filename in tracker.SOURCES]:
        exception = f"{type(error).__name__}: {str(error).strip()[:1000]}".removesuffix(": ")
        return f"Traceback (most recent call last):\n{''.join(traceback.format_list(own[-10:]))}{exception}"
    return ""
