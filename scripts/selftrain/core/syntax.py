"""What Python code does, apart from how it is written down, and what else it imports."""

import ast
import hashlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from selftrain.core.errors import UserError
from selftrain.core.user_code.paths import portable

_IGNORED_FIELDS = {"kind", "type_comment", "type_ignores", "ctx"}


class Module(NamedTuple):
    file: str  # relative to its import root
    digest: str  # of its syntax tree, without docstrings and the wording of errors
    imports: list[str]  # the dotted names that it may import, lazy imports included


class Words(NamedTuple):
    """What a module says when it is imported. An f-string gives its pieces, with {} for a value after one."""

    strings: frozenset[str] = frozenset()  # without docstrings and the wording of errors
    names: frozenset[str] = frozenset()  # of the variables and attributes that it uses or imports

    def joined(self, other: "Words") -> "Words":
        return Words(self.strings | other.strings, self.names | other.names)


def load(reference: str) -> Any:
    """The object that "module:name" refers to."""
    module, name = reference.split(":")
    return getattr(import_module(module), name)


def files_of(module: str) -> tuple[str, str]:
    """The files that could hold a module, in Python's order."""
    stem = module.replace(".", "/")
    return f"{stem}/__init__.py", f"{stem}.py"


def closure(module: str, parse: Callable[[str], Module | None]) -> dict[str, str]:
    """The digests, by file, of a module and all that it imports. `parse` gives None where to stop."""
    digests: dict[str, str] = {}
    waiting = {module}
    seen = set()
    while waiting:
        name = waiting.pop()
        seen.add(name)
        if parsed := parse(name):
            digests[parsed.file] = parsed.digest
            waiting |= set(parsed.imports) - seen
    return digests


@lru_cache(maxsize=1024)
def parsed(text: bytes, file: str, without: tuple[str, ...] = ()) -> Module:
    """`without` names methods, as "Class.method", that are left out unless the class itself calls them."""
    tree = _tree(text, file, without)
    imports = _imports(tree.body, file.rpartition("/")[0].replace("/", "."))
    return Module(file, hashlib.sha256(_canonical(tree).encode()).hexdigest(), sorted(set(imports)))


@lru_cache(maxsize=1024)
def words(text: bytes, file: str, without: tuple[str, ...] = ()) -> Words:
    """`without` is as for `parsed`."""
    strings: set[str] = set()
    names: set[str] = set()
    waiting: list[ast.AST] = [_tree(text, file, without)]
    while waiting:
        node = waiting.pop()
        if _is_docstring(node) or isinstance(node, ast.Raise):
            continue
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.If(test=ast.Compare(left=ast.Name("__name__"), ops=[ast.Eq()])):
                children = list(node.orelse)
            case ast.JoinedStr(pieces):
                strings.update(_pieces(pieces))
                children = [piece for piece in pieces if not isinstance(piece, ast.Constant)]
            case ast.BinOp(left, ast.Add(), right):
                strings.update(_pieces([left, right]))
                children = [piece for piece in (left, right) if not isinstance(piece, ast.Constant)]
            case ast.Constant(str(value)):
                strings.add(value)
            case ast.Name(name) | ast.Attribute(attr=name) | ast.alias(name):
                names.add(name)
        waiting += children
    return Words(frozenset(strings), frozenset(names))


def _pieces(nodes: list[ast.expr]) -> Iterator[str]:
    """The fixed parts of a string that is put together. Only the first can begin an absolute path."""
    for position, node in enumerate(nodes):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            text = node.value.removeprefix("/") if position else node.value
            yield text if node is nodes[-1] else text + "{}"


def _tree(text: bytes, file: str, without: tuple[str, ...]) -> ast.Module:
    try:
        tree = ast.parse(text, file)
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{file} is not valid Python: {error}.") from None
    for node in tree.body if without else ():
        if isinstance(node, ast.ClassDef):
            names = {name.removeprefix(f"{node.name}.") for name in without} - _own_attributes(
                tree, node.name
            )
            node.body = [member for member in node.body if getattr(member, "name", None) not in names]
    return tree


def _own_attributes(tree: ast.AST, name: str) -> set[str]:
    return {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("self", "cls", name)
    }


def _canonical(node: Any) -> str:
    """A syntax tree as text. Unlike `ast.dump`, the same in every Python version."""
    if isinstance(node, list):
        return f"[{','.join(_canonical(item) for item in node if not _is_docstring(item))}]"
    if not isinstance(node, ast.AST):
        return ascii(portable(node) if isinstance(node, str) else node)
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        node.exc.args = [argument for argument in node.exc.args if not _is_message(argument)]
    fields = [
        f"{name}={_canonical(value)}"
        for name in node._fields
        if name not in _IGNORED_FIELDS and (value := getattr(node, name, None)) is not None and value != []
    ]
    return f"{type(node).__name__}({','.join(fields)})"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_message(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_message(node.left) or _is_message(node.right)
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _imports(statements: list[Any], package: str) -> Iterator[str]:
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
