"""The paper's setting, against means and standard deviations of 4,000 trials of another implementation."""

import math

import in_process
import pytest

TRIALS = 200
ROWS = [  # settings, then error, iterations, rate and generalization error
    (
        {"N": 300, "M": 0, "eta": 10},
        [(0.35371, 0.017193), (202.24, 25.246), (0.96315, 0.0044209), (0.29138, 0.031555)],
    ),
    (
        {"N": 300, "M": 500, "eta": 10},
        [(0.37538, 0.01965), (258.85, 41.289), (0.9717, 0.0041448), (0.34009, 0.041628)],
    ),
    (
        {"N": 300, "M": 1000, "eta": 5, "delta_tilde": 1.5},
        [(0.36802, 0.01824), (379.59, 51.275), (0.98223, 0.0023141), (0.32583, 0.037388)],
    ),
    (
        {"N": 300, "M": 1000, "eta": 5, "relabel": False, "max_iterations": 200},
        [(0.49688, 0.019344), (200.0, 0.0), (0.98447, 0.00063005), (0.82287, 0.093593)],
    ),
]


@pytest.mark.parametrize(("settings", "expected"), ROWS)
def test_means_lie_within_four_standard_errors(tmp_path, settings, expected):
    cube = in_process.cube(tmp_path, settings | {"init": "near_truth", "trials": TRIALS})
    assert cube.backends == "fused"
    for name, (mean, sd) in zip(
        ("error", "iterations", "rate", "generalization_error"), expected, strict=True
    ):
        assert abs(cube[name].values.mean() - mean) <= 4 * sd * math.sqrt(1 / TRIALS + 1 / 4000), name
