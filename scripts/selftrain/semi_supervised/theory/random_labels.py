"""The bounds of "Why pseudo label based algorithm is effective?", with its misprints corrected.

There are k classes, n rows with their own labels and m with uniformly random ones. `noise_ratio` is the
paper's δ̃ = m/n, `failure_probability` its δ, and `pool` its N. A bound above 1 is returned as it is.
An input outside its domain raises `UserError`, and a question with no answer its subclass `Infeasible`.
"""

import math
from collections.abc import Callable

from selftrain.core.errors import UserError
from selftrain.semi_supervised.theory.domains import (
    CLASSES,
    COUNT,
    LARGEST_COUNT,
    OPEN_SHARE,
    SHARE,
    Infeasible,
)


def _log_term(k: int, failure_probability: float) -> float:
    """L = ln(4/δ)."""
    CLASSES.require(k=k)
    OPEN_SHARE.require(failure_probability=failure_probability)
    return math.log(4) - math.log(failure_probability)


def _fit_term(clean_error: float, random_error: float, k: int) -> float:
    """E_S + (k−1) − kE_R: the training error, plus how much of the noise the model has learnt."""
    SHARE.require(clean_error=clean_error, random_error=random_error)
    return clean_error + (k - 1) - k * random_error


def theorem1(
    clean_error: float, random_error: float, k: int, m: float, n: float, failure_probability: float = 0.05
) -> float:
    """risk ≤ E_S + (k−1) − kE_R + (2k + √k + m/(n√k))·√(L/(2m)) (eqs 2–3)."""
    L = _log_term(k, failure_probability)
    COUNT.require(m=m, n=n)
    factor = 2 * k + math.sqrt(k) + m / (n * math.sqrt(k))
    return _fit_term(clean_error, random_error, k) + factor * math.sqrt(L / (2 * m))


def theorem2(
    clean_error: float, random_error: float, k: int, m: float, failure_probability: float = 0.05
) -> float:
    """risk ≤ E_S + (k−1) − kE_R + 4k√(L/m), valid for m < n (eq. 8)."""
    L = _log_term(k, failure_probability)
    COUNT.require(m=m)
    return _fit_term(clean_error, random_error, k) + 4 * k * math.sqrt(L / m)


def assumption_error(clean_error: float, random_error: float, k: int) -> float:
    """The least ε with which a model meets Assumption 2: max(E_S, 1 − 1/k − E_R)."""
    CLASSES.require(k=k)
    SHARE.require(clean_error=clean_error, random_error=random_error)
    return max(clean_error, 1 - 1 / k - random_error)


def max_teacher_risk(noise_ratio: float) -> float:
    """r/(1+r). A teacher's risk must be below it for Algorithm 2 to randomize any label (eq. 15)."""
    OPEN_SHARE.require(noise_ratio=noise_ratio)
    return noise_ratio / (1 + noise_ratio)


def max_random_labels(noise_ratio: float, pool: float, risk: float) -> float:
    """m_max = N(r(1−γ) − γ)/((1+r)(1−γ)), unrounded, for a teacher of risk γ (eq. 14)."""
    limit = max_teacher_risk(noise_ratio)
    COUNT.require(pool=pool)
    SHARE.require(risk=risk)
    if risk >= limit:
        raise Infeasible(
            f"risk = {risk:g} is not below r/(1+r) = {limit:.6g} for noise_ratio = {noise_ratio:g}: "
            "the teacher's own mistakes are all the noise that is allowed."
        )
    return pool * (limit - risk) / (1 - risk)


def one_step(
    k: int, epsilon: float, noise_ratio: float, pool: float, risk: float, failure_probability: float = 0.05
) -> float:
    """(k+1)ε + 4k√(L/m_max): what the paper claims for the student of a teacher of this risk (eq. 16).

    It is no guarantee, since it takes the teacher's mistakes for random noise.
    """
    L = _log_term(k, failure_probability)
    SHARE.require(epsilon=epsilon)
    return (k + 1) * epsilon + 4 * k * math.sqrt(L) / math.sqrt(max_random_labels(noise_ratio, pool, risk))


def best_error(
    k: int, epsilon: float, noise_ratio: float, pool: float, failure_probability: float = 0.05
) -> float:
    """E* = (k+1)ε + 4k√(L(1+r)/(rN)), the bound with true labels: a teacher without mistakes (eq. 12)."""
    return one_step(k, epsilon, noise_ratio, pool, 0, failure_probability)


def theorem3_ratio(
    k: int, epsilon: float, noise_ratio: float, pool: float, risk: float, failure_probability: float = 0.05
) -> float:
    """The one-step bound over E*. It compares bounds, not risks, and tends to 1 only if ε > 0 (eq. 18)."""
    best = best_error(k, epsilon, noise_ratio, pool, failure_probability)
    step = one_step(k, epsilon, noise_ratio, pool, risk, failure_probability)
    if epsilon == 0:
        raise Infeasible("Theorem 3 needs epsilon above 0: at 0 the ratio is the same for every pool.")
    return step / best


def _fixed_points(
    k: int, epsilon: float, r: float, pool: float, failure_probability: float
) -> tuple[float, float]:
    """The two risks that the one-step bound maps to themselves. It is convex, so there are two or none."""
    best_error(k, epsilon, r, pool, failure_probability)  # a bad input must not pass for an infeasible one
    floor, limit = _floor_below_limit(k, epsilon, r)

    def improves(risk: float) -> bool:
        return risk < limit and one_step(k, epsilon, r, pool, risk, failure_probability) <= risk

    # γ improves when N ≥ 16k²L(1−γ)/((γ − floor)²(limit − γ)). That is least at the smaller root of
    # 2γ² − (3 + limit)γ + c, which therefore lies between the two fixed points whenever they exist.
    c = 2 * limit + (1 - limit) * floor
    easiest = 2 * c / (3 + limit + math.sqrt((3 + limit) ** 2 - 8 * c))
    if not improves(easiest):
        raise Infeasible(
            f"pool = {pool:g} is too small for epsilon = {epsilon:g}: the one-step bound is above every "
            "teacher's own risk, so it has no fixed point."
        )
    return _edge(improves, easiest, 0), _edge(improves, easiest, limit)


def _floor_below_limit(k: int, epsilon: float, r: float) -> tuple[float, float]:
    """(k+1)ε and r/(1+r), between which any fixed point lies."""
    floor = (k + 1) * epsilon
    limit = max_teacher_risk(r)
    if floor >= limit:
        raise Infeasible(
            f"No pool gives the one-step bound a fixed point: (k+1)·epsilon = {floor:.6g} "
            f"must be below r/(1+r) = {limit:.6g}."
        )
    return floor, limit


def _edge(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """The last float that `holds` on the way from `inside` to `outside`."""
    while (middle := (inside + outside) / 2) not in (inside, outside):
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def _least_pool(enough: Callable[[int], bool]) -> int:
    """The least N that is `enough`, given that every larger one is too."""
    low, high = 0, 1
    while not enough(high):
        low = high
        high = 2 * high
        if high > LARGEST_COUNT:
            raise Infeasible(f"No pool is large enough: it would take over {low:.0e} rows.")
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def fixed_point(
    k: int, epsilon: float, noise_ratio: float, pool: float, failure_probability: float = 0.05
) -> float:
    """Where the one-step bound ends when it is fed its own value again and again."""
    return _fixed_points(k, epsilon, noise_ratio, pool, failure_probability)[0]


def required_teacher(
    k: int, epsilon: float, noise_ratio: float, pool: float, failure_probability: float = 0.05
) -> float:
    """The risk below which a first model must be for the one-step bound to lead to its fixed point."""
    return _fixed_points(k, epsilon, noise_ratio, pool, failure_probability)[1]


def required_pool(
    k: int,
    epsilon: float,
    noise_ratio: float,
    p: float,
    c1: float,
    c2: float,
    failure_probability: float = 0.05,
) -> int:
    """The least N ≥ (4k/(pc₁))²·L·[√((1+r)/(r − g/(1−g))) − √((1+r)/r)]², with g = E*(N) + c₂ (Theorem 4).

    With it, the bound's distance to E* shrinks by the factor p an iteration, while it lies between c₁ and c₂.
    N is on both sides, and the right one falls as N grows, so it is found by bisection.
    """
    L = _log_term(k, failure_probability)
    r = noise_ratio
    limit = max_teacher_risk(noise_ratio)
    OPEN_SHARE.require(p=p, c1=c1, c2=c2)
    SHARE.require(epsilon=epsilon)
    if c1 >= c2:
        raise UserError(f"c1 = {c1:g} should be below c2 = {c2:g}.")
    least = (k + 1) * epsilon + c2
    if least >= limit:
        raise Infeasible(
            f"No pool is large enough: (k+1)·epsilon + c2 = {least:.6g} must be below r/(1+r) = {limit:.6g}."
        )

    def enough(pool: int) -> bool:
        g = best_error(k, epsilon, r, pool, failure_probability) + c2
        if g >= limit:
            return False
        room = r - g / (1 - g)
        if room <= 0:
            return False
        gap = math.sqrt((1 + r) / room) - math.sqrt((1 + r) / r)
        return math.sqrt(pool) >= 4 * k / p / c1 * math.sqrt(L) * gap

    return _least_pool(enough)


def _require_reachable(k: int, epsilon: float, r: float, target: float, failure_probability: float) -> None:
    best_error(k, epsilon, r, 1, failure_probability)  # a bad input must not pass for an infeasible one
    OPEN_SHARE.require(target=target)
    floor = (k + 1) * epsilon
    if target <= floor:
        raise Infeasible(
            f"No pool is large enough: target = {target:g} must be above (k+1)·epsilon = {floor:.6g}."
        )


def pool_for_best_error(
    k: int, epsilon: float, noise_ratio: float, target: float, failure_probability: float = 0.05
) -> int:
    """The least N with E* ≤ target: what would be needed even if every row had its true label."""
    _require_reachable(k, epsilon, noise_ratio, target, failure_probability)
    return _least_pool(lambda pool: best_error(k, epsilon, noise_ratio, pool, failure_probability) <= target)


def pool_for_fixed_point(
    k: int, epsilon: float, noise_ratio: float, target: float, failure_probability: float = 0.05
) -> int:
    """The least N for which the one-step bound has a fixed point, and that is at most `target`."""
    _require_reachable(k, epsilon, noise_ratio, target, failure_probability)
    _floor_below_limit(k, epsilon, noise_ratio)

    def enough(pool: int) -> bool:
        try:
            return fixed_point(k, epsilon, noise_ratio, pool, failure_probability) <= target
        except Infeasible:
            return False

    return _least_pool(enough)


def is_vacuous(bound: float, k: int) -> bool:
    """Whether a bound on the risk is no better than guessing, 1 − 1/k."""
    CLASSES.require(k=k)
    return bound >= (k - 1) / k
