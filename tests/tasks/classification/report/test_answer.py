import json
import re

import made_up
import numpy as np
import pytest
import scipy.stats

import selftrain
from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.stats.summary import summarize
from selftrain.tasks.classification.report.answer.advice import advice
from selftrain.tasks.classification.report.answer.classes import class_warnings
from selftrain.tasks.classification.report.answer.context import context
from selftrain.tasks.classification.report.answer.verdict import answer
from selftrain.tasks.classification.report.section import caveats

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")

T = scipy.stats.t.ppf(0.975, 9)


@pytest.mark.parametrize(
    ("gain", "spread", "verdict", "opening"),
    [
        (0.05, 0.01, "gain", "Unlabeled data helps:"),
        (-0.05, 0.01, "loss", "Unlabeled data hurts:"),
        (0.001, 0.005, "no gain", "Unlabeled data brings no gain:"),
        (0.004, 0.005, "too little evidence", "There is too little evidence"),
        (-0.01, 0.03, "too little evidence", "There is too little evidence"),
    ],
)
def test_the_verdict_follows_nadeau_and_bengios_interval(gain, spread, verdict, opening):
    cube = made_up.self_trained(gain, spread=spread, test_ratio=0.3)
    found = answer(cube)
    margin = T * spread * np.sqrt(1 / 10 + 0.3)
    assert [found.gain.value, found.gain.low, found.gain.high] == pytest.approx(
        [gain, gain - margin, gain + margin]
    )
    assert found.verdict == verdict
    said = advice(cube, found).findings
    assert said[0].startswith(opening)
    assert f"use the {'self-trained' if verdict == 'gain' else 'labeled-only'} model, and expect" in said[0]
    assert bool(re.search("Try |would settle", said[-1])) == (verdict != "gain")


@pytest.mark.parametrize("gain", [0.001, 0.004])
def test_advice_that_rests_on_an_estimate_does_not_deny_it(gain):
    cube = made_up.self_trained(gain, spread=0.005, algorithm=["auto"])
    headline = advice(cube, answer(cube)).findings[0]
    assert "use the self-trained model" in headline and not re.search("no gain|too little", headline)


def test_the_sentence_gives_both_scores_the_interval_the_sizes_and_the_metric():
    cube = made_up.self_trained(0.05, spread=0.01, imbalanced=True, M=[1200], N=[50])
    found = answer(cube.assign_attrs(pools=json.dumps({"a": {"counts": [70, 30]}})))
    assert found.metric == "balanced_accuracy"
    assert found.sentence == (
        "Each trial trained on 50 of the 100 labeled rows and 1,200 unlabeled ones. On other rows, "
        "self-training took the balanced accuracy from 80.0% to 85.0%: +5.0 points (95% interval +3.6 to "
        "+6.4, 10 trials)."
    )
    assert found.remarks[0].startswith("Balanced accuracy leads because")


def test_a_fixed_test_sets_own_error_is_added_and_more_trials_do_not_shrink_it():
    found = answer(made_up.self_trained(0.01, spread=0, row_error=0.01, fixed_test=1, trials=200))
    assert found.gain.high - found.gain.value == pytest.approx(0.0196, abs=1e-5)
    assert found.verdict == "too little evidence"


def test_equal_gains_in_every_trial_are_still_as_uncertain_as_their_test_rows():
    found = answer(made_up.self_trained(0.05, spread=0, row_error=0.05))
    assert found.gain.high - found.gain.value == pytest.approx(T * 0.05 * np.sqrt(0.4))


@pytest.mark.parametrize("imbalanced", [False, True])
@pytest.mark.parametrize(("rows", "verdict"), [(20, "too little evidence"), (2000, "no gain")])
def test_agreeing_on_every_test_row_shows_no_gain_only_if_there_are_many(rows, verdict, imbalanced):
    cube = made_up.self_trained(0, spread=0, row_error=0, imbalanced=imbalanced)
    for name in ("accuracy", "balanced_accuracy", "recall"):
        for variable in (name, f"baseline_{name}"):
            cube[variable][...] = 0.8 + cube["trial"] % 3 / rows
    assert answer(cube).verdict == verdict


def test_exact_scores_of_fresh_data_get_the_plain_t_interval():
    cube = made_up.self_trained(0.05, spread=1e-5, row_error=0, test_ratio=0)
    found = answer(cube)
    assert found.gain.high - found.gain.value == pytest.approx(T * 1e-5 / np.sqrt(10))


def test_one_trial_decides_nothing():
    found = answer(made_up.self_trained(0.1, trials=1))
    assert (found.verdict, found.gain.value) == ("too little evidence", pytest.approx(0.1))
    assert np.isnan([found.gain.low, found.gain.high]).all()
    assert "raise trials" in found.sentence


@pytest.mark.parametrize("fixed_test", [0, 1])
def test_the_interval_covers_the_true_gain_when_trials_reuse_rows(fixed_test):
    sets, rows, tested, trials, random = 400, 200, 50, 30, np.random.default_rng(0)
    cube = made_up.self_trained(
        trials=trials, test_ratio=tested / (rows - tested), fixed_test=fixed_test, dataset=list(range(sets))
    )
    changes = random.choice([-1, 0, 1], (sets, 1, rows), p=[0.05, 0.86, 0.09])
    splits = random.random((sets, 1 if fixed_test else trials, rows)).argsort()[..., :tested]
    seen = np.take_along_axis(changes, splits, -1)[:, None, None, None, None]
    cube["accuracy"][...] = cube["baseline_accuracy"] + seen.mean(axis=-1)
    cube["accuracy_gain_se"][...] = seen.std(axis=-1, ddof=1) / np.sqrt(tested)
    gain = selftrain.paired_gain(cube)
    assert 0.9 < ((gain["ci_low"] < 0.04) & (gain["ci_high"] > 0.04)).mean() < 0.995


def test_the_cell_is_the_largest_M_and_N_even_where_others_gain_more():
    cube = made_up.self_trained(lambda c: 0.05 * (c["N"] == 50), M=[0, 10, 20], N=[50, 300], flag=[True])
    found = answer(cube)
    expected = {"flag": True, "M": 20, "N": 300, "lam": 0.5, "delta_tilde": 1.0}
    assert json.dumps(found.cell) == json.dumps(expected)
    assert found.verdict == "no gain"
    assert "optimistic" not in found.sentence
    assert "a gain at N = 50 (+5.0); no gain at N = 300" in context(cube, found)[0]


def test_the_best_of_several_settings_is_called_optimistic_and_has_a_wider_interval():
    found = answer(made_up.self_trained(lambda c: 0.05 - abs(c["lam"] - 0.4) / 10, lam=[0.2, 0.4, 0.6, 0.8]))
    assert found.cell["lam"] == 0.4
    assert found.gain.high - 0.05 == pytest.approx(scipy.stats.t.ppf(1 - 0.025 / 4, 9) * 0.005 * np.sqrt(0.4))
    assert "best of 4 settings (lam = 0.4), so it is optimistic" in found.sentence


def two_models(gain):
    """The weak model goes from 70% to 80%, and the strong one starts at 90%."""
    return made_up.self_trained(
        lambda c: 0.1 + (gain - 0.1) * (c["model"] == "strong"),
        baseline=lambda c: 0.7 + 0.2 * (c["model"] == "strong"),
        model=["weak", "strong"],
    )


def test_a_weak_baseline_does_not_make_a_model_the_best():
    found = answer(two_models(0))
    assert (found.cell["model"], found.verdict) == ("strong", "no gain")


def test_a_gain_is_qualified_where_another_model_does_better_on_labels_alone():
    cube = two_models(-0.15)
    assert context(cube, answer(cube)) == [
        "Of the 2 settings at the largest M and N, there is a gain in 1, a loss in 1.",
        "Labeled rows alone score higher still at model = strong: 90.0%.",
    ]


def test_the_survivors_of_divergence_show_no_gain_and_are_not_chosen():
    cube = made_up.with_status(two_models(0.05), Status.DIVERGED, model=1, trial=[0, 1, 2])
    assert answer(cube).cell["model"] == "weak"
    alone = answer(cube.isel(model=[1]))
    assert alone.verdict == "too little evidence"
    assert "3 of 10 trials that diverged" in alone.sentence


def test_a_partial_cube_keeps_its_cell_and_says_that_it_is_partial():
    cube = made_up.with_status(made_up.self_trained(M=[10, 20]), Status.NOT_COMPUTED, trial=[8, 9])
    assert "in the trials computed so far" in advice(cube, answer(cube)).findings[0]
    assert caveats(cube, summarize(cube)).warnings == [
        "These results are partial: 16 of 20 trials are computed."
    ]
    found = answer(made_up.with_status(cube, Status.NOT_COMPUTED, M=1))
    assert (found.cell["M"], found.verdict) == (20, "too little evidence")


def test_a_cube_without_a_baseline_is_refused():
    with pytest.raises(UserError, match="no labeled-only baseline"):
        answer(made_up.teacher_student(M=[0, 10]))


def test_collapsed_and_unfound_classes_are_named_and_an_untested_one_is_not():
    cube = made_up.self_trained(classes=[1, 2, 3, 4], class_shares=["labeled", "free"], lam=[0.5])
    cube["accuracy"].loc[{"class_shares": "labeled"}] += 0.01
    assert class_warnings(cube, answer(cube), self_trained=True) == {}
    cube["recall"].loc[{"class": 1, "class_shares": "free"}] = 0.02
    for name in ("recall", "baseline_recall"):
        cube[name].loc[{"class": 2}] = 0
        cube[name].loc[{"class": 3}] = np.nan
    unfound, elsewhere = class_warnings(cube, answer(cube), self_trained=True).values()
    assert "never finds class “2” (labeled-only 0.0%, self-trained 0.0%)." in unfound
    assert elsewhere.endswith("class “1” (labeled-only 82.0%, self-trained 2.0%) at class_shares = free.")
    free = cube.isel(class_shares=[1])
    assert (
        "recall collapses for class “1”"
        in class_warnings(free, answer(free), self_trained=True)["recall_collapses"]
    )


def test_a_recipe_of_one_round_is_not_said_to_have_stopped_early():
    cube = made_up.with_status(made_up.self_trained(), Status.HIT_MAX_ITERATIONS)
    assert "10 of 10 trials (100%) used every round" in caveats(cube, summarize(cube)).details[0]
    cube["iterations"][...] = 1
    assert caveats(cube, summarize(cube)).details == []


def test_the_summary_and_the_fit_allow_for_reused_rows():
    fresh, reused = (made_up.self_trained(test_ratio=ratio, M=[10, 40, 90]) for ratio in (0, 0.3))
    for analyse, name in ((summarize, "accuracy"), (selftrain.scaling_fit, "slope")):
        narrow, wide = (
            (found[f"{name}_ci_high"] - found[f"{name}_ci_low"]).to_numpy()
            for found in (analyse(fresh), analyse(reused))
        )
        assert wide == pytest.approx(np.sqrt(1 + 10 * 0.3) * narrow)


@pytest.mark.parametrize(("fixed_test", "lowest"), [(0, 0.6), (1, 0.5)])
def test_a_lead_within_a_fixed_test_sets_error_makes_no_lam_the_best(fixed_test, lowest):
    cube = made_up.self_trained(
        lambda c: c["lam"] / 20, spread=0.0005, row_error=0.01, fixed_test=fixed_test, lam=[0.5, 0.6]
    )
    best = selftrain.best_lam(cube)
    assert (best["best_lam"].item(), best["best_lam_ci_low"].item()) == (0.6, lowest)


def test_a_class_that_only_self_training_finds_gets_no_warning_if_that_model_is_advised():
    cube = made_up.self_trained()
    cube["baseline_recall"].loc[{"class": "cat"}] = 0
    assert class_warnings(cube, answer(cube), self_trained=True) == {}
    assert list(class_warnings(cube, answer(cube), self_trained=False)) == ["class_never_found"]


def test_where_every_row_has_a_label_neither_model_is_advised_for_use():
    cube = made_up.self_trained(N=[30]).assign_attrs(pools=json.dumps({"a": {"counts": [50, 50]}}))
    said = advice(cube, answer(cube))
    assert said.findings[0].startswith("Unlabeled data helps: from 30 labels, expect the self-trained model")
    assert "trains on all the labels" in said.steps[0]
