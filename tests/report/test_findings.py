import made_up
import numpy as np
import pytest

from selftrain.core.status import Status
from selftrain.report.findings import progress, section
from selftrain.report.sections import Narrative
from selftrain.stats.summary import as_table, summarize

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


def said(cube):
    return Narrative.of(vars(section(cube, summarize(cube)))).sentences


def sweep(means, build=made_up.teacher_student):
    """A cube over M and N whose headline metric is `means[M][N]` in every trial."""
    cube = build(M=[0, 100], N=[10, 20], trials=4)
    cube[cube.attrs["metrics"].split()[0]][...] = np.reshape(means, (2, 2, 1, 1, 1))
    return cube


def test_the_strongest_axis_and_the_extreme_cells_are_named():
    assert said(sweep([[0.9, 0.3], [0.7, 0.1]])) == [
        "Of the settings that vary, N matters most: the mean relative error falls from 0.8 at N = 10 to 0.2 "
        "at N = 20, over all the others.",
        "The best mean relative error is 0.1 at M = 100, N = 20; the worst is 0.9 at M = 0, N = 10.",
    ]


def test_the_best_cell_is_the_highest_when_higher_is_better():
    sentences = said(sweep([[0.9, 0.3], [0.7, 0.1]], made_up.classification))
    assert sentences[1].startswith("The best mean test accuracy is 0.9 at M = 0, N = 10;")


def test_a_lost_cell_counts_against_its_level():
    cube = made_up.with_status(sweep([[0.9, 0.3], [0.7, 0.1]]), Status.DIVERGED, M=1, N=0)
    sentences = said(cube)
    assert "share of trials that diverge or blow up falls from 50% at N = 10 to 0% at N = 20" in sentences[0]
    assert sentences[2] == (
        "4 of 16 trials (25%) diverged, in 1 of 4 settings (every trial in 1 of them); the means leave them "
        "out."
    )


def test_a_step_size_that_changes_with_the_axis_is_pointed_out():
    cube = sweep([[0.9, 0.8], [0.2, 0.1]])
    assert "eta_used" not in said(cube)[0]
    cube["eta_used"][{"M": 1}] = 1.0
    assert "eta_used also changes with M" in said(cube)[0]


def test_a_difference_within_the_noise_is_qualified():
    cube = sweep([[0.5, 0.5], [0.5, 0.5001]])
    cube["error"] += np.array([-0.1, 0.1, -0.1, 0.1])
    assert said(cube)[1].endswith("0.5001 at M = 100, N = 20; their 95% intervals overlap.")


def test_shares_of_a_partial_cube_count_computed_trials():
    cube = made_up.with_status(sweep([[0.9, 0.3], [0.7, 0.1]]), Status.NOT_COMPUTED, trial=[2, 3])
    sentences = said(made_up.with_status(cube, Status.HIT_MAX_ITERATIONS, trial=0))
    assert progress(as_table(summarize(cube))) == "These results are partial: 8 of 16 trials are computed."
    assert sentences[-1] == "4 of 8 trials (50%) stopped at max_iterations."


def test_a_cube_without_values_claims_nothing():
    cube = made_up.with_status(made_up.teacher_student(M=[0, 100]), Status.DIVERGED)
    assert said(cube) == ["Every computed trial diverged, so there are no means."]
