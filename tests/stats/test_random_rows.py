"""The score on a pool, from the labels that were drawn from it at random."""

import numpy as np
import pytest
from scipy.stats import binomtest

from selftrain.stats.random_rows import pool_score, unseen_share


def test_accuracy_has_the_exact_interval_and_allows_for_the_labels_that_were_held_out():
    score = pool_score(np.array([9, 7]), np.array([10, 10]), labels=80, balanced=False)
    exact = binomtest(16, 20).proportion_ci()
    assert (score.value, score.low) == pytest.approx((0.8, exact.low))
    assert 1 - score.high == pytest.approx((1 - exact.high) * 0.75**0.5)


@pytest.mark.parametrize("rows", [5, 25, 200])
@pytest.mark.parametrize("recalls", [(0.99, 0.9, 0.1), (0.7, 0.7, 0.7), (0.5, 1, 1)])
def test_balanced_accuracy_is_covered_also_where_a_class_is_seldom_drawn(rows, recalls):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(rows, [0.85, 0.12, 0.03], size=200)
    scores = [pool_score(rng.binomial(each, recalls), each, 10**6, balanced=True) for each in counts]
    assert np.mean([score.low <= np.mean(recalls) <= score.high for score in scores]) >= 0.93


def test_the_share_of_unseen_classes_is_unbiased():
    rng, shares = np.random.default_rng(0), np.geomspace(1, 0.02, 60)
    shares /= shares.sum()
    chosen = (np.arange(60) < 20).astype(int)
    errors = [
        unseen_share(drawn, drawn + chosen) - shares[drawn + chosen == 0].sum()
        for drawn in rng.multinomial(30, shares, size=500)
    ]
    assert abs(np.mean(errors)) < 0.01
