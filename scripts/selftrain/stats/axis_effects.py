"""How much each axis matters. Trials count by rank, so that none outweighs the rest; diverged ones last."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.stats import cubes, outcomes
from selftrain.stats.estimates import POSITIVE
from selftrain.stats.intervals import t_interval

FEWEST_FOR_RANKS = 6  # with fewer trials, ranks often differ by the same amount in all, by chance


@dataclass(frozen=True)
class AxisEffect:
    """The levels of `axis` that have results, compared in the trials and other settings that all share."""

    axis: str
    levels: np.ndarray  # their positions
    ranks: np.ndarray  # each level's mean rank, as a share
    scores: np.ndarray  # (levels, trials), for tests; NaN where a trial is not shared
    shared: np.ndarray  # (other settings, trials)

    @property
    def size(self) -> float:
        return float(np.ptp(self.ranks))

    @property
    def ends(self) -> tuple[int, int]:
        """The best and the worst of `levels`."""
        return int(self.ranks.argmin()), int(self.ranks.argmax())

    @property
    def contrast(self) -> np.ndarray:
        """How much worse the worst level is than the best, in each trial."""
        best, worst = self.ends
        return self.scores[worst] - self.scores[best]

    def of(self, values: xr.DataArray) -> np.ndarray:
        """(levels, trials × other settings): the entries of `values` that are compared."""
        return _by_level(values, self.axis)[self.levels][:, self.shared]


def axis_effects(cube: xr.Dataset, metric: str) -> list[AxisEffect]:
    """For each swept axis that allows a comparison, the largest first."""
    swept = cubes.swept_axes(cube)
    if not swept:
        return []
    losses = outcomes.losses(outcomes.levelled(cube, metric), metric)
    flat = pd.Series(losses.to_numpy().ravel())
    ranks = scores = losses.copy(data=flat.rank(pct=True).to_numpy().reshape(losses.shape))
    if losses.notnull().any([name for name in losses.dims if name != "trial"]).sum() < FEWEST_FOR_RANKS:
        scores = losses.clip(max=flat[np.isfinite(flat)].max())
    compared = filter(None, (_effect(axis, ranks, scores) for axis in swept))
    return sorted(compared, key=lambda effect: -effect.size)


def _by_level(values: xr.DataArray, axis: str) -> np.ndarray:
    shape = values.sizes[axis], -1, values.sizes["trial"]
    return values.transpose(axis, ..., "trial").to_numpy().reshape(shape)


def _effect(axis: str, ranks: xr.DataArray, scores: xr.DataArray) -> AxisEffect | None:
    by_level = _by_level(ranks, axis)
    levels = np.flatnonzero(~np.isnan(by_level).all(axis=(1, 2)))
    shared = ~np.isnan(by_level[levels]).any(axis=0)
    if len(levels) < 2 or not shared.any():
        return None
    sums = np.where(shared, _by_level(scores, axis)[levels], 0).sum(axis=1)
    by_trial = sums / np.where(shared.any(axis=0), shared.sum(axis=0), np.nan)
    return AxisEffect(axis, levels, by_level[levels][:, shared].mean(axis=1), by_trial, shared)


def is_positive(differences: np.ndarray, comparisons: int = 1, test_ratio: float = 0.0) -> bool:
    """By a two-sided paired t test at 5%, shared among `comparisons`. NaN are left out."""
    known = differences[~np.isnan(differences)]
    if len(known) < 2:
        return False
    difference = t_interval(known.mean(), known.std(ddof=1), len(known), test_ratio, comparisons)
    return bool(difference.lies_in(POSITIVE))
