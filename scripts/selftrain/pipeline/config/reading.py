"""Reads a config file without YAML 1.1's surprises: `1e-4` is a number, `010` is ten, and no key repeats."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from selftrain.core.errors import UserError

MAX_BYTES = 1_000_000
MAX_VALUES = 1_000_000  # once aliases are expanded
MAX_DEPTH = 32

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def scalar(text: str) -> Any:
    """The value of unquoted text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


class _Builder:
    """Builds values from the parser's events, and counts them as they would be if aliases were copies."""

    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self.events = events
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.count = 0

    def value(self, event: Any, depth: int = 0) -> Any:
        line, before = event.start_mark.line + 1, self.count
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise ValueError(f"line {line}: the alias *{event.anchor} has no finished anchor before it")
            value, size = self.anchors[str(event.anchor)]
            self.count += size
            if self.count > MAX_VALUES:
                raise ValueError(f"line {line}: aliases expand to more than {MAX_VALUES:,} values")
            return value
        if depth > MAX_DEPTH:
            raise ValueError(f"line {line}: values are nested more than {MAX_DEPTH} deep")
        if event.tag is not None:
            raise ValueError(f"line {line}: the tag {event.tag} is not supported; remove it")
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else scalar(event.value)
            self.count += len(event.value) // 100
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self.until(yaml.SequenceEndEvent)]
        else:
            value = self.mapping(depth)
        self.count += 1
        if event.anchor:
            self.anchors[event.anchor] = value, self.count - before
        return value

    def until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event

    def mapping(self, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key in self.until(yaml.MappingEndEvent):
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarEvent):
                raise ValueError(f"line {line}: a key must be plain text")
            if key.value in entries:
                raise ValueError(f"line {line}: the key {key.value} is given twice; keep one")
            entries[key.value] = self.value(next(self.events), depth + 1)
        merged = entries.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise ValueError(f"<< takes a mapping, not {defaults!r:.40}")
            entries = defaults | entries
        return entries


def parse(content: bytes) -> Any:
    """YAML or JSON as plain values. Raises ValueError or YAMLError."""
    if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        # JSON escapes astral characters as surrogate pairs, which YAML parsers refuse.
        pair = rb"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w"
        content = re.sub(pair, lambda found: json.loads(b'"%s"' % found[0]).encode(), content)
    builder = _Builder(yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    documents = [
        builder.value(next(builder.events))
        for event in builder.events
        if isinstance(event, yaml.DocumentStartEvent)
    ]
    if len(documents) > 1:
        raise ValueError("there is more than one YAML document; remove the `---` between them")
    return documents[0] if documents else None


def read(path: Path) -> dict[str, Any]:
    """The mapping in a config file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise UserError(f"{path}: is larger than 1 MB, the limit for a config.")
    try:
        document = parse(content)
    except yaml.reader.ReaderError as error:
        raise UserError(f"{path}: is not UTF-8 text (byte {error.position}). Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise UserError(f"{path}: {line}not valid YAML: {error.problem}.") from None
    except ValueError as error:
        raise UserError(f"{path}: {error}.") from None
    if not isinstance(document, dict):
        raise UserError(f"{path}: should hold a mapping with the key `experiments`. See `selftrain init`.")
    return document
