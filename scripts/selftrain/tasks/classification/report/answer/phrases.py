"""Shares and gains as a reader says them."""

from collections.abc import Mapping

import xarray as xr

from selftrain.core.text import cell_name
from selftrain.stats import cubes


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def points(gain: float) -> str:
    """Signed percentage points, with a second decimal where one would hide the sign."""
    gain = round(gain, 12) + 0.0  # or the rounding of a sum would give 0 a sign
    return f"{100 * gain:+.{2 if 0 < abs(gain) < 0.001 else 1}f}".replace("-", "−")


def span(low: float, high: float) -> str:
    return f"{points(low)} to {points(high)}"


def setting(cube: xr.Dataset, cell: Mapping[str, object], *without: str) -> str:
    """The values of the swept axes alone, which are all that tells two cells apart."""
    return cell_name({axis: cell[axis] for axis in cubes.swept_axes(cube) if axis not in without})
