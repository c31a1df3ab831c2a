"""An answer about the pseudo-label bounds, and its print: what is proved apart from what is claimed."""

import re
import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from selftrain.cli.bounds.output import flag, print_json
from selftrain.core.errors import UserError
from selftrain.semi_supervised.theory.domains import Infeasible
from selftrain.semi_supervised.theory.random_labels import is_vacuous

ASSUMPTION_1 = (
    "Rows are independent draws, and the model fits wrong labels no worse on its training rows than on "
    "fresh ones (Assumption 1)."
)
TRUE_LABELS = (
    "E* is Theorem 2 for a pool with true labels, so for pseudo-labels it is only a yardstick. "
    f"{ASSUMPTION_1} Training at this noise ratio meets this ε (Assumption 2)."
)
ONLY_CLAIMED = (
    "These rest on the one-step bound, which takes a teacher's mistakes for random noise. They are not, "
    "and the true risk can exceed it."
)
HEADINGS = {
    "proved": "Proved, each with confidence {percent:.12g}%, under the assumptions below",
    "claimed": "Only claimed by the paper",
}


@dataclass(frozen=True)
class Quantity:
    meaning: str
    value: float | None
    status: Literal["ok", "vacuous", "infeasible"] = "ok"
    reason: str | None = None


@dataclass(frozen=True)
class Calculation:
    proved: dict[str, Quantity]
    assumptions: str
    claimed: dict[str, Quantity] = field(default_factory=dict)


def attempt(meaning: str, formula: Callable[..., float], *arguments: float) -> Quantity:
    """A formula's value, or why it has none. An input outside its domain still raises."""
    try:
        return Quantity(meaning, formula(*arguments))
    except Infeasible as error:
        return Quantity(meaning, None, "infeasible", str(error))


def against_guessing(finding: Quantity, k: int, bound: float | None = None) -> Quantity:
    """Mark a finding whose bound on the risk, by default its own value, says nothing."""
    if finding.value is None:
        return finding
    if bound is None:
        bound = finding.value
    if not is_vacuous(bound, k):
        return finding
    reason = f"An error of {bound:.6g} is no better than guessing, 1 − 1/k = {1 - 1 / k:.6g}."
    return replace(finding, status="vacuous", reason=reason)


def show(question: Callable[..., Calculation], inputs: dict[str, Any], *, as_json: bool) -> None:
    try:
        answer = question(**inputs)
    except UserError as error:
        # The formulas name their arguments, but the user typed options.
        names = rf"\b({'|'.join(inputs)}) = "
        raise UserError(re.sub(names, lambda match: f"{flag(match[1])} ", str(error))) from None
    confidence = 1 - inputs["failure_probability"]
    groups = {"proved": (answer.proved, answer.assumptions), "claimed": (answer.claimed, ONLY_CLAIMED)}
    groups = {name: group for name, group in groups.items() if group[0]}
    if as_json:
        print_json(
            {"inputs": inputs, "confidence": confidence}
            | {
                name: {key: asdict(item) for key, item in quantities.items()}
                for name, (quantities, _) in groups.items()
            }
            | {"notes": {name: note for name, (_, note) in groups.items()}}
        )
        return
    print(", ".join(f"{name} = {value:.12g}" for name, value in inputs.items()))
    for name, (quantities, note) in groups.items():
        print(f"\n{HEADINGS[name].format(percent=100 * confidence)}")
        for finding in quantities.values():
            print(_wrapped(finding.meaning, f"  {_shown(finding.value):>13}  "))
            if finding.reason:
                status = "" if finding.status == "ok" else f"{finding.status.capitalize()}. "
                print(_wrapped(status + finding.reason, " " * 17))
        print(_wrapped(note, "  "))


def _wrapped(text: str, start: str) -> str:
    return textwrap.fill(text, 100, initial_indent=start, subsequent_indent=" " * len(start))


def _shown(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:,}" if isinstance(value, int) and value < 1e15 else f"{value:,.6g}"
