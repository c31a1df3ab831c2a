"""Pickles that load without this package."""

import ast
import inspect
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle

from selftrain.core.user_code import tracker

_LOAD = "exec(source, names) or names[name](**attributes)"
_PICKLING = f"""
def _reduce(self):
    names = dict(__name__="exported", _SOURCE=_SOURCE)
    given = dict(source=_SOURCE, names=names, name=type(self).__name__, attributes=vars(self))
    return eval, ({_LOAD!r}, given)
"""


def carried(kind: type, **attributes: Any) -> Any:
    """An instance whose pickle holds the source of its class. Unlike bytecode, that suits any Python."""
    source = "\n".join(
        [*statements(kind.__module__, set()), _PICKLING, f"{kind.__name__}.__reduce__ = _reduce"]
    )
    names: dict[str, Any] = {"__name__": "exported", "_SOURCE": source}
    exec(source, names)
    return names[kind.__name__](**attributes)


def source_names(instance: Any) -> dict[str, Any]:
    """All that the source in a `carried` instance defines, as it was when the instance was saved."""
    return instance.__reduce__.__globals__


def statements(module: str, seen: set[str]) -> Iterator[str]:
    """A module's source, with that of each of our modules in place of its import."""
    seen.add(module)
    for node in ast.parse(inspect.getsource(import_module(module))).body:
        if not (isinstance(node, ast.ImportFrom) and (node.module or "").startswith("selftrain.")):
            yield ast.unparse(node)
        elif node.module and node.module not in seen:
            yield from statements(node.module, seen)


def dump(model: Any, path: Path) -> bool:
    """Save a model, with the user's own classes inside it if they can be. Returns whether they are."""
    own = [
        m for m in list(sys.modules.values()) if getattr(m, "__dict__", {}).get("__file__") in tracker.SOURCES
    ]
    with suppress(Exception), ExitStack() as undo:  # as when they use a lock or an open file of their module
        for module in own:
            cloudpickle.register_pickle_by_value(module)
            undo.callback(cloudpickle.unregister_pickle_by_value, module)
        path.write_bytes(cloudpickle.dumps(model))
        return True
    path.write_bytes(cloudpickle.dumps(model))
    return False
