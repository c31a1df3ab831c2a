"""A config that is made of Python objects, as the values that a file would give."""

import hashlib
import io
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from selftrain.core.errors import UserError
from selftrain.core.files import write_bytes
from selftrain.pipeline.config.yaml_file import MAX_DEPTH, MAX_VALUES, Unquoted
from selftrain.pipeline.results.manifests import DATA


def plain(value: Any, results: Path, place: tuple[str, ...] = ()) -> Any:
    """A range, tuple or array becomes a list, and a DataFrame the path of a copy."""
    where = f"config: {'.'.join(place[:5])}"
    if len(place) > MAX_DEPTH:
        raise UserError(f"{where} has values nested more than {MAX_DEPTH} deep.")
    if isinstance(value, pd.DataFrame):
        return _stored(value, results, where)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = float(str(value)) if str(getattr(value, "dtype", "")) == "float32" else value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        mapping = {}
        for key, item in value.items():
            name = _key(plain(key, results, place), where)
            if name in mapping:
                raise UserError(f"{where} has the key {name} both as text and as a value. Keep one.")
            mapping[name] = plain(item, results, (*place, name))
        return mapping
    if isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1 and not isinstance(value, bytes):
        items = [item for item, _ in zip(value, range(MAX_VALUES + 1), strict=False)]
        if len(items) > MAX_VALUES:
            raise UserError(f"{where} has more than {MAX_VALUES:,} values, the limit for a config.")
        return [plain(item, results, (*place, str(at))) for at, item in enumerate(items)]
    advice = "Give numbers, text, lists and mappings; and data as a DataFrame or a path."
    if callable(value):
        advice = "Jobs are other processes, so put it in a file such as my_code.py, and give 'my_code:name'."
    raise UserError(f"{where} is of type {type(value).__name__}, which a config cannot hold. {advice}")


def _key(key: Any, where: str) -> str:
    if isinstance(key, list | dict):
        raise UserError(f"{where} has the key {key}, which a config cannot hold. Use text or a number.")
    return key if isinstance(key, str) else Unquoted(json.dumps(key))


def _stored(frame: pd.DataFrame, results: Path, where: str) -> str:
    import pyarrow.parquet as pq

    from selftrain.io.tables.in_memory import arrow_table

    buffer = io.BytesIO()
    pq.write_table(arrow_table(frame, where), buffer)
    content = buffer.getvalue()
    path = results / DATA / f"{hashlib.sha256(content).hexdigest()[:32]}.parquet"
    if not path.is_file() or path.read_bytes() != content:
        write_bytes(path, content)
    return os.path.relpath(path)
