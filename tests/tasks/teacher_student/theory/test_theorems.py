import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from selftrain import bounds

MU = 1 / (1 / 4 - 1 / (2 * math.pi))
N_STAR = 2**2 * 3 * 4**3 * MU**2 * 10
GOOD = bounds.Regime(d=10, K=4, N=int(0.99 * N_STAR), M=10**6, lam=0.98, kappa=2, gamma=3, init_radius=1e-4)


def met(conditions):
    return all(condition.met for condition in conditions)


def needed(conditions):
    return [condition.needed for condition in conditions]


def test_the_thresholds_match_a_calculation_by_hand():
    r = replace(GOOD, c=2, theta=3, log_q=5)
    radius, pool, n = 1 / (16 * MU**2), 2 * MU**2 * 0.02**2 * 640 * 5, 5 * N_STAR
    low, root = 0.75 - 1 / (4 * MU), math.sqrt(r.N / n)
    assert needed(bounds.few_labels_conditions(r, 0.75)) == pytest.approx(
        [radius / 0.75, low**2 * n, n, 0.5, low, root, 4 * pool]
    )
    low = 1 - 1 / (2 * MU)
    assert needed(bounds.recovery_conditions(r)) == pytest.approx([low**2 * n, n, low, root, radius, pool])
    assert needed(bounds.general_conditions(r, (0.9, 0.1))) == pytest.approx(
        [radius / 0.9, 1, 0.98**2 * n, 3 * 0.04 * n]
    )


def test_the_bounds_match_a_calculation_by_hand():
    r = replace(GOOD, N=100, M=400, lam=0.8, c=2, theta=3)
    inflation = 1 + 0.03 * MU
    assert bounds.few_labels_error(r) == pytest.approx(0.4 * inflation)
    assert bounds.few_labels_distance(r, 2) == pytest.approx((0.8 * inflation) ** 2 * 0.8 + 0.2 * inflation)
    assert bounds.recovery_error(r, 3) == pytest.approx((1.18 * 0.4 * MU) ** 3)
    assert bounds.recovery_error(r, 10**6) == math.inf
    assert bounds.general_step(r, 0.5, (0.7, 0.2)) == pytest.approx((0.4 + 0.2 * MU) / 0.8)
    limit = bounds.general_limit(r)
    assert bounds.general_step(r, limit) == pytest.approx(limit)


@pytest.mark.parametrize(
    ("change", "applies"),
    [
        ({}, [True, True, True]),
        ({"lam": 0.8}, [True, False, True]),
        ({"lam": 0.5}, [False] * 3),
        ({"N": 10**8}, [False, False, True]),
        ({"M": 0}, [False] * 3),
        ({"M": 0, "lam": 1, "N": 10**8}, [False, False, True]),
        ({"init_radius": 0.5}, [False] * 3),
        ({"init_radius": None}, [None] * 3),
        ({"delta_tilde": 2}, [False] * 3),
        ({"d": 3}, [False] * 3),
    ],
)
def test_each_change_breaks_the_theorems_that_it_should(change, applies):
    assert [
        finding.applies for finding in bounds.assess(replace(GOOD, **change)).theorems.values()
    ] == applies


def test_the_free_parameters_succeed_wherever_a_search_does():
    grid = np.linspace(0.505, 1, 100)
    found = set()
    for lam, M, radius in itertools.product([0.45, 0.6, 0.8], [10**4, 10**5, 10**7], [1e-4, 1.3e-3, 1.73e-3]):
        r = replace(GOOD, lam=lam, M=M, init_radius=radius)
        if any(met(bounds.few_labels_conditions(r, p)) for p in grid):
            assert met(bounds.few_labels_conditions(r))
            found.add((1, radius))
        if any(met(bounds.general_conditions(r, (p, e))) for p in grid for e in (0.05, 0.1, 0.2, 0.3)):
            assert met(bounds.general_conditions(r))
            found.add((3, radius))
    assert {(1, 1.3e-3), (3, 1.3e-3)} <= found


def test_theorem_2_allows_a_rate_above_one():
    r = replace(GOOD, lam=1 - 1 / (2 * MU))
    assert met(bounds.recovery_conditions(r))
    assert bounds.recovery_rate(r) > 1


@pytest.mark.parametrize("change", [{"kappa": 0.5}, {"M": -1}, {"c": 0}, {"gamma": math.nan}, {"lam": 2}])
def test_a_bad_value_is_named(change):
    with pytest.raises(ValueError, match=f"^{next(iter(change))} = "):
        bounds.assess(replace(GOOD, **change))
