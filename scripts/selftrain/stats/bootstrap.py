"""The paired bootstrap. Every cell is resampled with the same trials, so differences keep their pairing.

A statistic is computed along a last axis whose first entry is the data as they are, and the rest resamples.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, stdtrit

from selftrain.core.streams import normal, stream_key, uniform
from selftrain.stats.estimates import Estimate

RESAMPLES = 1000
MOST_DIVERGED = 0.1  # above this share, the mean of the surviving trials no longer stands for a cell


@lru_cache(maxsize=2)
def _counts(trials: int) -> np.ndarray:
    """(trials, 1 + resamples): how often each trial is drawn."""
    counts = np.ones((1 + RESAMPLES, trials), np.uint8)
    for resample in range(1, len(counts)):
        drawn = trials * uniform(stream_key(0, resample, "bootstrap"), (trials,))
        counts[resample] = np.bincount(drawn.astype(int), minlength=trials)
    return counts.T


def resampled_means(values: np.ndarray) -> np.ndarray:
    """(…, trials) -> (…, 1 + resamples), leaving out NaN."""
    counts = _counts(values.shape[-1])
    known = ~np.isnan(values)
    sums, sizes = np.zeros((2, *values.shape[:-1], 1 + RESAMPLES))
    for start in range(0, len(counts), 4096):
        block = slice(start, start + 4096)
        weights = counts[block].astype(float)
        sums += np.tensordot(np.where(known[..., block], values[..., block], 0), weights, 1)
        sizes += np.tensordot(known[..., block].astype(float), weights, 1)
    return sums / np.where(sizes > 0, sizes, np.nan)


def widened(means: np.ndarray, trials: int, test_ratio: np.ndarray, test_error: np.ndarray) -> np.ndarray:
    """Resampled means (points, 1 + resamples), with the errors that resampling the trials cannot see.

    Trials that reuse rows have the variance s²(1/trials + `test_ratio`). Where they share one test set, each
    point gets noise that makes the difference of two as uncertain as a gain is, which is by `test_error`.
    """
    if test_ratio.any():
        means = means[:, :1] + (means - means[:, :1]) * np.sqrt(1 + trials * test_ratio)[:, None]
    if test_error.any():
        draws = normal(stream_key(0, 0, "test rows"), (len(means), RESAMPLES))
        noise = draws * test_error[:, None] / np.sqrt(2)
        means = means + np.pad(noise, ((0, 0), (1, 0)))
    return means


def percentile_interval(
    samples: np.ndarray, trials: int, obstacle: str = "too many trials diverged"
) -> Estimate:
    """The estimate and its 95% percentile interval, widened for few trials as a t interval is.

    The interval is NaN where the statistic is undefined in more than 2.5% of the resamples. `obstacle` is
    the reason to give if it is undefined on the data themselves.
    """
    value = float(samples[0])
    resampled = np.sort(samples[1:][~np.isnan(samples[1:])])
    low = high = np.nan
    if trials > 1 and len(resampled) >= 0.975 * RESAMPLES:
        tail = ndtr(np.sqrt(trials / (trials - 1)) * stdtrit(trials - 1, 0.025))
        rank = int(tail * len(resampled))
        low = float(resampled[rank])
        high = float(resampled[-1 - rank])
    return Estimate(value, low, high, trials, obstacle if np.isnan(value) else "")
