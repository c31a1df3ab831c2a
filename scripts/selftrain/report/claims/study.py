"""The cubes of one run of a study, by role."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import xarray as xr

from selftrain.report import cubes

_SYMBOLS = {"eta": "η", "delta_tilde": "δ̃", "lam": "λ"}


@dataclass(frozen=True)
class Study:
    cubes: Mapping[str, xr.Dataset]

    def __getitem__(self, role: str) -> xr.Dataset | None:
        return self.cubes.get(role)

    def slices(self, role: str, *axes: str) -> Iterator[tuple[str, xr.Dataset | None]]:
        """Each combination of some axes' values, with its name. None stands for a cube without those axes."""
        cube = self[role]
        if cube is None or not set(axes) <= set(cube.dims):
            yield f"the {role} experiment", None
            return
        for levels in product(*(cube[axis].to_numpy() for axis in axes)):
            at = dict(zip(axes, levels, strict=True))
            name = cubes.cell_name({_SYMBOLS.get(axis, axis): level for axis, level in at.items()})
            yield (
                name,
                cube.sel({axis: [level] if axis in ("M", "N") else level for axis, level in at.items()}),
            )
