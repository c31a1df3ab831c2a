"""How the training data was read, so that any later data is read alike."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from selftrain.io.columns.frames import Table

Kind = Literal["table", "vectors", "images"]


@dataclass(frozen=True)
class Schema:
    kind: Kind
    shape: tuple[int, ...] = ()  # of one vector or image
    bits: int | None = None  # that grey images of more than eight use
    table: Table | None = None
