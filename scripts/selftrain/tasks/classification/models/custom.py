"""A user's `package.module:factory`: where its code is, its key, and the call to it."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core.errors import UserError
from selftrain.core.syntax import digest_and_imports


class Code(NamedTuple):
    key: str
    uses_torch: bool


def _roots(folder: Path) -> list[Path]:
    return [folder, Path.cwd(), *(Path(entry) for entry in sys.path if entry)]


def _file(root: Path, module: str) -> str | None:
    stem = module.replace(".", "/")
    return next((name for name in (f"{stem}/__init__.py", f"{stem}.py") if (root / name).is_file()), None)


def code_of(reference: str, folder: Path) -> Code:
    """The key of the factory's module, and of all that it imports from beside it. Nothing is executed.

    scikit-learn's and torch's own classes have no key, like any other use of a library.
    """
    module = reference.partition(":")[0]
    top = module.partition(".")[0]
    root = next((root for root in _roots(folder) if _file(root, module)), None)
    if root is None:
        raise UserError(f"model = {reference}: there is no module {module} beside the config, or installed.")
    if top in ("sklearn", "torch"):
        return Code("", top == "torch")
    installed = root.name in ("site-packages", "dist-packages")
    digests: dict[str, str] = {}
    waiting, imported = [module], set()
    while waiting:
        name = waiting.pop()
        imported.add(name.partition(".")[0])
        file = _file(root, name) if name and (not installed or name.partition(".")[0] == top) else None
        if file and file not in digests and not name.startswith("selftrain"):
            try:
                digests[file], modules = digest_and_imports((root / file).read_bytes(), file)
            except UserError as error:
                raise UserError(f"model = {reference}: {error}") from None
            waiting += [*modules, name.rpartition(".")[0]]
    return Code(hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()[:32], "torch" in imported)


def load_factory(reference: str, folder: Path, key: str) -> Callable[..., Any]:
    module, _, name = reference.partition(":")
    sys.path[:0] = [str(root) for root in _roots(folder)[:2] if str(root) not in sys.path]
    invalidate_caches()
    try:
        factory = getattr(import_module(module), name)
    except Exception as error:  # the user's code may raise anything
        raise UserError(f"model = {reference} cannot be loaded: {type(error).__name__}: {error}") from None
    if code_of(reference, folder).key != key:
        raise UserError(f"model = {reference} has been edited since this run was planned. Run again.")
    return factory


def bind(
    reference: str, factory: Callable[..., Any], options: dict[str, Any], offered: dict[str, Any]
) -> tuple[Callable[[], Any], dict[str, Any]]:
    """The call with those of `offered` and `options` that the factory names, and the options left over."""
    try:
        named = inspect.signature(factory).parameters
    except (TypeError, ValueError):
        raise UserError(f"model = {reference} should name a function or a class written in Python.") from None
    arguments = {name: value for name, value in (offered | options).items() if name in named}
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in named.values()):
        from selftrain.tasks.classification.models.neural.options import split_options

        arguments |= split_options(options)[1]

    def build() -> Any:
        try:
            return factory(**arguments)
        except Exception as error:
            raise UserError(
                f"model = {reference} failed when called: {type(error).__name__}: {error}\n"
                f"It gets model_options, and any of these that it names: {', '.join(offered)}."
            ) from None

    return build, {name: value for name, value in options.items() if name not in arguments}
