"""The cubes of one run of the study, by role."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from selftrain.report import cubes
from selftrain.theory.landscape import errors_along_a_ray

ROLES = (
    *("scaling", "scaling-steps", "supervised", "spread", "spread-steps", "weight", "weight-steps"),
    *("phase", "phase-steps", "phase-supervised", "limit", "noise", "noise-supervised"),
    *("tensor-error", "tensor-success", "sigmoid", "signed"),
)
DEPTHS = (1, 2, 3, 4)
DISTANCES = np.array([0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0])
NEAR = DISTANCES <= 0.1
MOST_DRAWS = 100
_SYMBOLS = {"eta": "η", "delta_tilde": "δ̃", "lam": "λ"}


def settings(cube: xr.Dataset) -> dict[str, Any]:
    return next(iter(json.loads(cube.attrs["config"])["experiments"].values()))


@dataclass(frozen=True)
class Study:
    cubes: Mapping[str, xr.Dataset]

    def __getitem__(self, role: str) -> xr.Dataset | None:
        return self.cubes.get(role)

    def step(self, role: str) -> str:
        """The step size of a role's experiment, in words."""
        return (
            f"η = {cubes.level(settings(self.cubes[role])['eta'])}"
            if role in self.cubes
            else f"the {role} experiment"
        )

    def slices(self, role: str, *axes: str) -> Iterator[tuple[str, xr.Dataset | None]]:
        """Each combination of some axes' values, with its name."""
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

    @cached_property
    def landscape(self) -> np.ndarray:
        """Figure 4's generalization errors, (depths, distances, draws). It has no more draws than trials."""
        first = next(iter(self.cubes.values()))
        seed = json.loads(first.attrs["config"])["seed"]
        draws = range(min(MOST_DRAWS, first.sizes["trial"]))
        return np.array(
            [[errors_along_a_ray(seed, i, depth, DISTANCES) for i in draws] for depth in DEPTHS]
        ).swapaxes(1, 2)
