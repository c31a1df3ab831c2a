"""The effects that the paper's claims are about. Each averages over whichever axes it does not compare."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import xarray as xr

from selftrain.core.status import Status
from selftrain.stats import fits
from selftrain.stats.bootstrap import percentile_interval, resampled_means
from selftrain.stats.estimates import Estimate
from selftrain.stats.sweeps import dependable
from selftrain.tasks.teacher_student.report.boundary import successes

NOTICEABLE = 0.01  # the least relative change that counts as one
UNBRACKETED = "the swept N do not bracket the boundary"


def _guarded(measure: Callable[..., Estimate]) -> Callable[..., Estimate]:
    """A study may be edited or half run, and then a cube or a cell that a claim needs is not there."""

    @wraps(measure)
    def guarded(*arguments: Any, **options: Any) -> Estimate:
        if any(argument is None for argument in arguments):
            return Estimate(obstacle="its experiment has not been run")
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                return measure(*arguments, **options)
        except LookupError:
            return Estimate(obstacle="its experiment lacks the cells or trials that it needs")

    return guarded


def values(cube: xr.Dataset, metric: str) -> xr.DataArray:
    """A metric over the trials that are computed in every cell.

    "speed" is −ln(rate), "success" is error ≤ 0.01, and "capped" is the error, with 1 for a worse or diverged
    trial. For all but the last two, cells that lost too many trials are NaN.
    """
    status = cube.variables["status"].transpose(..., "trial").to_numpy()
    complete = (status != Status.NOT_COMPUTED).all(axis=tuple(range(status.ndim - 1)))
    cube = cube if complete.all() else cube.isel(trial=complete)
    if metric == "success":
        return successes(cube)
    if metric == "capped":
        return cube["error"].fillna(1).clip(max=1)
    if metric == "speed":
        return -xr.ufuncs.log(dependable(cube, "rate"))
    return dependable(cube, metric)


def _means(array: xr.DataArray, *axes: str) -> np.ndarray:
    """(curves, *axes, samples)."""
    if any(array.sizes[axis] < 2 for axis in axes):
        raise LookupError
    array = array.transpose(..., *axes, "trial")
    shape = [array.sizes[axis] for axis in (*axes, "trial")]
    if not array.size:
        raise LookupError
    return resampled_means(array.to_numpy().reshape(-1, *shape))


def _fall(before: xr.DataArray, after: xr.DataArray) -> Estimate:
    before, after = xr.broadcast(*xr.align(before, after, join="inner"))
    paired = before.notnull() & after.notnull()
    fall = 1 - _means(after.where(paired)) / _means(before.where(paired))
    return percentile_interval(fall.mean(axis=0), int(paired.sum("trial").min()))


def _positive(cube: xr.Dataset) -> xr.Dataset:
    return cube.isel(M=cube["M"].to_numpy() > 0)


@_guarded
def improvement(cube: xr.Dataset, metric: str, *, over: str) -> Estimate:
    """The relative improvement at the largest M, `over` "none" (M = 0) or "few" (the least M > 0)."""
    outcome = values(cube, metric)
    M = _positive(cube)["M"].to_numpy()
    before = 0 if over == "none" else M[:-1][0]
    if (cube["eta_used"].sel(M=before, drop=True) != cube["eta_used"].sel(M=M[-1], drop=True)).any():
        return Estimate(obstacle="the step sizes differ")
    fall = _fall(outcome.sel(M=before, drop=True), outcome.sel(M=M[-1], drop=True))
    return -fall if metric == "speed" else fall


@_guarded
def exponent_in_M(cube: xr.Dataset, metric: str) -> Estimate:
    """The p of a + b·M^−p. There is none to speak of unless more unlabeled data improves the metric."""
    trend = improvement(cube, "speed" if metric == "rate" else metric, over="few")
    if trend.obstacle or trend.high <= NOTICEABLE:
        return Estimate(obstacle=trend.obstacle or "more unlabeled data does not improve it")
    outcome = values(_positive(cube), metric)
    if outcome.sizes["M"] < 4:
        raise LookupError
    return percentile_interval(
        fits.exponent(outcome["M"].to_numpy().astype(float), _means(outcome, "M")), outcome.sizes["trial"]
    )


@_guarded
def over_supervised(cube: xr.Dataset, supervised: xr.Dataset, metric: str = "error") -> Estimate:
    """The relative fall at the largest M, from supervised training at its best step size."""
    ours = values(cube, metric).isel(M=-1, drop=True).isel(lam=0, delta_tilde=0, drop=True)
    theirs = values(supervised, metric).isel(M=0, lam=0, delta_tilde=0, drop=True).rename(eta="step")
    ours, theirs = xr.broadcast(*xr.align(ours, theirs, join="inner"), exclude=["step"])
    best = np.fmin.reduce(_means(theirs, "step"), axis=1)
    return percentile_interval((1 - _means(ours) / best).mean(axis=0), ours.sizes["trial"])


@_guarded
def slowdown(cube: xr.Dataset, *, side: str) -> Estimate:
    """The relative loss of speed from δ̃ = 1 to the furthest δ̃ on one `side` that does not diverge."""
    speed = values(cube, "speed")
    usable = speed.notnull().any("trial").all([d for d in speed.dims if d not in ("delta_tilde", "trial")])
    levels = speed["delta_tilde"].to_numpy()[usable.to_numpy()]
    levels = levels[levels > 1][::-1] if side == "above" else levels[levels < 1]
    if not len(levels):
        return Estimate(obstacle=f"no δ̃ {side} 1 has results")
    return _fall(speed.sel(delta_tilde=1, drop=True), speed.sel(delta_tilde=levels[0], drop=True))


@_guarded
def excess_at_lam(cube: xr.Dataset, *, end: int) -> Estimate:
    """How much lower the best λ's capped error is than that of the first (0) or last (−1) λ, relatively."""
    outcome = values(cube, "capped")
    means = _means(outcome, "lam")
    return percentile_interval((1 - means.min(axis=1) / means[:, end]).mean(axis=0), outcome.sizes["trial"])


@_guarded
def growth_of_best_lam(cube: xr.Dataset) -> Estimate:
    """The best λ at the largest N, less that at the least."""
    outcome = values(cube, "capped")
    best = outcome["lam"].to_numpy()[fits.least(_means(outcome, "N", "lam"))]
    return percentile_interval((best[:, -1] - best[:, 0]).mean(axis=0), outcome.sizes["trial"])


def _boundaries(outcome: xr.DataArray, *axes: str) -> np.ndarray:
    return fits.crossing(outcome["N"].to_numpy().astype(float), _means(outcome, *axes, "N"))


@_guarded
def exponent_in_d(cube: xr.Dataset) -> Estimate:
    """The slope of log boundary against log d, at the largest M."""
    outcome = values(cube, "success").isel(M=-1)
    slope = fits.line(np.log(outcome["d"].to_numpy()), np.log(_boundaries(outcome, "d")))[1]
    return percentile_interval(slope.mean(axis=0), outcome.sizes["trial"], UNBRACKETED)


@_guarded
def labels_saved(cube: xr.Dataset, baseline: xr.Dataset) -> Estimate:
    """The relative fall in the boundary at the largest M, from M = 0 at the best of the baseline's steps."""
    ours = values(cube, "success").isel(M=-1, lam=0, drop=True)
    theirs = values(baseline, "success").sel(M=0, drop=True).isel(lam=0, drop=True)
    theirs = theirs.rename(eta="step") if "eta" in theirs.dims else theirs.expand_dims(step=[0])
    ours, theirs = xr.broadcast(*xr.align(ours, theirs, join="inner"), exclude=["step"])
    steps = [
        _boundaries(theirs.isel(step=step).transpose(*ours.dims)) for step in range(theirs.sizes["step"])
    ]
    saved = 1 - _boundaries(ours) / np.fmin.reduce(steps)
    return percentile_interval(saved.mean(axis=0), ours.sizes["trial"], UNBRACKETED)


@_guarded
def approach_to_limit(cube: xr.Dataset) -> Estimate:
    """The share of the start's distance to W^[λ̂], which is λ̂‖W⁰ − W*‖, that training closes."""
    cube = cube.isel(M=-1, drop=True)
    return _fall(cube["lam_hat"] * values(cube, "initial_error"), values(cube, "lam_hat_distance"))


@_guarded
def over_start(cube: xr.Dataset) -> Estimate:
    """The relative fall in error from the start, at the largest M."""
    cube = cube.isel(M=-1, drop=True)
    return _fall(values(cube, "initial_error"), values(cube, "error"))


@_guarded
def fall_with_N(cube: xr.Dataset) -> Estimate:
    """The relative fall in the start's error from the least N to the largest."""
    outcome = values(cube, "initial_error")
    return _fall(outcome.isel(N=0, drop=True), outcome.isel(N=slice(1, None)).isel(N=-1, drop=True))


@_guarded
def extra_successes(cube: xr.Dataset) -> Estimate:
    """The share of trials that recover the teacher from a tensor start, less that from a random one."""
    outcome = values(cube, "success")
    return percentile_interval(
        _means(outcome.sel(init="tensor") - outcome.sel(init="random")).mean(axis=0), outcome.sizes["trial"]
    )
