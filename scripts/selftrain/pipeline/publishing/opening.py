"""Opens published cubes, and refuses those that this release cannot understand."""

import os
from pathlib import Path

import xarray as xr
from xarray.backends import CachingFileManager, NetCDF4DataStore

from selftrain.core.errors import UserError
from selftrain.pipeline.publishing.cube import FORMAT_VERSION, CubeFile
from selftrain.pipeline.publishing.stamps import CUBE, state_of


def open_cube(path: Path | str) -> xr.Dataset:
    try:
        cube = xr.open_dataset(
            NetCDF4DataStore(CachingFileManager(CubeFile, os.path.abspath(path))), cache=False
        )
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: is not a readable cube ({error}).") from None
    cube.encoding["source"] = os.path.abspath(path)
    return checked(cube, str(path))


def open_published(folder: Path) -> xr.Dataset:
    """The cube in a folder of `results`, unless its stamp shows it to be damaged."""
    cube = open_cube(folder / CUBE)
    if damage := state_of(folder).damage:
        cube.close()
        raise UserError(damage)
    return cube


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
