"""Counts that a config gives as arithmetic on other settings, such as `2*d*K`."""

import ast
import math
import operator
from functools import lru_cache
from typing import Any

from pydantic import PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator

from selftrain.core.fields import is_number

LONGEST = 200
# In floats, where a tower of powers overflows at once.
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
}
_FUNCTIONS = {"sqrt": math.sqrt, "log": math.log, "min": min, "max": max}
AS_GIVEN = PlainSerializer(lambda value: value, return_type=Any)


def or_rule(*names: str, example: str = "2*d") -> WrapValidator:
    """Lets a whole number be a rule on `names`, which stays text. Annotate the field with `AS_GIVEN` too."""

    def validate(value: Any, as_number: ValidatorFunctionWrapHandler) -> Any:
        if not isinstance(value, str) or is_number(value):
            return as_number(value)
        if not _is_arithmetic(value, names):
            raise ValueError(
                f"should be a number, or a rule such as {example}. A rule may use {', '.join(names)}, "
                f"+ - * / // ** and {', '.join(_FUNCTIONS)}"
            )
        return value

    return WrapValidator(validate)


def _is_arithmetic(rule: str, names: tuple[str, ...]) -> bool:
    def allowed(node: ast.AST) -> bool:
        match node:
            case ast.Constant(value):
                return type(value) in (int, float)
            case ast.Name(name):
                return name in names
            case ast.UnaryOp(op, operand):
                return type(op) in _OPERATORS and allowed(operand)
            case ast.BinOp(left, op, right):
                return type(op) in _OPERATORS and allowed(left) and allowed(right)
            case ast.Call(ast.Name(name), arguments, []):
                return name in _FUNCTIONS and all(map(allowed, arguments))
        return False

    try:
        return len(rule) <= LONGEST and allowed(ast.parse(rule.strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        return False


@lru_cache(maxsize=4096)
def value_of(rule: int | str, **names: int) -> int | None:
    """The nearest whole number, with a half rounded up; None if the rule has no finite value."""
    if isinstance(rule, int):
        return rule
    from simpleeval import simple_eval

    try:
        return math.floor(simple_eval(rule, _OPERATORS, _FUNCTIONS, names) + 0.5)
    except (ArithmeticError, TypeError, ValueError):
        return None
