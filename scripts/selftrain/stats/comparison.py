"""The levels of one axis against each other, trial by trial."""

import xarray as xr

from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.core.text import as_typed
from selftrain.stats import baselines, cubes, outcomes
from selftrain.stats.axis_names import for_any_axes
from selftrain.stats.sweeps import checked_metric


@for_any_axes
def compare(
    cube: cubes.Cube, axis: str, reference: object, metric: str | None = None, *, comparisons: int = 1
) -> xr.Dataset:
    """How much better each level of `axis` is than the level `reference`, with a paired 95% interval.

    Positive is better, and the reference's own `gain` is 0. `pairs` counts the trials in which neither run
    diverged, and `lost` those in which one did. The interval allows for trials that reuse rows, and holds for
    `comparisons` levels at once. Where all trials have the same test set, it is for that test set.
    """
    cube = cubes.given(cube)
    metric = checked_metric(cube, metric)
    dims = {cubes.setting_of(cube, dim): dim for dim in cubes.axes(cube)}
    if axis not in dims:
        raise UserError(f"axis = {axis!r} is not an axis of the cube, which has: {', '.join(dims)}.")
    levels = list(map(as_typed, cube[dims[axis]].to_numpy().tolist()))
    if as_typed(reference) not in levels:
        raise UserError(f"reference = {reference!r} is no value of {axis}, which has: {', '.join(levels)}.")
    at_reference = {dims[axis]: levels.index(as_typed(reference))}

    values = outcomes.settled(cube, cubes.measured(cube, metric))
    gains = cubes.direction(cube, metric) * (values.isel(at_reference, drop=True) - values) + 0.0
    result = baselines.gain_interval(cube, gains, xr.DataArray(0.0), comparisons)
    diverged = cube["status"] == Status.DIVERGED
    result["lost"] = (diverged | diverged.isel(at_reference, drop=True)).sum("trial")
    result = result.rename(mean="gain", count="pairs")[["gain", "ci_low", "ci_high", "pairs", "lost"]]
    return result.transpose(*cubes.axes(cube)).assign_attrs(metric=metric).compute()
