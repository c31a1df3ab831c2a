"""The 95% intervals that have a closed form."""

import math
from typing import Any

import numpy as np
from scipy.special import betaincinv, stdtrit

from selftrain.stats.estimates import Estimate

Z = 1.96


def t_interval(mean: Any, sd: Any, count: Any, test_ratio: Any = 0.0, comparisons: int = 1) -> Estimate:
    """For the mean of `count` trials. It is NaN for fewer than two.

    Where trials reuse rows, the mean's variance is s²(1/count + `test_ratio`) (Nadeau and Bengio, 2003).
    The level holds for all `comparisons` together (Bonferroni).
    """
    count = np.where(count > 1, count, np.nan)
    margin = stdtrit(count - 1, 1 - 0.025 / comparisons) * sd * np.sqrt(1 / count + test_ratio)
    return Estimate(mean, mean - margin, mean + margin)


def clopper_pearson(successes: Any, trials: Any) -> Estimate:
    """The exact interval of a share. It is NaN where there is no trial."""
    trials = np.where(trials > 0, trials, np.nan)
    share = successes / trials
    low = np.where(share == 0, 0.0, betaincinv(successes, trials - successes + 1, 0.025))
    high = np.where(share == 1, 1.0, betaincinv(successes + 1, trials - successes, 0.975))
    return Estimate(share, low, high)


def wilson(share: float, rows: float) -> Estimate:
    """For a share of `rows`, which need not be a whole number."""
    pull = Z**2 / rows
    centre = share + pull / 2
    margin = math.sqrt(pull * (share * (1 - share) + pull / 4))
    return Estimate(share, (centre - margin) / (1 + pull), (centre + margin) / (1 + pull))
