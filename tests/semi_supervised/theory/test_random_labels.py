import inspect
import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from selftrain import bounds

quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)
VALID = {
    "clean_error": 0.02,
    "random_error": 0.48,
    "k": 2,
    "m": 10**4,
    "n": 4 * 10**4,
    "failure_probability": 0.05,
    "epsilon": 0.01,
    "noise_ratio": 0.5,
    "pool": 10**5,
    "risk": 0.1,
    "p": 0.5,
    "c1": 0.01,
    "c2": 0.1,
    "target": 0.1,
}
SHARES = ("clean_error", "random_error", "epsilon", "risk")
COUNTS = ("m", "n", "pool")
FORMULAS = [
    bounds.theorem1,
    bounds.theorem2,
    bounds.assumption_error,
    bounds.max_teacher_risk,
    bounds.max_random_labels,
    bounds.one_step,
    bounds.best_error,
    bounds.theorem3_ratio,
    bounds.fixed_point,
    bounds.required_teacher,
    bounds.required_pool,
    bounds.pool_for_best_error,
    bounds.pool_for_fixed_point,
]


def arguments(formula):
    return list(inspect.signature(formula).parameters)


def call(formula, values=VALID, **changes):
    return formula(**{name: (values | changes)[name] for name in arguments(formula)})


def or_infinity(formula, values, **changes):
    try:
        return call(formula, values, **changes)
    except bounds.Infeasible:
        return math.inf


@st.composite
def feasible(draw):
    """Inputs for which every formula has an answer, also after any one is raised by a tenth."""
    k, r = draw(st.integers(2, 10)), draw(st.floats(0.1, 0.9))
    limit = r / (1 + r)
    ranges = {
        "clean_error": (0.01, 0.9),
        "random_error": (0.01, 0.9),
        "m": (10, 1e4),
        "n": (2e4, 1e6),
        "failure_probability": (1e-3, 0.5),
        "epsilon": (1e-4, 0.3 * limit / (k + 1)),
        "pool": (1e4 * k**2 / limit**3, 1e11),
        "risk": (0.01, 0.9 * limit),
        "p": (0.1, 0.9),
        "c1": (1e-3, 0.1 * limit),
        "c2": (0.2 * limit, 0.6 * limit),
        "target": (0.4 * limit, 0.9),
    }
    return {"k": k, "noise_ratio": r} | {name: draw(st.floats(*ends)) for name, ends in ranges.items()}


@pytest.mark.parametrize(
    ("formula", "printed"),
    [
        (bounds.theorem1, "0.142758"),
        (bounds.theorem2, "0.227466"),
        (bounds.best_error, "0.121725"),
        (bounds.max_random_labels, "25925.9"),
        (bounds.one_step, "0.134006"),
        (bounds.fixed_point, "0.142186"),
        (bounds.required_pool, "2009985"),
    ],
)
def test_reference_values_to_their_printed_digits(formula, printed):
    assert f"{call(formula):.{len(printed.partition('.')[2])}f}" == printed


def test_no_pool_is_large_enough_for_ten_classes_at_a_quarter_noise():
    with pytest.raises(ValueError, match=r"No pool is large enough.* 0\.21 must be below .* 0\.2\."):
        call(bounds.required_pool, k=10, noise_ratio=0.25)


def test_the_one_step_bound_lies_below_the_risks_measured_on_two_gaussians():
    risks = [0.25, 0.226, 0.196, 0.158]
    claims = [bounds.one_step(2, 0.023, 0.5, 200_000, risk) for risk in risks]
    # ε is known to ±0.0005, and enters three times.
    assert claims == pytest.approx([0.181, 0.169, 0.159, 0.151], abs=2e-3)
    assert claims[0] < risks[1] and claims[1] < risks[2]


@pytest.mark.parametrize(
    ("formula", "rising", "falling"),
    [
        (bounds.theorem1, "clean_error k", "random_error m n failure_probability"),
        (bounds.theorem2, "clean_error k", "random_error m failure_probability"),
        (bounds.max_random_labels, "noise_ratio pool", "risk"),
        (bounds.best_error, "k epsilon", "noise_ratio pool failure_probability"),
        (bounds.one_step, "k epsilon risk", "noise_ratio pool failure_probability"),
        (bounds.theorem3_ratio, "risk", "epsilon pool"),
        (bounds.fixed_point, "k epsilon", "noise_ratio pool failure_probability"),
        (bounds.required_teacher, "noise_ratio pool", "epsilon"),
        (bounds.required_pool, "k epsilon c2", "noise_ratio p c1 failure_probability"),
        (bounds.pool_for_best_error, "k epsilon", "noise_ratio target failure_probability"),
        (bounds.pool_for_fixed_point, "k epsilon", "noise_ratio target failure_probability"),
    ],
)
@settings(quick, max_examples=15)
@given(values=feasible())
def test_each_input_moves_a_formula_one_way(formula, rising, falling, values):
    before = call(formula, values)
    for names, sign in ((rising, 1), (falling, -1)):
        for name in names.split():
            raised = values["k"] + 1 if name == "k" else 1.1 * values[name]
            change = sign * (or_infinity(formula, values, **{name: raised}) - before)
            assert change >= 0 if isinstance(before, int) else change > 0, name


@quick
@given(feasible())
def test_endless_data_leaves_only_the_fit(values):
    k, r = values["k"], values["noise_ratio"]
    endless = values | {"pool": 1e40, "m": 1e40, "n": 2e40}
    for formula in (bounds.best_error, bounds.one_step, bounds.fixed_point):
        assert call(formula, endless) == pytest.approx((k + 1) * values["epsilon"])
    for formula in (bounds.theorem1, bounds.theorem2):
        assert call(formula, endless, random_error=1 - 1 / k) == pytest.approx(values["clean_error"])
    assert call(bounds.theorem3_ratio, endless) == pytest.approx(1)
    assert call(bounds.required_teacher, endless) == pytest.approx(r / (1 + r))


@quick
@given(feasible())
def test_theorem_2_loosens_theorem_1_and_gives_the_best_error(values):
    assert call(bounds.theorem1, values) < call(bounds.theorem2, values)
    k, epsilon, r = values["k"], values["epsilon"], values["noise_ratio"]
    worst = {"clean_error": epsilon, "random_error": 1 - 1 / k - epsilon, "m": values["pool"] * r / (1 + r)}
    assert call(bounds.assumption_error, values | worst) == pytest.approx(epsilon)
    assert call(bounds.theorem2, values | worst) == pytest.approx(call(bounds.best_error, values))


@quick
@given(feasible())
def test_random_labels_and_mistakes_together_fill_the_noise_ratio(values):
    m = call(bounds.max_random_labels, values)
    kept, risk = values["pool"] - m, values["risk"]
    assert (m + risk * kept) / ((1 - risk) * kept) == pytest.approx(values["noise_ratio"])


@quick
@given(feasible())
def test_the_required_pool_is_the_least_that_meets_theorem_4(values):
    k, r, L = values["k"], values["noise_ratio"], math.log(4 / values["failure_probability"])

    def right_side(N):
        g = (k + 1) * values["epsilon"] + 4 * k * math.sqrt(L * (1 + r) / (r * N)) + values["c2"]
        if g >= r / (1 + r):
            return math.inf
        gap = math.sqrt((1 + r) / (r - g / (1 - g))) - math.sqrt((1 + r) / r)
        return (4 * k / (values["p"] * values["c1"])) ** 2 * L * gap**2

    least = call(bounds.required_pool, values)
    assert right_side(least) <= least
    assert right_side(least - 1) > least - 1


@quick
@given(feasible(), st.floats(0, 1))
def test_the_required_pool_shrinks_the_gap_by_p(values, position):
    values = values | {"pool": call(bounds.required_pool, values)}
    best, gap = call(bounds.best_error, values), values["c1"] + position * (values["c2"] - values["c1"])
    assert call(bounds.one_step, values, risk=best + gap) - best <= values["p"] * gap


@quick
@given(feasible())
def test_the_pools_for_a_target_are_the_least_that_reach_it(values):
    best, fixed = call(bounds.pool_for_best_error, values), call(bounds.pool_for_fixed_point, values)
    assert best < fixed
    for formula, least in ((bounds.best_error, best), (bounds.fixed_point, fixed)):
        assert (
            call(formula, values, pool=least)
            <= values["target"]
            < or_infinity(formula, values, pool=least - 1)
        )


def iterate(values, risk):
    for _ in range(10_000):
        previous, risk = risk, or_infinity(bounds.one_step, values, risk=risk)
        if risk > 1 or abs(risk - previous) < 1e-14:
            break
    return risk


@quick
@given(feasible(), st.floats(0, 0.999))
@example(VALID, 0.999)
def test_iteration_ends_at_the_fixed_point_only_from_a_good_enough_teacher(values, share):
    largest = call(bounds.required_teacher, values)
    assert iterate(values, share * largest) == pytest.approx(call(bounds.fixed_point, values), rel=1e-8)
    assert iterate(values, largest * (1 + 1e-6)) > 1


@quick
@given(feasible())
def test_the_fixed_point_vanishes_where_iteration_stops_converging(values):
    least = call(bounds.pool_for_fixed_point, values, target=0.99)
    assert iterate(values | {"pool": 0.999 * least}, 0) > 1
    assert iterate(values | {"pool": 1.001 * least}, 0) < 0.5


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_value_outside_its_domain_is_named_and_never_called_infeasible(formula):
    for name in arguments(formula):
        edges = [1, 2.5] if name == "k" else [0] if name in COUNTS else [1.01] if name in SHARES else [0, 1]
        for value in (math.nan, math.inf, -math.inf, -0.1, 10**400, *edges):
            for values in (VALID, VALID | {"epsilon": 0.9, "risk": 0.9}):
                with pytest.raises(ValueError, match=f"^{name} = ") as caught:
                    call(formula, values, **{name: value})
                assert not isinstance(caught.value, bounds.Infeasible)


def whole_domain(name):
    if name == "k":
        return st.integers(2, 10) | st.just(10**99)
    if name in COUNTS:
        return st.floats(1, 1e100)
    return st.floats(0, 1, exclude_min=name not in SHARES, exclude_max=name not in SHARES)


@settings(quick, max_examples=150)
@given(st.fixed_dictionaries({name: st.just(VALID[name]) | whole_domain(name) for name in VALID}))
@example(VALID | {"noise_ratio": 5e-324, "epsilon": 0, "risk": 0, "pool": 1})
def test_any_valid_input_gives_a_finite_number_or_a_reason(values):
    for formula in FORMULAS:
        if formula is bounds.required_pool and values["c1"] >= values["c2"]:
            continue
        try:
            assert math.isfinite(call(formula, values))
        except bounds.Infeasible as error:
            assert "nan" not in str(error)


@pytest.mark.parametrize(
    ("formula", "changes", "words"),
    [
        (bounds.one_step, {"risk": 1 / 3}, "is not below r/"),
        (bounds.theorem3_ratio, {"epsilon": 0}, "needs epsilon above 0"),
        (bounds.fixed_point, {"pool": 1000}, "too small"),
        (bounds.fixed_point, {"epsilon": 0.2}, "No pool gives"),
        (bounds.pool_for_fixed_point, {"epsilon": 0.2, "target": 0.9}, "No pool gives"),
        (bounds.pool_for_best_error, {"target": 0.03}, "must be above"),
        (bounds.required_pool, {"p": 1e-300}, "it would take over"),
    ],
)
def test_an_infeasible_question_says_why(formula, changes, words):
    with pytest.raises(bounds.Infeasible, match=words):
        call(formula, **changes)


@pytest.mark.parametrize(("k", "guessing"), [(2, 0.5), (3, 2 / 3), (10, 0.9)])
def test_a_bound_is_vacuous_from_the_error_of_guessing(k, guessing):
    assert bounds.is_vacuous(guessing, k)
    assert not bounds.is_vacuous(guessing - 1e-9, k)
