"""The study's experiments, and Figure 4's numbers, which need none."""

import json
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from selftrain.core.parallel import results_of
from selftrain.core.text import as_typed
from selftrain.report.studies import StudyCubes
from selftrain.stats import cubes
from selftrain.tasks.teacher_student.theory.landscape import errors_along_rays

ROLES = (
    *("scaling", "scaling-steps", "supervised", "spread", "spread-steps", "weight", "weight-steps"),
    *("phase", "phase-steps", "phase-supervised", "limit", "noise", "noise-supervised"),
    *("tensor-error", "tensor-success", "sigmoid", "signed"),
)
DEPTHS = (1, 2, 3, 4)
DISTANCES = np.array([0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0])
NEAR = DISTANCES <= 0.1
MOST_DRAWS = 100


@dataclass(frozen=True)
class PaperCubes(StudyCubes):
    landscape: np.ndarray

    def step(self, role: str) -> str:
        """The step size of a role's experiment, in words."""
        if role in self.cubes:
            return f"η = {as_typed(cubes.settings(self.cubes[role])['eta'])}"
        return f"the {role} experiment"


def landscape(cube: xr.Dataset, workers: int) -> np.ndarray:
    """Figure 4's generalization errors, (depths, distances, draws). It has no more draws than trials."""
    seed = json.loads(cube.attrs["config"])["seed"]
    draws = range(min(MOST_DRAWS, cube.sizes["trial"]))
    calls = [partial(errors_along_rays, seed, draw, DEPTHS, DISTANCES) for draw in draws]
    return np.stack(results_of(calls, workers), axis=-1)
