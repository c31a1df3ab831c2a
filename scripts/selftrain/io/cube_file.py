"""Opens cubes, and refuses those that this release cannot understand."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import netCDF4

from selftrain.core.errors import UserError

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2


class CubeFile(netCDF4.Dataset):
    """Latin-1 passes on a path's bytes as they are, whether or not they are UTF-8."""

    __slots__ = ()

    def __init__(self, path: Path | str, mode: Any = "r") -> None:
        super().__init__(os.fsencode(path).decode("latin-1"), mode, encoding="latin-1")

    def filepath(self, encoding: str | None = None) -> str:
        return os.fsdecode(super().filepath("latin-1").encode("latin-1"))


def open_cube(path: Path | str) -> xr.Dataset:
    """Lazily, from a cube's file or its experiment's folder."""
    import xarray as xr  # writing a cube does without it
    from xarray.backends import CachingFileManager, NetCDF4DataStore

    source = os.path.abspath(Path(path, "cube.nc") if os.path.isdir(path) else path)
    try:
        cube = xr.open_dataset(NetCDF4DataStore(CachingFileManager(CubeFile, source)), cache=False)
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: is not a readable cube ({error}).") from None
    cube.encoding["source"] = source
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
