"""How the claims ledger reads on the page."""

import math
from collections import Counter
from collections.abc import Sequence

from selftrain.core.text import counted, listed, rounded
from selftrain.stats.claims import Claim, Verdict

# A sign and a word beside each colour, for print and for colour-blind readers.
BADGES = {
    Verdict.HOLDS: ("✓", "Holds"),
    Verdict.CONDITIONAL: ("◐", "Holds under a condition"),
    Verdict.FAILS: ("✗", "Does not hold"),
    Verdict.INCONCLUSIVE: ("?", "Inconclusive"),
}
_VERBS = {
    Verdict.HOLDS: ("holds", "hold"),
    Verdict.CONDITIONAL: ("holds under a condition", "hold under a condition"),
    Verdict.FAILS: ("does not hold", "do not hold"),
    Verdict.INCONCLUSIVE: ("is inconclusive", "are inconclusive"),
}


def overall(claims: Sequence[Claim]) -> str:
    """One sentence on all of a study's claims."""
    counts = Counter(claim.verdict for claim in claims)
    clauses = [
        f"{counts[verdict]} {one if counts[verdict] == 1 else several}"
        for verdict, (one, several) in _VERBS.items()
        if counts[verdict]
    ]
    return f"Of the {counted(len(claims), 'claim')} that were tested, {listed(clauses)}."


def effect(claim: Claim) -> tuple[str, str]:
    """The effect and its interval, with enough digits to tell the interval's ends apart."""
    if math.isnan(claim.effect):
        return "not measured", ""
    low, high = claim.ci_low, claim.ci_high
    digits = next((count for count in range(3, 7) if rounded(low, count) != rounded(high, count)), 3)
    if math.isnan(low) or math.isnan(high):
        return rounded(claim.effect), "(no interval)"
    return rounded(claim.effect, digits), f"(95% interval {rounded(low, digits)} to {rounded(high, digits)})"
