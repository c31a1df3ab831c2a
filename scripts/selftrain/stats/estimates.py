"""An estimate with its interval, and the one rule by which an interval decides a question."""

import math
from dataclasses import dataclass
from typing import Any, Literal

WORTHWHILE = 0.01  # the gain in a share that an interval must rule out before there is said to be none

GainVerdict = Literal["gain", "loss", "no gain", "too little evidence"]


@dataclass(frozen=True)
class Region:
    """The values for which a statement is true: those strictly between `low` and `high`."""

    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        if math.isinf(self.high):
            return f"above {self.low:g}"
        if math.isinf(self.low):
            return f"below {self.high:g}"
        return f"between {self.low:g} and {self.high:g}"


POSITIVE = Region(low=0)
NEGATIVE = Region(high=0)


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval, with NaN for what is not known.

    For many cells at once, `value`, `low` and `high` are arrays or columns, and so are the answers.
    """

    value: Any = math.nan
    low: Any = math.nan
    high: Any = math.nan
    trials: int = 0
    obstacle: str = ""  # why there is no value

    @classmethod
    def from_columns(cls, table: Any, name: str = "mean") -> "Estimate":
        """From a Dataset, DataFrame or row that has `name`, and `NAME_ci_low` or else `ci_low`."""
        prefix = f"{name}_" if f"{name}_ci_low" in table else ""
        return cls(table[name], table[f"{prefix}ci_low"], table[f"{prefix}ci_high"])

    def lies_in(self, region: Region) -> Any:
        """Whether the whole interval is in the region, so that the data support its statement."""
        return (self.low > region.low) & (self.high < region.high)

    def lies_outside(self, region: Region) -> Any:
        """Whether none of the interval is in the region, so that the data contradict its statement."""
        return (self.high <= region.low) | (self.low >= region.high)

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low, self.trials, self.obstacle)

    def __str__(self) -> str:
        return self.obstacle or f"{self.value:.3g} [{self.low:.3g}, {self.high:.3g}]"


def verdict_of(gain: Estimate) -> GainVerdict:
    """Of a gain in a share, such as an accuracy."""
    if gain.lies_in(POSITIVE):
        return "gain"
    if gain.lies_in(NEGATIVE):
        return "loss"
    return "no gain" if gain.lies_in(Region(high=WORTHWHILE)) else "too little evidence"
