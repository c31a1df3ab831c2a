"""Opens published cubes."""

from pathlib import Path

import xarray as xr

from selftrain.core.errors import UserError
from selftrain.io.cube_file import open_cube
from selftrain.pipeline.results.manifests import CUBE, state_of


def open_published(folder: Path) -> xr.Dataset:
    """The cube in a folder of `results`, unless its manifest shows it to be damaged."""
    cube = open_cube(folder / CUBE)
    if damage := state_of(folder).damage:
        cube.close()
        raise UserError(damage)
    return cube
