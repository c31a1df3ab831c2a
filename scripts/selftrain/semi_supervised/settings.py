"""The types of the settings that a config and `SelfTrainer` have in common."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from selftrain.core.fields import NonNegative, PositiveCount, Share, is_number
from selftrain.io.formats import KINDS


def _shares(value: Any) -> Any:
    if isinstance(value, dict) and value:
        if not all(is_number(str(share)) and 0 <= float(share) < math.inf for share in value.values()):
            raise ValueError("should give each class a number from 0 up")
        return {str(name): float(share) for name, share in sorted(value.items(), key=str)}
    if value not in ("estimated", "labeled", "free"):
        raise ValueError("should be estimated, labeled, free, or a mapping such as {fraud: 0.07, ok: 0.93}")
    return value


def _types(value: Any) -> Any:
    if value != "auto" and not (isinstance(value, dict) and all(kind in KINDS for kind in value.values())):
        raise ValueError(f"should be auto, or a mapping of columns to {', '.join(KINDS[:-1])} or {KINDS[-1]}")
    return value or "auto"


ClassShares = Annotated[Literal["estimated", "labeled", "free"] | dict[str, float], BeforeValidator(_shares)]
ColumnTypes = Annotated[dict[str, str] | Literal["auto"], BeforeValidator(_types)]
Lam = Share | Literal["proportional"]
MaxIterations = Annotated[PositiveCount, Field(le=10_000)]
Threshold = Annotated[NonNegative, Field(le=1)]
