from dataclasses import replace

import numpy as np
import pytest

from selftrain.stats.bootstrap import percentile_interval, resampled_means
from selftrain.stats.claims import Hypothesis, Verdict
from selftrain.stats.estimates import Estimate, Region

CLAIM = Hypothesis("id", "Fig. 0", "It helps.", "gain", Region(low=0.01))
TRUE, FALSE, OPEN = Estimate(0.2, 0.1, 0.3, 50), Estimate(0, -0.01, 0.01, 50), Estimate(0.05, -0.1, 0.2, 50)
DIVERGED = Estimate(obstacle="too many trials diverged")


@pytest.mark.parametrize(
    ("effects", "verdict"),
    [
        ([TRUE], Verdict.HOLDS),
        ([TRUE, TRUE, DIVERGED], Verdict.HOLDS),
        ([TRUE, FALSE, OPEN], Verdict.CONDITIONAL),
        ([FALSE, TRUE], Verdict.CONDITIONAL),
        ([FALSE, FALSE, OPEN], Verdict.FAILS),
        ([OPEN, TRUE], Verdict.INCONCLUSIVE),
        ([OPEN, FALSE], Verdict.INCONCLUSIVE),
        ([TRUE, OPEN], Verdict.INCONCLUSIVE),
        ([TRUE, DIVERGED], Verdict.INCONCLUSIVE),
        ([DIVERGED, TRUE, FALSE], Verdict.INCONCLUSIVE),
        ([Estimate(0.2, 0.1, 0.3, 9), TRUE], Verdict.INCONCLUSIVE),
        ([Estimate(0.2, np.nan, np.nan, 50)], Verdict.INCONCLUSIVE),
    ],
)
def test_verdicts(effects, verdict):
    assert CLAIM.judged({f"η = {i}": effect for i, effect in enumerate(effects)}).verdict == verdict


def test_one_counterexample_refutes_a_theorem():
    claim = replace(CLAIM, universal=True).judged({"small": TRUE, "large": FALSE})
    assert (claim.verdict, claim.condition) == (Verdict.FAILS, "Fails at large.")


def test_a_condition_names_where_the_claim_holds_and_fails():
    claim = CLAIM.judged({"η = 10": TRUE, "η = 1": FALSE})
    assert claim.condition == "Holds at η = 10. Fails at η = 1."
    assert (claim.effect, claim.ci_low, claim.ci_high) == (0.2, 0.1, 0.3)
    assert claim.control == "η = 1: 0 [-0.01, 0.01] (contradicts it)"


def test_the_interval_covers_the_truth_at_the_fewest_trials():
    means = resampled_means(np.random.default_rng(0).normal(size=(1000, 10)))
    covered = [effect.low < 0 < effect.high for effect in (percentile_interval(row, 10) for row in means)]
    assert 0.92 < np.mean(covered) < 0.98
