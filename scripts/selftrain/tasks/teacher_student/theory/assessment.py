"""Which of Zhang et al.'s hypotheses a setting meets, with the quantities and bounds behind the answer."""

from collections.abc import Mapping
from dataclasses import dataclass

from selftrain.tasks.teacher_student.theory import conditions, guarantees
from selftrain.tasks.teacher_student.theory.conditions import Condition
from selftrain.tasks.teacher_student.theory.curvature import hessian_bounds, proof_momentum, proof_step, rho
from selftrain.tasks.teacher_student.theory.regime import Regime

THEOREMS = ("Theorem 1", "Theorem 2", "Theorem 3")


@dataclass(frozen=True)
class Finding:
    """One theorem at one setting. `applies` is None if that rests on an unknown start."""

    applies: bool | None
    verdict: str
    hypotheses: list[Condition]
    choice: dict[str, float]  # the theorem's free parameters
    bounds: dict[str, float]


@dataclass(frozen=True)
class Assessment:
    assumptions: dict[str, bool]  # common to the three theorems
    theorems: dict[str, Finding]
    quantities: dict[str, float | None]  # None where undefined


def assess(r: Regime, model: Mapping[str, bool] | None = None) -> Assessment:
    """Check Theorems 1–3. `model` adds assumptions that a Regime cannot express, and whether each holds."""
    narrow = r.d >= r.K
    undefined = [] if narrow else [f"K = {r.K} exceeds d = {r.d}, so σ_K = 0 and κ and γ are undefined."]
    try:
        mu = r.mu
    except ValueError as error:
        mu = None
        undefined.append(str(error))
    assumptions = {**(model or {}), "K ≤ d": narrow, "ρ > 0": mu is not None}
    quantities = {
        "lam": r.lam,
        "lam_hat": r.lam_hat,
        "rho": rho(r.delta),
        "rho_tilde": rho(r.delta_tilde),
        "mu": mu,
        "kappa": r.kappa if narrow else None,
        "gamma": r.gamma if narrow else None,
        **dict.fromkeys(("n_star", "proof_step", "proof_momentum")),
    }
    if undefined:
        silent = Finding(False, f"does not apply: {' '.join(undefined)}", [], {}, {})
        return Assessment(assumptions, dict.fromkeys(THEOREMS, silent), quantities)

    curvature = hessian_bounds(
        K=r.K, kappa=r.kappa, gamma=r.gamma, lam=r.lam, delta=r.delta, delta_tilde=r.delta_tilde
    )
    quantities |= {
        "n_star": r.n_star,
        "proof_step": proof_step(*curvature),
        "proof_momentum": proof_momentum(*curvature),
    }
    p, epsilon = conditions.general_choice(r)
    findings = (
        _finding(
            assumptions,
            conditions.few_labels_conditions(r),
            {"p": conditions.few_labels_choice(r)},
            {"rate": guarantees.few_labels_rate(r), "error": guarantees.few_labels_error(r)},
        ),
        _finding(assumptions, conditions.recovery_conditions(r), {}, {"rate": guarantees.recovery_rate(r)}),
        _finding(
            assumptions,
            conditions.general_conditions(r),
            {"p": p, "epsilon": epsilon},
            {"distance": guarantees.general_limit(r)},
        ),
    )
    return Assessment(assumptions, dict(zip(THEOREMS, findings, strict=True)), quantities)


def _finding(
    assumptions: dict[str, bool],
    hypotheses: list[Condition],
    choice: dict[str, float],
    bounds: dict[str, float],
) -> Finding:
    failed = [name for name, met in assumptions.items() if not met]
    failed += [hypothesis.name for hypothesis in hypotheses if hypothesis.met is False]
    applies: bool | None
    if failed:
        applies = False
        verdict = f"does not apply. Not met: {'; '.join(failed)}."
    elif any(hypothesis.met is None for hypothesis in hypotheses):
        applies, verdict = None, "applies if the start is close enough to W*, which only a run can tell."
    else:
        applies, verdict = True, "applies, up to the unstated constants."
    return Finding(applies, verdict, hypotheses, choice, bounds)
