"""The gain over a labeled-only baseline, and its uncertainty when trials reuse the same rows."""

import numpy as np
import xarray as xr
from scipy.special import ndtri, stdtrit

from selftrain.stats import cubes
from selftrain.stats.summary import overlap, statistics


def has_baseline(cube: xr.Dataset, metric: str) -> bool:
    return metric in cube and cube[metric].attrs.get("baseline") in cube.data_vars


def scores(cube: xr.Dataset, metric: str) -> tuple[xr.DataArray, xr.DataArray]:
    """The baseline's and the self-trained model's values, in the trials that have both."""
    before, after = (cubes.measured(cube, name) for name in (cube[metric].attrs["baseline"], metric))
    both = after.notnull() & before.notnull()
    return before.where(both).transpose(*both.dims).compute(), after.where(both).compute()


def row_error(cube: xr.Dataset, metric: str) -> xr.DataArray:
    """In each cell, the standard error of one trial's gain that is due to the choice of test rows."""
    if f"{metric}_gain_se" not in cube or not has_baseline(cube, metric):
        return xr.zeros_like(cube["status"].isel(trial=0, drop=True), float).compute()
    error = statistics(cubes.measured(cube, f"{metric}_gain_se") ** 2)["mean"] ** 0.5
    # Two models that agree on every test row may still differ on the next, so one row's worth is the least.
    # Gains that vary without any such error are exact scores, which have no test rows.
    before, after = scores(cube, metric)
    agree = (error == 0) & ~(statistics(after - before)["sd"] > 1e-12)
    return error.where(~agree, _one_row(cube, metric)) if agree.any() else error


def fixed_test(cube: xr.Dataset) -> xr.DataArray:
    """Whether all the trials of a cell have the same test rows."""
    return cubes.of_cell(cube, "fixed_test", 0) == 1


def gain_interval(
    cube: xr.Dataset, gains: xr.DataArray, error: xr.DataArray, comparisons: int = 1
) -> xr.Dataset:
    """`mean`, `count`, `ci_low` and `ci_high` of per-trial `gains`, whose `row_error` is `error`.

    The spread over trials gives the variance s²(1/trials + test_ratio) (Nadeau and Bengio, 2003). Resplit
    test rows are part of that spread, so s is at least `error`. A fixed test set's error is not, and is added
    with its own quantile (Banerjee, 1961). The level is 95% for all `comparisons` together (Bonferroni).
    One trial has no interval, since it does not show how much the gain depends on the labeled rows.
    """
    gain = statistics(gains)
    fixed = fixed_test(cube)
    level = 1 - 0.025 / comparisons
    trials = gain["count"].where(gain["count"] > 1)
    spread = np.maximum(gain["sd"], error.where(~fixed, 0))
    variance = stdtrit(trials - 1, level) ** 2 * spread**2 * (1 / trials + overlap(cube))
    margin = (variance + (ndtri(level) * error.where(fixed, 0)) ** 2) ** 0.5
    return gain[["mean", "count"]].assign(ci_low=gain["mean"] - margin, ci_high=gain["mean"] + margin)


def _one_row(cube: xr.Dataset, metric: str) -> xr.DataArray:
    """At least what one test row is worth: the least step between the scores seen. NaN if there is none."""
    # A row of the rarest class weighs most in a mean over classes.
    by_class = metric != "accuracy" and has_baseline(cube, "recall")
    seen = xr.concat(scores(cube, "recall" if by_class else metric), "trial").transpose(..., "trial")
    ends = np.broadcast_to([0.0, 1.0], (*seen.shape[:-1], 2))
    steps = np.diff(np.sort(np.concatenate([seen.to_numpy(), ends], axis=-1)))
    step = seen.isel(trial=0, drop=True).copy(data=np.where(steps > 1e-9, steps, 1).min(axis=-1))
    step = step.where(step < 1)
    return step.max("class") / step.sizes["class"] if by_class else step
