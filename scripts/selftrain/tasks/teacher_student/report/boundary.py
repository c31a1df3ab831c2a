"""The number of labels at which the teacher is recovered."""

import xarray as xr

from selftrain.core.status import Status
from selftrain.report.analysis import fits, sweeps

SUCCESS = 0.01  # the error at or below which a trial has recovered the teacher


def phase_boundary(cube: xr.Dataset, threshold: float = SUCCESS) -> xr.Dataset:
    """The `boundary` N at which half of the trials reach `error` ≤ `threshold`. A diverged trial fails.

    It is NaN where the swept N do not bracket it.
    """
    sweeps.checked_metric(cube, "error")
    sweeps.require(cube, "N", 2, "the phase boundary")
    N, reached = cube["N"].to_numpy().astype(float), successes(cube, threshold)
    boundary = sweeps.along(cube, reached, "N", lambda share: {"boundary": fits.crossing(N, share)})
    return boundary.assign_attrs(threshold=threshold)


def successes(cube: xr.Dataset, threshold: float = SUCCESS) -> xr.DataArray:
    """1 where a trial recovered the teacher, 0 where it did not, and NaN where it is not computed yet."""
    return (cube["error"] <= threshold).where(cube["status"] != Status.NOT_COMPUTED)
