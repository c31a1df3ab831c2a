"""The study's experiments, and Figure 4's numbers, which need none."""

import json
from functools import cached_property

import numpy as np

from selftrain.report import cubes
from selftrain.report.claims import study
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


class Study(study.Study):
    def step(self, role: str) -> str:
        """The step size of a role's experiment, in words."""
        return (
            f"η = {cubes.level(cubes.settings(self.cubes[role])['eta'])}"
            if role in self.cubes
            else f"the {role} experiment"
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
