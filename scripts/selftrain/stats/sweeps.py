"""The paired gain, the scaling in M and the best λ of a cube.

Each takes a cube or its path, and returns a Dataset over the cube's other axes.
 `metric` defaults to the cube's headline metric.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import xarray as xr

from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.stats import baselines, cubes, fits, outcomes
from selftrain.stats.axis_names import for_any_axes
from selftrain.stats.bootstrap import MOST_DIVERGED, percentile_interval, resampled_means, widened
from selftrain.stats.summary import overlap, ruled, statistics


@for_any_axes
def paired_gain(cube: cubes.Cube, metric: str | None = None, *, comparisons: int = 1) -> xr.Dataset:
    """How much better each M > 0 is than its control, trial by trial, with a 95% interval.

    Positive is better. The control is the metric's labeled-only baseline where it has one, and M = 0
    otherwise. The interval allows for trials that reuse rows, and holds for `comparisons` cells at once.

    `pairs` counts the trials in which neither run diverged, and `lost` those in which one did. Against M = 0
    the gain is NaN where `same_step` is false, since a different step size alone can change the result.
    """
    cube = cubes.given(cube)
    metric = checked_metric(cube, metric)
    if "M" in cube.coords and "M" not in cube.dims:
        cube = cube.expand_dims("M")
    require(cube, "M", 1, "the paired gain")
    if not cubes.arms(cube)[1]:
        raise UserError("The paired gain needs unlabeled data, but the cube has only M = 0. Add a larger M.")
    compare = _over_baseline if baselines.has_baseline(cube, metric) else _over_control
    result = compare(cube, metric, comparisons).rename(mean="gain", count="pairs")
    first = ["gain", "ci_low", "ci_high", "pairs"]
    result = result[first + [name for name in result if name not in first]]
    result = with_numbers(result, cube.isel(M=cubes.arms(cube)[1]))
    return result.transpose(*cubes.axes(cube)).assign_attrs(metric=metric).compute()


def _over_baseline(cube: xr.Dataset, metric: str, comparisons: int) -> xr.Dataset:
    cube = cube.isel(M=cubes.arms(cube)[1])
    before, after = baselines.scores(cube, metric)
    gains = cubes.direction(cube, metric) * (before - after)
    result = baselines.gain_interval(cube, gains, baselines.row_error(cube, metric), comparisons)
    ceiling = cube[metric].attrs.get("valid_max")
    if ceiling is not None:
        result = result.assign(result[["ci_low", "ci_high"]].clip(-ceiling, ceiling).data_vars)
    return result.assign(
        lost=(cube["status"] == Status.DIVERGED).sum("trial"),
        baseline=statistics(before)["mean"],
        self_trained=statistics(after)["mean"],
    )


def _over_control(cube: xr.Dataset, metric: str, comparisons: int) -> xr.Dataset:
    position, others = cubes.arms(cube)
    if position is None:
        raise UserError("The paired gain needs the control M = 0 in the cube. Add 0 to M.")

    def control(values: xr.DataArray) -> xr.DataArray:
        return values.isel(M=position, drop=True)

    treated = {"M": others}
    diverged = cube["status"] == Status.DIVERGED
    values = outcomes.settled(cube, cubes.measured(cube, metric))
    step = cubes.of_cell(cube, "eta_used", 1) + xr.zeros_like(values.isel(trial=0, drop=True))
    # A cell that is not computed yet has no step size, and must not be said to have a different one.
    same_step = ~(abs(step - control(step)) > 1e-9 * step).isel(treated)
    gains = cubes.direction(cube, metric) * (control(values) - values.isel(treated))
    result = baselines.gain_interval(cube.isel(treated), gains, xr.DataArray(0.0), comparisons)
    result = result.assign(result[["mean", "ci_low", "ci_high"]].where(same_step).data_vars)
    return result.assign(lost=(diverged | control(diverged)).isel(treated).sum("trial"), same_step=same_step)


@for_any_axes
def scaling_fit(cube: cubes.Cube, metric: str | None = None) -> xr.Dataset:
    """Fit the mean over M > 0 by `intercept` + `slope`/√M, and by a + b·M^−`exponent`.

    The exponent needs four values of M, and lies in [−1, 4]. Intervals are from the paired bootstrap. A curve
    is NaN if one of its cells lost more than a tenth of its trials to divergence.
    """
    cube = cubes.given(cube)
    metric = checked_metric(cube, metric)
    treated = cubes.arms(cube)[1]
    require(cube, "M", 3 + (cube.sizes["M"] - len(treated) if treated else 0), "the scaling fit")
    cube = cube.isel(M=treated)

    def fit(M: np.ndarray, means: np.ndarray) -> dict[str, np.ndarray]:
        if M[0] <= 0 or len(set(M)) < 3:  # as rules may give
            M = np.arange(1.0, len(M) + 1)
            means = means * np.nan
        intercept, slope, r_squared = fits.line(M**-0.5, means)
        exponent = fits.exponent(M, means[None]) if len(set(M)) > 3 else np.full_like(slope, np.nan)
        return {"intercept": intercept, "slope": slope, "r_squared": r_squared, "exponent": exponent}

    return along(cube, dependable(cube, metric), "M", fit).assign_attrs(metric=metric)


@for_any_axes
def best_lam(cube: cubes.Cube, metric: str | None = None) -> xr.Dataset:
    """The λ with the best mean, and that mean as `value`, which is optimistic as the best of several.

    A λ at which more than a tenth of the trials diverge is never the best. The interval holds every λ that a
    paired t test cannot tell from the best. There is none while some λ has no computed trial.
    """
    cube = cubes.given(cube)
    metric = checked_metric(cube, metric)
    require(cube, "lam", 2, "the best λ")
    values = dependable(cube, metric)
    direction = cubes.direction(cube, metric)

    def choose(lam: np.ndarray, means: np.ndarray) -> dict[str, np.ndarray]:
        best = fits.least(direction * means)
        # Every other resample breaks ties the other way, so that the interval spans the λ that tie.
        best[1::2] = len(lam) - 1 - fits.least(direction * means[::-1, 1::2])
        value = np.take_along_axis(means, best[None], axis=0)[0]
        return {"best_lam": np.where(np.isnan(value), np.nan, lam[best]), "value": value}

    result = along(cube, values, "lam", choose)
    best = values.where(cube["lam"] == result["best_lam"]).sum("lam", min_count=1)
    behind = statistics(direction * (values - best), overlap(cube))
    rivals = xr.broadcast(cube["lam"], behind)[0].where(behind["ci_low"] <= 0, result["best_lam"])
    result["best_lam_ci_low"] = np.minimum(result["best_lam_ci_low"], rivals.min("lam", skipna=False))
    result["best_lam_ci_high"] = np.maximum(result["best_lam_ci_high"], rivals.max("lam", skipna=False))
    started = (cube["status"] != Status.NOT_COMPUTED).any("trial").all("lam").compute()
    intervals = result[[name for name in result if "_ci_" in str(name)]].where(started)
    return result.assign(intervals.data_vars).assign_attrs(metric=metric)


def dependable(cube: xr.Dataset, metric: str) -> xr.DataArray:
    """A metric, with NaN for diverged trials, and throughout the cells that have too many of them."""
    values = outcomes.settled(cube, cubes.measured(cube, metric))
    status = cube.variables["status"].compute()
    computed = (status != Status.NOT_COMPUTED).sum("trial")
    diverged = (status == Status.DIVERGED).sum("trial")
    kept = (diverged <= MOST_DIVERGED * computed).set_dims(dict(values.sizes))
    return values.copy(deep=False, data=np.where(kept, values, np.nan))


def along(
    cube: xr.Dataset,
    values: xr.DataArray,
    axis: str,
    statistic: Callable[[np.ndarray, np.ndarray], dict[str, np.ndarray]],
) -> xr.Dataset:
    """Apply a statistic of the rising numbers x and their means (x, samples) to each curve along `axis`.

    Its intervals are added.
    """
    values = values.transpose(..., axis, "trial")
    frame = values.isel({axis: 0, "trial": 0}, drop=True)
    columns: dict[str, list[float]] = defaultdict(list)
    cells = values.isel(trial=0, drop=True)
    test_error = baselines.row_error(cube, str(values.name)).where(baselines.fixed_test(cube), 0).fillna(0)
    ratios, errors, places = (
        each.broadcast_like(cells).transpose(*cells.dims).to_numpy().reshape(-1, cells.sizes[axis])
        for each in (overlap(cube), test_error, cubes.numbers(cube, axis).astype(float))
    )
    curves = values.to_numpy().reshape(-1, *values.shape[-2:])
    for curve, ratio, error, x in zip(curves, ratios, errors, places, strict=True):
        order = np.argsort(x, kind="stable")
        trials = int(np.count_nonzero(~np.isnan(curve).all(axis=0)))
        means = widened(resampled_means(curve), trials, ratio, error)
        for name, samples in statistic(x[order], means[order]).items():
            estimate = percentile_interval(samples, trials)
            columns[name].append(estimate.value)
            columns[f"{name}_ci_low"].append(estimate.low)
            columns[f"{name}_ci_high"].append(estimate.high)
    shaped = {name: (frame.dims, np.reshape(column, frame.shape)) for name, column in columns.items()}
    return with_numbers(xr.Dataset(shaped, frame.coords), cube)


def checked_metric(cube: xr.Dataset, metric: str | None) -> str:
    if metric is not None and metric not in cubes.trial_variables(cube):
        raise UserError(f"metric = {metric!r} is not in the cube, which has {cubes.trial_variables(cube)}.")
    return metric or cubes.metrics(cube)[0]


def with_numbers(result: xr.Dataset, cube: xr.Dataset) -> xr.Dataset:
    """Add the numbers of the cube's axes of rules, where the result has all the axes that they vary along."""
    for name in ruled(cube):
        used = cube[name].compute()
        others = {dim: 0 for dim in cube[name].dims if dim not in result.dims}
        if (used == used.isel(others, drop=True)).all():
            result = result.assign({name: used.isel(others, drop=True)})
    return result


def require(cube: xr.Dataset, axis: str, count: int, purpose: str) -> None:
    if cube.sizes.get(axis, 0) < count or not cubes.is_numeric(cube, axis):
        values = cube[axis].to_numpy().tolist() if axis in cube.coords else []
        raise UserError(f"{axis} = {values}, but {purpose} needs at least {count} numbers.")
