"""What a Python file does, apart from how it is written down."""

import ast
import hashlib
from collections.abc import Iterator
from typing import Any

from selftrain.core.errors import UserError

_IGNORED_FIELDS = {"kind", "type_comment", "type_ignores", "ctx"}


def _canonical(node: Any) -> str:
    """A syntax tree as text, without docstrings. Unlike `ast.dump`, the same in every Python version."""
    if isinstance(node, list):
        return f"[{','.join(_canonical(item) for item in node if not _is_docstring(item))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = [
        f"{name}={_canonical(value)}"
        for name in node._fields
        if name not in _IGNORED_FIELDS and (value := getattr(node, name, None)) is not None and value != []
    ]
    return f"{type(node).__name__}({','.join(fields)})"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports(statements: list[Any], package: str) -> Iterator[str]:
    """The dotted names that statements may import, lazy imports included."""
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else None
            module = ".".join(filter(None, [parent, node.module]))
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
            for block in ("body", "orelse", "handlers", "finalbody", "cases"):
                yield from _imports(getattr(node, block, []), package)


def digest_and_imports(text: bytes, file: str) -> tuple[str, list[str]]:
    """The digest of a module's syntax tree, and what it may import. `file` is relative to the import root."""
    try:
        tree = ast.parse(text, file)
    except SyntaxError as error:
        raise UserError(f"{file}: line {error.lineno}: {error.msg}.") from None
    modules = _imports(tree.body, file.rpartition("/")[0].replace("/", "."))
    return hashlib.sha256(_canonical(tree).encode()).hexdigest(), sorted(set(modules))
