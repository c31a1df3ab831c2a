"""The bounds of "Why pseudo label based algorithm is effective?", with its misprints corrected.

There are k classes, n rows with their own labels and m with uniformly random ones. `noise_ratio` is the
paper's δ̃ = m/n, `failure_probability` its δ, and `pool` its N. A bound above 1 is returned as it is.
"""

import math

from selftrain.errors import UserError

_LARGEST = 1e300
_DOMAINS = {
    "a whole number of at least 2": lambda value: 2 <= value < _LARGEST and value == int(value),
    "between 0 and 1": lambda value: 0 <= value <= 1,
    "above 0 and below 1": lambda value: 0 < value < 1,
    "above 0 and at most 1": lambda value: 0 < value <= 1,
    "positive and finite": lambda value: 0 < value < math.inf,
}
_CLASSES, _SHARE, _OPEN, _RATIO, _POSITIVE = _DOMAINS


def _require(domain: str, **values: float) -> None:
    for name, value in values.items():
        if not _DOMAINS[domain](value):
            raise UserError(f"{name} = {value} should be {domain}.")


def _log_term(k: int, failure_probability: float) -> float:
    """L = ln(4/δ)."""
    _require(_CLASSES, k=k)
    _require(_OPEN, failure_probability=failure_probability)
    return math.log(4) - math.log(failure_probability)


def _fit_term(clean_error: float, random_error: float, k: int) -> float:
    """E_S + (k−1) − kE_R: the training error, plus how much of the noise the model has learnt."""
    _require(_SHARE, clean_error=clean_error, random_error=random_error)
    return clean_error + (k - 1) - k * random_error


def theorem1(
    clean_error: float, random_error: float, k: int, m: float, n: float, failure_probability: float = 0.05
) -> float:
    """risk ≤ E_S + (k−1) − kE_R + (2k + √k + m/(n√k))·√(L/(2m)) (eqs 2–3)."""
    L = _log_term(k, failure_probability)
    _require(_POSITIVE, m=m, n=n)
    factor = 2 * k + math.sqrt(k) + m / (n * math.sqrt(k))
    return _fit_term(clean_error, random_error, k) + factor * math.sqrt(L / (2 * m))


def theorem2(
    clean_error: float, random_error: float, k: int, m: float, failure_probability: float = 0.05
) -> float:
    """risk ≤ E_S + (k−1) − kE_R + 4k√(L/m), valid for m < n (eq. 8)."""
    L = _log_term(k, failure_probability)
    _require(_POSITIVE, m=m)
    return _fit_term(clean_error, random_error, k) + 4 * k * math.sqrt(L / m)


def assumption_error(clean_error: float, random_error: float, k: int) -> float:
    """The least ε with which a model meets Assumption 2: max(E_S, 1 − 1/k − E_R)."""
    _require(_CLASSES, k=k)
    _require(_SHARE, clean_error=clean_error, random_error=random_error)
    return max(clean_error, 1 - 1 / k - random_error)


def max_teacher_risk(noise_ratio: float) -> float:
    """r/(1+r). A teacher's risk must be below it for Algorithm 2 to randomize any label (eq. 15)."""
    _require(_OPEN, noise_ratio=noise_ratio)
    return noise_ratio / (1 + noise_ratio)


def max_random_labels(noise_ratio: float, pool: float, risk: float) -> float:
    """m_max = N(r(1−γ) − γ)/((1+r)(1−γ)), unrounded, for a teacher of risk γ (eq. 14)."""
    limit = max_teacher_risk(noise_ratio)
    _require(_POSITIVE, pool=pool)
    _require(_SHARE, risk=risk)
    if risk >= limit:
        raise UserError(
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
    _require(_SHARE, epsilon=epsilon)
    return (k + 1) * epsilon + 4 * k * math.sqrt(L / max_random_labels(noise_ratio, pool, risk))


def best_error(
    k: int, epsilon: float, noise_ratio: float, pool: float, failure_probability: float = 0.05
) -> float:
    """E* = (k+1)ε + 4k√(L(1+r)/(rN)), the bound with true labels: a teacher without mistakes (eq. 12)."""
    return one_step(k, epsilon, noise_ratio, pool, 0, failure_probability)


def theorem3_ratio(
    k: int, epsilon: float, noise_ratio: float, pool: float, risk: float, failure_probability: float = 0.05
) -> float:
    """The one-step bound over E*. It compares bounds, not risks, and tends to 1 only if ε > 0 (eq. 18)."""
    _require(_RATIO, epsilon=epsilon)
    best = best_error(k, epsilon, noise_ratio, pool, failure_probability)
    return one_step(k, epsilon, noise_ratio, pool, risk, failure_probability) / best


def _fixed_points(
    k: int, epsilon: float, r: float, pool: float, failure_probability: float
) -> tuple[float, float]:
    """The two risks that the one-step bound maps to themselves. It is convex, so there are two or none."""
    from scipy.optimize import brentq, minimize_scalar

    def excess(risk: float) -> float:
        return one_step(k, epsilon, r, pool, risk, failure_probability) - risk

    top = math.nextafter(max_teacher_risk(r), 0)
    turn = minimize_scalar(excess, bounds=(0, top), method="bounded", options={"xatol": 1e-14}).x
    if excess(turn) > 0:
        raise UserError(
            f"pool = {pool:g} is too small for epsilon = {epsilon:g}: the one-step bound is above every "
            "teacher's own risk, so it has no fixed point."
        )
    upper = brentq(excess, turn, top, xtol=1e-15) if excess(top) > 0 else top
    return brentq(excess, 0, turn, xtol=1e-15), upper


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
    L, r, limit = _log_term(k, failure_probability), noise_ratio, max_teacher_risk(noise_ratio)
    _require(_OPEN, p=p, c1=c1, c2=c2)
    _require(_SHARE, epsilon=epsilon)
    if c1 >= c2:
        raise UserError(f"c1 = {c1:g} should be below c2 = {c2:g}.")

    def enough(pool: int) -> bool:
        g = best_error(k, epsilon, r, pool, failure_probability) + c2
        if g >= limit or (room := r - g / (1 - g)) <= 0:
            return False
        gap = math.sqrt((1 + r) / room) - math.sqrt((1 + r) / r)
        return math.sqrt(pool) >= 4 * k / p / c1 * math.sqrt(L) * gap

    low, high = 0, 1
    while not enough(high):
        low, high = high, 2 * high
        if high > _LARGEST:
            raise UserError(
                f"No pool is large enough: (k+1)·epsilon + c2 = {(k + 1) * epsilon + c2:.6g} "
                f"must be below r/(1+r) = {limit:.6g}."
            )
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
