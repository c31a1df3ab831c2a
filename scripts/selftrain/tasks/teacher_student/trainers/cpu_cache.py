"""The CPU kernel, compiled once for each version of its source and each kind of machine.

Numba's own cache is keyed by one file's path and date. It would miss in every new copy of the package,
and would not notice an edit to a module that the kernel inlines.
"""

import hashlib
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import get_type_hints

import llvmlite
import numba
from numba import types

from selftrain.core import caches, status
from selftrain.tasks.teacher_student.trainers import cpu_kernel, cpu_tiles, cpu_vectors

Kernel = Callable[..., tuple[int, int, float]]


_COMPILING = threading.Lock()


@cache
def kernel() -> Kernel:
    """`cpu_kernel.train_one` as machine code. It checks no types: arguments must match `_signature`."""
    name = entry_name()
    with _COMPILING:
        # Storing and loading use numba's internals, as its own cache does. If they change, only time is lost.
        if stored := caches.read(name):
            with suppress(Exception):
                return _loaded(stored)
        cpu_kernel.train_one.compile(_signature())
        compiled = cpu_kernel.train_one.overloads[_signature()]
        with suppress(Exception):
            from numba.core.serialize import dumps

            caches.write(name, dumps(compiled._reduce()))
        return compiled.entry_point


def _loaded(stored: bytes) -> Kernel:
    from numba.core.compiler import CompileResult
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.registry import cpu_target

    with global_compiler_lock:
        return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(stored)).entry_point


def entry_name() -> str:
    """A name that changes with anything that shapes the machine code."""
    modules = (cpu_kernel, cpu_tiles, cpu_vectors, status, sys.modules[__name__])
    sources = [Path(getfile(module)).read_bytes() for module in modules]
    tools = (sys.version, numba.__version__, llvmlite.__version__)
    machine = (cpu_vectors.MACHINE, cpu_vectors.INSTRUCTION_SET)
    return "cpu-kernel-" + hashlib.sha256(repr((sources, tools, machine)).encode()).hexdigest()[:32]


def _signature() -> tuple[types.Type, ...]:
    """The types of `train_one`'s arguments. Every array is C-contiguous."""
    vector, matrix = (types.Array(types.float32, axes, "C", readonly=True) for axes in (1, 2))
    scalars = {int: types.int64, float: types.float64, bool: types.boolean}
    fields = [scalars[kind] for kind in get_type_hints(cpu_kernel.KernelSettings).values()]
    settings = types.NamedTuple(fields, cpu_kernel.KernelSettings)
    space = numba.typeof(cpu_kernel.workspace(d=1, K=1, rows=1, subsets=1))
    checkpoints, kept = types.int64[::1], types.float32[:, :, ::1]
    return matrix, vector, matrix, matrix, vector, checkpoints, kept, settings, space
