"""From measured effects to a verdict. The rules are the same for every claim, whatever its outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from selftrain.stats.estimates import Estimate, Region

FEWEST_TRIALS = 10  # for an interval from resampling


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


class Evidence(StrEnum):
    FOR = "supports it"
    AGAINST = "contradicts it"
    UNDECIDED = "undecided"
    NONE = "not measured"


def weigh(effect: Estimate, region: Region, fewest_trials: int = FEWEST_TRIALS) -> Evidence:
    """For the claim if the whole interval is in its region, and against it if none of the interval is."""
    if effect.obstacle:
        return Evidence.NONE
    if effect.trials < fewest_trials:
        return Evidence.UNDECIDED
    if effect.lies_in(region):
        return Evidence.FOR
    return Evidence.AGAINST if effect.lies_outside(region) else Evidence.UNDECIDED


@dataclass(frozen=True)
class Hypothesis:
    """A claim, as a statement about one number."""

    id: str
    source: str
    claim: str
    measure: str
    region: Region
    universal: bool = False  # a claim about every setting, which one counterexample refutes
    fewest_trials: int = FEWEST_TRIALS  # a t interval allows for few trials by itself

    def judged(self, effects: Mapping[str, Estimate], note: str = "") -> Claim:
        """The verdict on effects by setting: first the claim's own, then its controls."""
        (setting, main), *controls = effects.items()
        evidence = {name: weigh(effect, self.region, self.fewest_trials) for name, effect in effects.items()}
        verdict, condition = _verdict(self, setting, main, evidence)
        control_effects = [f"{name}: {effect} ({evidence[name]})" for name, effect in controls]
        return Claim(
            id=self.id,
            source=self.source,
            claim=self.claim,
            verdict=verdict,
            condition=condition,
            measure=f"{self.measure}, at {setting}",
            effect=main.value,
            ci_low=main.low,
            ci_high=main.high,
            trials=main.trials,
            rule=f"true if {self.region}",
            control="; ".join(control_effects) or "none",
            note=note,
        )


def _verdict(
    hypothesis: Hypothesis, setting: str, main: Estimate, evidence: Mapping[str, Evidence]
) -> tuple[Verdict, str]:
    def where(kind: Evidence) -> str:
        return "; ".join(name for name, each in evidence.items() if each == kind)

    if evidence[setting] == Evidence.NONE:
        return Verdict.INCONCLUSIVE, f"Not measured: {main.obstacle}."
    if main.trials < hypothesis.fewest_trials:
        return (
            Verdict.INCONCLUSIVE,
            f"Too few trials: {main.trials}, where {hypothesis.fewest_trials} are needed.",
        )
    if hypothesis.universal and where(Evidence.AGAINST):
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
