"""Reads a config file, as YAML 1.2 with plain values only: no dates and no hexadecimal."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, Node, ScalarNode, SequenceNode, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from selftrain.core.errors import UserError
from selftrain.core.mappings import from_pairs

MAX_BYTES = 1_000_000
MAX_VALUES = 1_000_000  # once aliases are expanded
MAX_DEPTH = 32

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}|[0-9]{1,6}[eE]\+?0*[1-9]")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TAG = "tag:yaml.org,2002:"


def scalar(text: str) -> Any:
    """The value of unquoted text. A count such as 1e3 is an integer."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(float(text) if "e" in text.lower() else text)
    return float(text) if _FLOAT.fullmatch(text) else text


class Unquoted(str):
    """A key that was written without quotes. To selftrain it is a name, and to a user's code a value."""

    __slots__ = ()


def as_written(value: Any) -> Any:
    """A setting for a user's code, in whose mappings a key such as 0 is a number."""
    if isinstance(value, list):
        return [as_written(item) for item in value]
    if not isinstance(value, dict):
        return value
    mapping = {}
    for key, item in value.items():
        typed = scalar(str(key)) if isinstance(key, Unquoted) else key
        if typed in mapping:
            raise UserError(f"has the key {key} twice, in two spellings. Keep one.")
        mapping[typed] = as_written(item)
    return from_pairs(mapping)


class _Resolver(VersionedResolver):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and implicit[0]:
            return Tag(suffix="!plain")
        return super().resolve(kind, value, implicit)


class _Constructor(SafeConstructor):
    def construct_document(self, node: Any) -> Any:
        _checked_size(node, {})
        return super().construct_document(node)


_Constructor.add_constructor("!plain", lambda _, node: scalar(node.value))
_Constructor.add_constructor("!key", lambda _, node: Unquoted(node.value))
# JSON writes a character beyond the first 65,536 as two escapes.
_Constructor.add_constructor(
    f"{_TAG}str", lambda _, n: n.value.encode("utf-16", "surrogatepass").decode("utf-16")
)


def _checked_size(node: Node, sizes: dict[Node, int]) -> int:
    """The number of values under a node, if its aliases were copies. Marks its keys as text."""
    if node not in sizes:
        sizes[node], line = MAX_VALUES + 1, f"line {node.start_mark.line + 1}"  # as an alias to itself has
        if str(node.tag).removeprefix(_TAG) not in ("!plain", "str", "seq", "map"):
            raise ValueError(f"{line}: the tag {node.tag} is not supported; remove it")
        if isinstance(node, ScalarNode):
            inner = []
        elif isinstance(node, SequenceNode):
            inner = node.value
        else:
            inner = [value for _, value in node.value]
            for key, _ in node.value:
                if not isinstance(key, ScalarNode):
                    raise ValueError(f"{line}: a key must be plain text")
                if key.value == "<<":
                    key.tag = f"{_TAG}merge"
                else:
                    key.tag = "!key" if str(key.tag) in ("!plain", "!key") else f"{_TAG}str"
        sizes[node] = 1 + len(node.value) // 100 + sum(_checked_size(each, sizes) for each in inner)
    if sizes[node] > MAX_VALUES:
        raise ValueError(
            f"line {node.start_mark.line + 1}: aliases expand to more than {MAX_VALUES:,} values"
        )
    return sizes[node]


def read(path: Path) -> dict[str, Any]:
    """The mapping in a config file."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path}: is larger than 1 MB, the limit for a config.")
    document = parsed(content, str(path))
    if not isinstance(document, dict):
        raise UserError(f"{path}: should hold a mapping with the key `experiments`. See `selftrain init`.")
    return document


def parsed(content: bytes | str, source: str) -> Any:
    """`source` names it in messages."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.Constructor, yaml.max_depth = _Resolver, _Constructor, MAX_DEPTH
    try:
        return yaml.load(content)
    except (YAMLError, ValueError) as error:
        raise UserError(f"{source}: {_explained(error)}.") from None


def _explained(error: Any) -> str:
    if isinstance(error, ReaderError):
        return f"is not UTF-8 text (byte {error.position}). Save it as UTF-8"
    if isinstance(error, MaxDepthExceededError):
        return f"values are nested more than {MAX_DEPTH} deep"
    if getattr(error, "problem_mark", None) is None:
        return str(error)
    problem = ", ".join(filter(None, [error.context, error.problem.partition(" with value")[0]]))
    way_out = "; keep one" if isinstance(error, DuplicateKeyError) else ""
    return f"line {error.problem_mark.line + 1}: not valid YAML: {problem}{way_out}"
