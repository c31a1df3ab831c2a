"""What the ledger holds."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    HOLDS = "holds"
    CONDITIONAL = "holds only under a stated condition"
    FAILS = "does not hold"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Claim:
    """One row of claims.csv. All text is plain."""

    id: str
    source: str  # where the claim is made, such as "Fig. 5"
    claim: str
    verdict: Verdict
    condition: str  # where it holds and fails, or why it is inconclusive; may be empty
    measure: str  # what `effect` is
    effect: float  # NaN if it could not be measured, like the 95% interval
    ci_low: float
    ci_high: float
    trials: int
    rule: str  # the values of `effect` under which the claim is true
    control: str  # each control's effect, separated by "; "
    note: str = ""


@dataclass(frozen=True)
class StudyReport:
    """A shipped study's claims. Its figures are in `figures`, relative to the results folder."""

    name: str
    title: str
    claims: list[Claim]
    figures: str
    experiments: list[str]
