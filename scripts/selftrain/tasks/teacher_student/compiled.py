"""Numba's functions, compiled once for each version of their source and each kind of machine.

Numba's own cache is keyed by one file's path and date. It would miss in every new copy of the package,
and would not notice an edit to a module that a function inlines.
"""

import hashlib
import pickle
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import getfile
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
from numba.core.registry import cpu_target

from selftrain.core import caches

MACHINE = cpu_target.target_context.codegen().magic_tuple()  # triple, CPU name, features
_COMPILING = threading.Lock()


def entry_point(function: Any, signature: tuple[Any, ...], name: str) -> Callable[..., Any]:
    """The machine code that the cache has under `name`. It checks no types: arguments must match."""
    with _COMPILING:
        # Storing and loading use numba's internals, as its own cache does. If they change, only time is lost.
        if stored := caches.read(name):
            with suppress(Exception):
                return _loaded(stored)
        function.compile(signature)
        compiled = function.overloads[signature]
        with suppress(Exception):
            from numba.core.serialize import dumps

            caches.write(name, dumps(compiled._reduce()))
        return compiled.entry_point


def entry_name(prefix: str, modules: Sequence[ModuleType], variant: str = "") -> str:
    """A name that changes with anything that shapes the machine code."""
    sources = [Path(getfile(module)).read_bytes() for module in (*modules, sys.modules[__name__])]
    tools = (sys.version, numba.__version__, llvmlite.__version__)
    return f"{prefix}-{hashlib.sha256(repr((sources, tools, MACHINE, variant)).encode()).hexdigest()[:32]}"


def _loaded(stored: bytes) -> Callable[..., Any]:
    from numba.core.compiler import CompileResult
    from numba.core.compiler_lock import global_compiler_lock

    with global_compiler_lock:
        return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(stored)).entry_point
