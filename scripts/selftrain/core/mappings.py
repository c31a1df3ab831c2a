"""Settings in JSON, whose objects have only text for keys, where a user's mapping may have numbers."""

from collections.abc import Callable, Iterator
from typing import Any

PAIRS = "!pairs"  # {0: 1, 1: 20} is {"!pairs": [[0, 1], [1, 20]]}


def to_json(value: Any) -> Any:
    """The value, with pairs in place of each mapping that JSON would alter."""
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if all(isinstance(key, str) for key in value):
        return {key: to_json(item) for key, item in value.items()}
    return {PAIRS: [[key, to_json(item)] for key, item in value.items()]}


def from_pairs(mapping: dict[Any, Any]) -> dict[Any, Any]:
    """Undoes `to_json` for one mapping. It is an `object_hook` for `json.loads`."""
    match mapping:
        case {"!pairs": list(pairs)} if len(mapping) == 1 and all(map(_is_pair, pairs)):
            return dict(pairs)
    return mapping


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and not isinstance(item[0], list | dict)


def texts_in(value: Any) -> Iterator[str]:
    """Every string in a value, with the keys of its mappings."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in(list(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """The value, with `change` applied to each of `texts_in` it."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {with_texts(key, change): with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(item, change) for item in value]
    return value
