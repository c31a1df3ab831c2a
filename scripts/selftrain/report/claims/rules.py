"""From measured effects to a verdict. The rules are the same for every claim, whatever its outcome."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from selftrain.report.analysis.resampling import interval
from selftrain.report.claims.ledger import Claim, Verdict

FEWEST_TRIALS = 10


@dataclass(frozen=True)
class Effect:
    """An estimate with its 95% interval, or the `obstacle` to measuring one."""

    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan
    trials: int = 0
    obstacle: str = ""

    def __str__(self) -> str:
        return self.obstacle or f"{self.estimate:.3g} [{self.low:.3g}, {self.high:.3g}]"


def effect_of(samples: np.ndarray, trials: int, obstacle: str = "too many trials diverged") -> Effect:
    """The effect that bootstrap samples give; `obstacle` is the reason if it is undefined."""
    estimate, low, high = map(float, interval(samples, trials))
    return Effect(estimate, low, high, trials, obstacle if math.isnan(estimate) else "")


@dataclass(frozen=True)
class Region:
    """A claim is true if its effect lies strictly between `low` and `high`."""

    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        if math.isinf(self.low) or math.isinf(self.high):
            return f"above {self.low:g}" if math.isinf(self.high) else f"below {self.high:g}"
        return f"between {self.low:g} and {self.high:g}"


class Evidence(StrEnum):
    FOR = "supports it"
    AGAINST = "contradicts it"
    UNDECIDED = "undecided"
    NONE = "not measured"


def weigh(effect: Effect, region: Region) -> Evidence:
    """For the claim if the whole interval is in its region, and against it if none of the interval is."""
    if effect.obstacle:
        return Evidence.NONE
    if effect.trials < FEWEST_TRIALS:
        return Evidence.UNDECIDED
    if region.low < effect.low and effect.high < region.high:
        return Evidence.FOR
    return Evidence.AGAINST if effect.high <= region.low or effect.low >= region.high else Evidence.UNDECIDED


@dataclass(frozen=True)
class Hypothesis:
    """A claim, as a statement about one number."""

    id: str
    source: str
    claim: str
    measure: str
    region: Region
    universal: bool = False  # a claim about every setting, which one counterexample refutes

    def judged(self, effects: Mapping[str, Effect], note: str = "") -> Claim:
        """The verdict on effects by setting: first the claim's own, then its controls."""
        (setting, main), *controls = effects.items()
        evidence = {name: weigh(effect, self.region) for name, effect in effects.items()}
        verdict, condition = _verdict(setting, main, evidence, universal=self.universal)
        return Claim(
            self.id,
            self.source,
            self.claim,
            verdict,
            condition,
            f"{self.measure}, at {setting}",
            main.estimate,
            main.low,
            main.high,
            main.trials,
            f"true if {self.region}",
            "; ".join(f"{name}: {effect} ({evidence[name]})" for name, effect in controls) or "none",
            note,
        )


def _verdict(
    setting: str, main: Effect, evidence: Mapping[str, Evidence], *, universal: bool
) -> tuple[Verdict, str]:
    def where(kind: Evidence) -> str:
        return "; ".join(name for name, found in evidence.items() if found == kind)

    if evidence[setting] == Evidence.NONE:
        return Verdict.INCONCLUSIVE, f"Not measured: {main.obstacle}."
    if main.trials < FEWEST_TRIALS:
        return Verdict.INCONCLUSIVE, f"Too few trials: {main.trials}, where {FEWEST_TRIALS} are needed."
    if universal and where(Evidence.AGAINST):
        return Verdict.FAILS, f"Fails at {where(Evidence.AGAINST)}."
    if where(Evidence.FOR) and where(Evidence.AGAINST):
        return Verdict.CONDITIONAL, f"Holds at {where(Evidence.FOR)}. Fails at {where(Evidence.AGAINST)}."
    if evidence[setting] == Evidence.AGAINST:
        return Verdict.FAILS, ""
    if where(Evidence.UNDECIDED):
        return Verdict.INCONCLUSIVE, f"The interval allows both answers at {where(Evidence.UNDECIDED)}."
    if len(evidence) > 1 and where(Evidence.FOR) == setting:
        return Verdict.INCONCLUSIVE, "Supported in its own setting, but no control could be measured."
    return Verdict.HOLDS, ""
