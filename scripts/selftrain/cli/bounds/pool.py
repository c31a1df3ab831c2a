"""`selftrain bounds pool`: how much unlabeled data is needed."""

from selftrain.cli.bounds.findings import TRUE_LABELS, Calculation, against_guessing, attempt
from selftrain.semi_supervised.theory import random_labels as bounds


def pool_answer(
    k: int,
    epsilon: float,
    noise_ratio: float,
    p: float,
    c1: float,
    c2: float,
    failure_probability: float,
    target: float | None = None,
) -> Calculation:
    setting = (k, epsilon, noise_ratio)
    delta = failure_probability
    meaning = (
        f"rows for the bound's gap to E* to shrink by the factor {p:g} an iteration, "
        f"from {c2:g} down to {c1:g} (Theorem 4)"
    )
    claimed = {"required_pool": attempt(meaning, bounds.required_pool, *setting, p, c1, c2, delta)}
    if target is None:
        return Calculation({}, TRUE_LABELS, claimed)

    best = attempt(f"rows for E* to reach {target:g}", bounds.pool_for_best_error, *setting, target, delta)
    meaning = f"rows for the one-step bound's fixed point to reach {target:g}"
    claimed["pool_for_fixed_point"] = fixed = attempt(
        meaning, bounds.pool_for_fixed_point, *setting, target, delta
    )
    if fixed.value is not None:
        meaning = "largest risk of a first model that gets there, with that pool"
        claimed["required_teacher"] = attempt(meaning, bounds.required_teacher, *setting, fixed.value, delta)
    return Calculation({"pool_for_best_error": against_guessing(best, k, target)}, TRUE_LABELS, claimed)
