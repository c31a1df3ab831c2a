"""The `when` study, on a corner of its grid."""

import in_process
import pandas as pd
import pytest
import xarray as xr

from selftrain import tuned_gain
from selftrain.pipeline.config.locations import find_study
from selftrain.pipeline.config.yaml_file import read
from selftrain.report.studies import assess
from selftrain.stats.claims import Verdict
from selftrain.tasks.teacher_student.report import when

CORNER = {"eta": [1, 3], "lam": [0.05, 1], "max_iterations": [1, 4], "weight_decay": 0.3, "trials": 24}


@pytest.fixture(scope="module")
def cubes(tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("when"), read(find_study("when"))["experiments"]
    in_process.run(folder, {name: settings | CORNER for name, settings in study.items()})
    return {role: xr.load_dataset(folder / f"results/when-{role}/cube.nc") for role in when.ROLES}


def test_the_claims_are_the_tuned_gains_in_points(cubes, tmp_path):
    assert {cube.study for cube in cubes.values()} == {"when"}
    claims = {claim.id: claim for claim in assess(when.prepare, cubes, tmp_path)}
    assert not any("Not measured" in claim.condition or claim.control == "none" for claim in claims.values())
    gain = tuned_gain(cubes["inputs"]).sel(inputs="mixture", pseudo_labels="hard").squeeze()
    ours = claims["hard-labels-help"]
    assert [ours.effect, ours.ci_low] == pytest.approx([100 * gain.gain.item(), 100 * gain.ci_low.item()])
    assert ours.effect == pytest.approx(1.26, abs=0.45)  # a prototype's, within three standard errors
    assert claims["helps-without-structure"].verdict != Verdict.HOLDS
    assert claims["any-separation"].verdict == Verdict.CONDITIONAL
    assert set(pd.read_csv(tmp_path / "when.csv").panel) == set(when.ROLES)


def test_an_edited_or_half_run_study_is_inconclusive(cubes, tmp_path):
    edited = {"pool": cubes["pool"].isel(M=[1, 2]), "shift": cubes["shift"].isel(trial=[0])}
    claims = assess(when.prepare, edited, tmp_path)
    assert {claim.verdict for claim in claims} == {Verdict.INCONCLUSIVE}
