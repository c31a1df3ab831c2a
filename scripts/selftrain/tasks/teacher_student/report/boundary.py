"""The number of labels at which the teacher is recovered."""

import numpy as np
import xarray as xr

from selftrain.core.status import Status
from selftrain.stats import cubes, fits, sweeps

SUCCESS = 0.01  # the error at or below which a trial has recovered the teacher
SATURATED = 0.05  # a share this close to none or to all does not show how steep the rise is


def phase_boundary(cube: cubes.Cube, threshold: float = SUCCESS) -> xr.Dataset:
    """The `boundary` N at which half of the trials reach `error` ≤ `threshold`. A diverged trial fails.

    `cube` may be a path. The boundary is interpolated between the swept N that bracket it, and NaN if none
    do. Where nearly no trial succeeds at the one, or nearly all at the other, its interval spans both.
    """
    cube = cubes.given(cube)
    sweeps.checked_metric(cube, "error")
    sweeps.require(cube, "N", 2, "the phase boundary")

    def located(N: np.ndarray, share: np.ndarray) -> dict[str, np.ndarray]:
        boundary = fits.crossing(N, share)
        after = np.argmax(share[:, 0] >= 0.5)
        if after and (share[after - 1, 0] <= SATURATED or share[after, 0] >= 1 - SATURATED):
            boundary[1::2] = np.fmin(boundary[1::2], N[after - 1])
            boundary[2::2] = np.fmax(boundary[2::2], N[after])
        return {"boundary": boundary}

    return sweeps.along(cube, successes(cube, threshold), "N", located).assign_attrs(threshold=threshold)


def successes(cube: xr.Dataset, threshold: float = SUCCESS) -> xr.DataArray:
    """1 where a trial recovered the teacher, 0 where it did not, and NaN where it is not computed yet."""
    return (cube["error"] <= threshold).where(cube["status"] != Status.NOT_COMPUTED)
