"""Opens published cubes, and refuses those that this release cannot understand."""

from pathlib import Path

import xarray as xr

from selftrain.core.errors import UserError
from selftrain.pipeline.publishing.cube import FORMAT_VERSION


def open_cube(path: Path | str) -> xr.Dataset:
    try:
        cube = xr.open_dataset(path, engine="netcdf4", cache=False)
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: is not a readable cube ({error}).") from None
    return checked(cube, str(path))


def checked(cube: xr.Dataset, place: str) -> xr.Dataset:
    version = cube.attrs.get("format_version")
    if version is None or "config" not in cube.attrs:
        raise UserError(
            f"{place}: has no format_version or no config attribute, so it is not a selftrain cube."
        )
    if not str(version).isdigit() or int(version) > FORMAT_VERSION:
        raise UserError(
            f"{place}: has format_version = {version}, which is newer than this release reads "
            f"(up to {FORMAT_VERSION}). Upgrade selftrain."
        )
    return cube
