"""What the calculator's commands share in print: option names and strict JSON."""

import json
import math
from typing import Any


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def print_json(answer: dict[str, Any]) -> None:
    print(json.dumps(_finite(answer), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """Strict JSON has no infinity, so it becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
