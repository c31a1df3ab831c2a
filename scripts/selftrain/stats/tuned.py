"""The gain of unlabeled data when both arms are tuned, each on trials that do not score it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from selftrain.core.errors import UserError
from selftrain.core.experiment import TUNED
from selftrain.stats import cubes, outcomes, sweeps
from selftrain.stats.axis_names import for_any_axes, set_apart

_ONE_IS_A_LIMIT = ("lam", "threshold", "steps", "max_iterations")  # as 0 is for any setting


@for_any_axes
def tuned_gain(
    cube: cubes.Cube, metric: str | None = None, *, over: str | Sequence[str] | None = None
) -> xr.Dataset:
    """How much better each M > 0 is than M = 0, when each takes its own best setting of the axes `over`.

    `cube` may be a path. `over` defaults to the config's `tune`, or else to the swept optimizer settings.
    A setting is chosen on the even trials and scored on the odd ones, and then the other way round.

    The result lies over the other axes. `gain` is positive where unlabeled data helps, and `ci_low` to
    `ci_high` is a 95% interval that allows for the choice. `control_mean` and `self_trained_mean` are the
    two scores. A trial that diverged takes the worst finite value of the two arms; `trials_diverged` counts
    those among the scored. `control_AXIS` and `self_trained_AXIS` are the best settings over all trials,
    and `at_edge` names those that lie at an end of their grid.
    """
    cube = cubes.given(cube)
    metric = sweeps.checked_metric(cube, metric)
    if cubes.shares_rows(cube):
        raise UserError(
            "The tuned gain needs independent trials, and these share their rows. "
            "Use paired_gain, whose `comparisons` widens its interval for the choice of a cell."
        )
    control, treated = cubes.arms(cube)
    if control is None or not treated:
        levels = cube["M"].to_numpy().tolist() if "M" in cube.coords else []
        raise UserError(f"M = {levels}, but the tuned gain needs the control M = 0 and a larger M.")
    over = _checked(cube, over)
    losses = outcomes.losses(cube, metric)
    result = compared(losses.isel(M=control, drop=True), losses.isel(M=treated), over)
    for name in ("control_mean", "self_trained_mean"):
        result[name] = cubes.direction(cube, metric) * result[name]
    result = sweeps.with_numbers(result, cube.isel(M=treated))
    order = [axis for axis in cubes.axes(cube) if axis not in over]
    return result.transpose(*order).assign_attrs(
        metric=metric, over=" ".join(cubes.setting_of(cube, axis) for axis in over)
    )


def tuned_axes(cube: xr.Dataset) -> list[str]:
    """The swept axes that the cube's config tunes."""
    named = cubes.settings(cube).get("tune", TUNED) if "config" in cube.attrs else TUNED
    swept = [] if cubes.shares_rows(cube) else cubes.swept_axes(cube)
    return [axis for axis in swept if cubes.setting_of(cube, axis) in named]


def _checked(cube: xr.Dataset, over: str | Sequence[str] | None) -> list[str]:
    others = [axis for axis in cubes.axes(cube) if axis != "M"]
    if over is None:
        over = tuned_axes(cube)
        if not over:
            raise UserError(
                f"The cube has no axis to tune. Sweep some of {', '.join(TUNED)}; or name its axes with "
                "`over`; or use paired_gain, whose control is not tuned."
            )
    names = [over] if isinstance(over, str) else list(dict.fromkeys(over))
    if unknown := [name for name in names if name not in others]:
        raise UserError(f"over names {unknown[0]}, but the axes that can be tuned are: {', '.join(others)}.")
    return names


class _Arm(NamedTuple):
    """Arrays over the cells, and then the trials or the settings."""

    scored: np.ndarray  # each trial, at the setting that the other half of the trials chose
    diverged: np.ndarray  # whether it diverged there
    fitted: np.ndarray  # each trial, at the setting that is best over all of them
    means: np.ndarray  # of each setting


def compared(control: xr.DataArray, treated: xr.DataArray, over: Sequence[str]) -> xr.Dataset:
    """The tuned gain from two arms' `outcomes.losses`, which may have different grids along `over`."""
    both = xr.broadcast(control, treated, exclude=over)
    cells = [dim for dim in both[1].dims if dim not in (*over, "trial")]
    frame = both[1].isel({dim: 0 for dim in both[1].dims if dim not in cells}, drop=True)
    arms = _tuned(*(_by_setting(losses, cells, over) for losses in both))
    gains = arms[0].scored - arms[1].scored
    # A held-out score is too high on average, and the least of several means too low. Each end of the
    # interval takes the pair that errs towards it.
    low, high = arms[0].fitted - arms[1].scored, arms[0].scored - arms[1].fitted
    trials = np.count_nonzero(~np.isnan(gains), axis=-1)
    freedom = np.where(trials > 1, trials - 1, np.nan)
    spread = np.maximum(*(np.nansum((d - _mean(d)[..., None]) ** 2, axis=-1) for d in (low, high)))
    margin = stdtrit(freedom, 0.975) * np.sqrt(spread / freedom / (freedom + 1))
    columns = {
        "gain": _mean(gains),
        "ci_low": _mean(low) - margin,
        "ci_high": _mean(high) + margin,
        "control_mean": _mean(arms[0].scored),
        "self_trained_mean": _mean(arms[1].scored),
        "pairs": trials,
        "trials_diverged": sum(arm.diverged.sum(axis=-1) for arm in arms),
    }
    edges = np.full(frame.shape, "", object)
    for name, losses, arm in zip(("control", "self_trained"), both, arms, strict=True):
        for axis, best, at_edge in _best(arm.means, [losses[axis] for axis in over if axis in losses.dims]):
            column = f"{name}_{cubes.setting_of(losses, axis)}"
            columns[set_apart(column, columns)] = best
            edges = np.where(at_edge, edges + f" {column}", edges)
    columns["at_edge"] = np.char.strip(np.asarray(edges, str))
    return xr.Dataset({name: (cells, values) for name, values in columns.items()}, frame.coords)


def cross_fitted(losses: xr.DataArray, over: Sequence[str]) -> tuple[xr.DataArray, xr.DataArray]:
    """Each trial's loss at the setting of `over` that the other half chose, and whether it diverged there."""
    cells = [dim for dim in losses.dims if dim not in (*over, "trial")]
    (arm,) = _tuned(_by_setting(losses, cells, over))
    frame = losses.isel(dict.fromkeys(over, 0), drop=True).transpose(*cells, "trial")
    return frame.copy(data=arm.scored), frame.copy(data=arm.diverged)


def _by_setting(losses: xr.DataArray, cells: list, over: Sequence[str]) -> np.ndarray:
    """(*cells, settings, trials)."""
    values = losses.transpose(*cells, *over, "trial", missing_dims="ignore").to_numpy()
    return values.reshape(*values.shape[: len(cells)], -1, values.shape[-1])


def _tuned(*arms: np.ndarray) -> list[_Arm]:
    """Only the trials that have a result at every setting of every arm count."""
    together = np.concatenate(arms, axis=-2)
    worst = np.fmax.reduce(np.where(np.isinf(together), np.nan, together), axis=(-2, -1), keepdims=True)
    complete = ~np.isnan(together).any(axis=-2, keepdims=True)
    complete &= complete.sum(axis=-1, keepdims=True) > 1
    odd = np.cumsum(complete, axis=-1) % 2 == 0

    def at_best(values: np.ndarray, judged: np.ndarray) -> np.ndarray:
        best = np.argmin(np.nansum(judged, axis=-1), axis=-1)
        return np.take_along_axis(values, best[..., None, None], axis=-2)[..., 0, :]

    tuned = []
    for losses in arms:
        values = np.where(complete, np.minimum(losses, worst), np.nan)
        scored, diverged = (
            np.where(odd[..., 0, :], at_best(each, values * ~odd), at_best(each, values * odd))
            for each in (values, np.isinf(losses) & complete)
        )
        tuned.append(_Arm(scored, diverged, at_best(values, values), _mean(values)))
    return tuned


def _mean(values: np.ndarray) -> np.ndarray:
    count = np.count_nonzero(~np.isnan(values), axis=-1)
    return np.nansum(values, axis=-1) / np.where(count > 0, count, np.nan)


def _best(means: np.ndarray, axes: list[xr.DataArray]) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """For each axis: its best value in each cell, and whether a value beyond the grid might be better."""
    grid = [axis.size for axis in axes]
    best = np.argmin(np.nan_to_num(means, nan=np.inf), axis=-1)
    least = means.min(axis=-1)
    positions = np.unravel_index(best, grid or 1)
    answers = []
    for place, (axis, position) in enumerate(zip(axes, positions, strict=False)):
        value = axis.to_numpy()[position]
        at_edge = np.zeros_like(best, bool)
        if axis.dtype.kind in "iuf" and axis.size > 1:
            inward = [*positions[:place], np.where(position, position - 1, 1), *positions[place + 1 :]]
            beside = np.take_along_axis(means, np.asarray(np.ravel_multi_index(inward, grid))[..., None], -1)
            limit = (value == 0) | ((value == 1) & (axis.name in _ONE_IS_A_LIMIT))
            at_edge = np.isin(position, [0, axis.size - 1]) & ~limit & (beside[..., 0] > least)
        known = xr.DataArray(value).where(~np.isnan(least)) if np.isnan(least).any() else value
        answers.append((str(axis.name), np.asarray(known), at_edge))
    return answers
