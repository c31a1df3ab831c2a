"""How a data set is read, with what decides how its rows may be split."""

from dataclasses import dataclass
from pathlib import Path

from selftrain.io.inputs import Reading


@dataclass(frozen=True)
class Source(Reading):
    previous_export: Path | None = None
