"""The paper's claims on made-up cubes whose truth is known."""

import json
from unittest import mock

import in_process
import made_up
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

from selftrain.core.status import Status
from selftrain.pipeline.config.locations import studies
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.results.publish import publish_report
from selftrain.plots.previews import Previews
from selftrain.stats.claims import Verdict
from selftrain.tasks.teacher_student.report import effects
from selftrain.tasks.teacher_student.report.claims import claims
from selftrain.tasks.teacher_student.report.study import ROLES, PaperCubes, landscape

M = [0, 100, 200, 400, 800, 1600, 3200]


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr("selftrain.tasks.teacher_student.report.study.MOST_DRAWS", 2)


def cube_of(error, *, spread=0.001, trials=40, step=10, **axes):
    """A cube whose mean error is `error(cube)`, with a shared offset for each trial and independent noise."""
    cube = made_up.teacher_student(trials=trials, **axes)
    rng = np.random.default_rng(0)
    offset = xr.DataArray(rng.normal(0, spread, trials), dims="trial")
    noise = cube.error.copy(data=rng.normal(0, spread, cube.error.shape))
    cube["error"] = (noise + offset + error(cube)).assign_attrs(better="lower")
    cube["rate"] = cube.error
    cube["lam_hat_distance"] = cube.error
    cube.attrs["config"] = json.dumps({"seed": 0, "experiments": {"a": {"eta": axes.get("eta", step)}}})
    return cube


def power(p, without=0.6):
    return lambda cube: (0.2 + 2 * (cube.M.clip(min=1) / 100) ** -p / 10).where(cube.M > 0, without)


def verdicts(**cubes):
    by_role = {role.replace("_", "-"): cube for role, cube in cubes.items()}
    study = PaperCubes(by_role, landscape(next(iter(cubes.values())), 1))
    return {claim.id: claim for claim in claims(study)}


def scaling(error, control=None, **options):
    steps = cube_of(control or error, M=M, eta=[1, 10], **options)
    return verdicts(scaling=cube_of(error, M=M, N=[200, 300], **options), scaling_steps=steps)


def test_a_true_law_holds():
    found = scaling(power(0.5))
    for name in ("b-error-improves-with-M", "b-error-linear-in-root-M", "b-error-better-than-M0"):
        assert found[name].verdict == Verdict.HOLDS
    fit = found["b-error-linear-in-root-M"]
    assert fit.effect == pytest.approx(0.5, abs=0.02)
    assert found["b-error-better-than-M0"].effect == pytest.approx(1 - (0.2 + 0.2 / 32**0.5) / 0.6, abs=0.005)
    assert found["f-labels-linear-in-d"].verdict == Verdict.INCONCLUSIVE


def test_a_false_law_does_not_hold():
    found = scaling(power(1.5, without=0.1))
    assert found["b-error-improves-with-M"].verdict == Verdict.HOLDS
    assert found["b-error-linear-in-root-M"].verdict == Verdict.FAILS
    assert found["b-error-better-than-M0"].verdict == Verdict.FAILS
    assert found["c-rate-better-than-M0"].verdict == Verdict.FAILS


def test_an_effect_of_one_step_size_is_conditional():
    found = scaling(power(0.5), control=lambda cube: 0.3)["b-error-improves-with-M"]
    assert found.verdict == Verdict.CONDITIONAL
    assert "Fails at η = 1" in found.condition


@pytest.mark.parametrize("options", [{"trials": 1}, {"trials": 5}, {"spread": 0.1}])
def test_few_or_noisy_trials_are_inconclusive(options):
    assert scaling(power(0.5), **options)["b-error-linear-in-root-M"].verdict == Verdict.INCONCLUSIVE


def test_a_few_diverged_trials_are_counted_and_many_forbid_a_verdict():
    cube, steps = cube_of(power(0.5), M=M), cube_of(power(0.5), M=M, eta=[1, 10])

    def judged(lost):
        main = made_up.with_status(cube, Status.DIVERGED, M=-1, trial=slice(lost))
        return verdicts(scaling=main, scaling_steps=steps)["b-error-better-than-M0"]

    assert (judged(3).verdict, judged(3).trials) == (Verdict.HOLDS, 37)
    assert judged(20).verdict == Verdict.INCONCLUSIVE
    assert "diverged" in judged(20).condition


def test_a_gain_at_another_step_size_is_not_measured():
    cube = cube_of(power(0.5), M=M)
    cube["eta_used"] = cube.eta_used.where(cube.M > 0, 1.0)
    assert effects.improvement(cube, "error", over="none").obstacle == "the step sizes differ"


def test_supervised_training_gets_its_best_step():
    supervised = cube_of(lambda cube: 0.1 + abs(cube.eta - 2) / 10, M=[0], eta=[1, 2, 5])
    found = effects.over_supervised(cube_of(lambda cube: 0.2, M=M), supervised)
    assert found.value == pytest.approx(-1, abs=0.02)


def test_divergence_is_a_limit_on_lam():
    cube = cube_of(lambda cube: 0.9 - cube.lam / 2, lam=[0.2, 0.4, 0.6, 0.8], N=[100, 200])
    assert effects.excess_at_lam(cube, end=-1).high == 0
    cube = made_up.with_status(cube, Status.DIVERGED, N=0, lam=[2, 3])
    assert effects.excess_at_lam(cube, end=-1).value == pytest.approx(0.15, abs=0.005)
    assert effects.growth_of_best_lam(cube).value == pytest.approx(0.4)


@pytest.mark.parametrize(("exponent", "verdict"), [(1, Verdict.HOLDS), (2, Verdict.FAILS)])
def test_the_phase_boundary_in_d(exponent, verdict):
    def error(cube):
        return xr.where(105 * (cube.d / 10) ** exponent * xr.where(cube.M > 0, 1, 2) < cube.N, 0.005, 0.5)

    axes = {"d": [10, 20, 30], "N": list(range(20, 2000, 20)), "M": [0, 50], "spread": 1e-4, "trials": 10}
    phase = cube_of(error, **axes)
    found = verdicts(phase=phase, phase_steps=cube_of(error, eta=[1], **axes))
    assert found["f-labels-linear-in-d"].verdict == verdict
    assert effects.labels_saved(phase, phase).value == pytest.approx(0.5, abs=0.03)


def test_the_quick_study_is_the_full_one_with_fewer_trials():
    full, quick = (
        yaml.safe_load(studies()[name].read_text())["experiments"] for name in ("paper", "paper-quick")
    )
    assert list(full) == [f"paper-{role}" for role in ROLES]
    assert quick == {
        name.replace("paper", "paper-quick"): entry | {"trials": 20} for name, entry in full.items()
    }


def test_the_shipped_study_gives_every_figure_and_with_two_trials_no_verdict(tmp_path, request):
    experiments = yaml.safe_load(studies()["paper"].read_text())["experiments"]
    shrunk = {name: entry | {"trials": 2, "max_iterations": 3} for name, entry in experiments.items()}
    for name in ("paper-tensor-error", "paper-tensor-success"):
        shrunk[name] |= {"d": 6, "K": 2, "N": [30, 60]}
    in_process.run(tmp_path, shrunk)
    results = tmp_path / "results"
    publish_report(results, Source(), workers=2)
    drawn = {path.stem for path in results.glob("_figures/paper/*.pdf")}
    assert drawn == {*(f"figure_{number}" for number in range(4, 10)), "tensor"}
    ledger = pd.read_csv(results / "claims.csv")
    assert set(ledger.verdict) == {"inconclusive"}
    assert not ledger.control.str.contains("lacks|not been run").any()
    assert ledger.set_index("id").effect["a-linear-in-distance"] == pytest.approx(2, abs=0.05)

    # Another experiment's edit leaves the study as it is, and the page needs no picture shrunk again.
    figure = results / "_figures/paper/figure_9.png"
    before, ledger = figure.stat().st_mtime_ns, (results / "claims.csv").read_bytes()
    in_process.run(tmp_path, {"other": shrunk["paper-signed"]})
    with mock.patch.object(Previews, "add", side_effect=AssertionError):
        publish_report(results, Source())
    assert (figure.stat().st_mtime_ns, (results / "claims.csv").read_bytes()) == (before, ledger)
    request.getfixturevalue("blank_figures")
    in_process.run(tmp_path, {"paper-signed": shrunk["paper-signed"] | {"trials": 3}})
    publish_report(results, Source())
    assert figure.stat().st_mtime_ns != before
