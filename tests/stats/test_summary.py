import statistics

import made_up
import numpy as np
import pytest
import scipy.stats

from selftrain.core.status import Status
from selftrain.stats.summary import as_table, summarize

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


@pytest.mark.parametrize("metric", ["error", "iterations"])
def test_statistics_cover_the_finished_trials_of_each_cell(metric):
    whole = made_up.teacher_student(M=[0, 100], init=["tensor", "random"], trials=9)
    cube = made_up.with_status(whole, Status.DIVERGED, M=1, trial=[0, 1])
    cube = made_up.with_status(cube, Status.NOT_COMPUTED, M=1, trial=8)
    table = as_table(summarize(cube))
    assert list(table.columns[:5]) == ["init", "M", "N", "lam", "delta_tilde"]
    assert len(table) == 4
    for row in table.to_dict("records"):
        values = whole[metric].sel(init=row["init"], M=row["M"]).to_numpy().ravel().tolist()
        values = values[2:8] if row["M"] else values
        interval = scipy.stats.ttest_1samp(values, 0).confidence_interval(0.95)
        expected = [statistics.mean(values), statistics.stdev(values), statistics.median(values), *interval]
        found = [row[f"{metric}_{name}"] for name in ("mean", "sd", "median", "ci_low", "ci_high")]
        assert found == pytest.approx(expected)
        shares = [row["share_converged"], row["share_diverged"], row["share_not_computed"]]
        assert shares == pytest.approx([6 / 9, 2 / 9, 1 / 9] if row["M"] else [1, 0, 0])
        assert (row["trials"], row[f"{metric}_count"], row["eta_used"]) == (9, len(values), 2)


def test_one_trial_has_no_spread_and_a_diverged_cell_keeps_its_row():
    cube = made_up.with_status(made_up.teacher_student(M=[0, 100], trials=1), Status.DIVERGED, M=1)
    alive, dead = as_table(summarize(cube)).to_dict("records")
    assert alive["error_mean"] == alive["error_median"] == cube["error"].sel(M=0).item()
    assert np.isnan([alive["error_sd"], alive["error_ci_low"], dead["iterations_mean"]]).all()
    assert dead["share_diverged"] == 1


def test_variables_with_further_dimensions_are_not_summarized():
    summary = summarize(made_up.classification(M=[0, 100]))
    assert "accuracy_mean" in summary
    assert not [name for name in summary if name.startswith("recall")]
