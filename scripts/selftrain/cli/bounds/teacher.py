"""`selftrain bounds teacher`: how good the first model must be."""

from dataclasses import replace

from selftrain.cli.bounds.findings import TRUE_LABELS, Calculation, against_guessing, attempt
from selftrain.semi_supervised.theory import random_labels as bounds


def teacher_answer(
    k: int,
    epsilon: float,
    noise_ratio: float,
    pool: float,
    failure_probability: float,
    risk: float | None = None,
) -> Calculation:
    setting = (k, epsilon, noise_ratio, pool)
    delta = failure_probability
    best = attempt("E*, the bound if the teacher made no mistakes", bounds.best_error, *setting, delta)
    claimed = {
        "max_teacher_risk": attempt(
            "r/(1+r): Algorithm 2 needs a teacher's risk below this", bounds.max_teacher_risk, noise_ratio
        ),
        "required_teacher": attempt(
            "largest risk from which the one-step bound still improves",
            bounds.required_teacher,
            *setting,
            delta,
        ),
        "fixed_point": attempt(
            "fixed point, where the repeated one-step bound ends", bounds.fixed_point, *setting, delta
        ),
    }
    if risk is not None:
        step = attempt("one-step bound on this teacher's student", bounds.one_step, *setting, risk, delta)
        if step.value is not None and step.value >= risk:
            step = replace(step, reason=f"This is no improvement on the teacher's own {risk:g}.")
        claimed |= {
            "max_random_labels": attempt(
                "m_max, the most labels to randomize", bounds.max_random_labels, noise_ratio, pool, risk
            ),
            "one_step": against_guessing(step, k),
            "theorem3_ratio": attempt(
                "one-step bound over E*: a ratio of bounds, not risks (Theorem 3)",
                bounds.theorem3_ratio,
                *setting,
                risk,
                delta,
            ),
        }
    return Calculation({"best_error": against_guessing(best, k)}, TRUE_LABELS, claimed)
