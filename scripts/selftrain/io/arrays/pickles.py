"""Reads pickled arrays and plain containers without running anything that the file names.

NumPy's own constructors are never handed to the unpickler, as they can be made to build object arrays.
The stand-ins here only lay a plain dtype over bytes.
"""

from __future__ import annotations

import math
import pickle
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from selftrain.core.errors import UserError


class _Refused(Exception):
    """Carries the name of what is not allowed."""


def _text(value: Any) -> Any:
    """Python 2 wrote text as bytes."""
    return value.decode("latin-1") if isinstance(value, bytes) else value


class _Dtype:
    def __init__(self, code: Any, *flags: Any) -> None:
        if not re.fullmatch(r"[biufSU]\d+", _text(code)):
            raise _Refused(f"an array of type {_text(code)!r}")
        self.dtype = np.dtype(_text(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(_text(state[1]))


class _Array:
    def __init__(self, *placeholders: Any) -> None:
        self.array = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self.array = _from_buffer(data, dtype, shape, "F" if fortran else "C").array


def _from_buffer(data: Any, dtype: _Dtype, shape: Any, order: Any, axes: Any = None) -> _Array:
    holder = _Array()
    flat = np.frombuffer(data, dtype.dtype)
    holder.array = flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)
    return holder


def _bytes(text: Any = b"", codec: str = "latin1") -> bytes:
    """Protocols below 3 store bytes as Latin-1 text."""
    return text if isinstance(text, bytes) else str.encode(text, "latin-1")


STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, data: np.frombuffer(data, dtype.dtype).item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": _bytes,
    "builtins.bytes": _bytes,
    "builtins.bytearray": _bytes,
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "collections.OrderedDict": dict,
}


class _Unpickler(pickle._Unpickler):
    """Python's own, as the one in C allocates whatever a damaged index or length asks for."""

    def _load_bytes(self: Any) -> None:
        self.append(self.read(int.from_bytes(self.read(8), "little")))

    dispatch = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: _load_bytes}

    def find_class(self, module: str, name: str) -> Any:
        known = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace("__builtin__", "builtins")
        if known not in STAND_INS:
            raise _Refused(f"{module}.{name}")
        # A pickle can set attributes on what it is given, so it gets a wrapper of its own.
        return partial(STAND_INS[known])


def load_pickle(path: Path) -> dict[str, Any]:
    """A pickled dictionary, with text keys. A lone array is named "x", and a pair "x" and "y"."""
    with path.open("rb") as file:
        try:
            content = _Unpickler(file, encoding="bytes").load()
        except _Refused as refused:
            raise UserError(
                f"{path}: the pickle refers to {refused}, and was refused without running it. Only arrays "
                "of numbers or text and plain containers are read: save the data with numpy.savez."
            ) from None
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise UserError(f"{path}: the file is cut short, damaged or not a pickle ({error}).") from None
    if isinstance(content, _Array):
        content = {"x": content}
    elif isinstance(content, tuple | list) and len(content) == 2:
        content = dict(zip("xy", content, strict=True))
    if not isinstance(content, dict):
        raise UserError(f"{path}: the pickle holds a {type(content).__name__}, not a dictionary of arrays.")
    # A list can hold another many times over at no cost in the file.
    if sum(_entries(value, {}) for value in content.values()) > 1000 * path.stat().st_size:
        raise UserError(
            f"{path}: its lists repeat each other, or are nested too deeply. Save it with numpy.savez."
        )
    return {str(_text(key)): _unwrapped(value) for key, value in content.items()}


def _entries(value: Any, known: dict[int, float], depth: int = 0) -> float:
    if not isinstance(value, list | tuple):
        return value.array.size if isinstance(value, _Array) else 1
    if id(value) not in known:
        known[id(value)] = math.inf  # as a list that holds itself has
        if depth < 8:
            known[id(value)] = 1 + sum(_entries(item, known, depth + 1) for item in value)
    return known[id(value)]


def _unwrapped(value: Any) -> Any:
    if isinstance(value, list):
        return [item.array if isinstance(item, _Array) else item for item in value]
    return value.array if isinstance(value, _Array) else value
