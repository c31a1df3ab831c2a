"""Types for config values, under which every spelling of a number is the same value."""

import math
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _number(value: Any) -> Decimal:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        raise ValueError("should be a number") from None
    if not number.is_finite() or not math.isfinite(number):
        raise ValueError("should be a finite number")
    return number


def _whole(value: Any) -> int:
    number = _number(value)
    if number != number.to_integral_value():
        raise ValueError("should be a whole number")
    return int(number)


def _real(value: Any) -> float:
    return float(_number(value)) + 0.0  # −0.0 becomes 0.0


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def as_list(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str | int | float) else value


Text = Annotated[str, Field(min_length=1)]
Names = Annotated[
    tuple[str, ...], BeforeValidator(as_list), AfterValidator(lambda names: tuple(sorted(names)))
]
Whole = Annotated[int, BeforeValidator(_whole)]
Real = Annotated[float, BeforeValidator(_real)]
Count = Annotated[Whole, Field(ge=0, lt=2**31)]
PositiveCount = Annotated[Whole, Field(ge=1, lt=2**31)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Share = Annotated[Real, Field(gt=0, le=1)]


class Settings(BaseModel):
    """Frozen, and closed to unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, protected_namespaces=(), defer_build=True
    )
