import json
import math
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from selftrain.cli.bounds import app
from selftrain.core.errors import UserError

POOL = "pool --k 2 --epsilon 0.01 --noise-ratio 0.5"
TEACHER = "teacher --k 2 --epsilon 0.01 --noise-ratio 0.5 --pool 1e5"
CERTIFICATE = "certificate --clean-error 0.02 --random-error 0.48 --k 2 --m 10000 --n 40000"


def output(command):
    done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def text(command):
    return " ".join(output(command).split())


def strict(command):
    return json.loads(output(f"{command} --json"), parse_constant=pytest.fail)


def values(group):
    return {name: finding["value"] for name, finding in group.items()}


def test_pool_gives_theorem_4_and_the_least_pools_for_a_target():
    assert values(strict(POOL)["claimed"]) == {"required_pool": 2_009_985}
    assert "2,009,985" in text(POOL)
    answer = strict(f"{POOL} --target 0.1")
    m = (8 / 0.07) ** 2 * math.log(80)
    assert values(answer["proved"]) == {"pool_for_best_error": math.ceil(3 * m)}
    assert answer["claimed"]["pool_for_fixed_point"]["value"] == math.ceil(m * 0.9 / (1 / 3 - 0.1))
    assert 0.1 < answer["claimed"]["required_teacher"]["value"] < 1 / 3


def test_teacher_keeps_the_claims_apart_from_what_is_proved():
    answer = strict(f"{TEACHER} --risk 0.1")
    assert values(answer["proved"]) == pytest.approx({"best_error": 0.121725}, rel=1e-5)
    claimed = values(answer["claimed"])
    largest = claimed.pop("required_teacher")
    expected = {"max_teacher_risk": 1 / 3, "fixed_point": 0.142186, "max_random_labels": 25925.9}
    expected |= {"one_step": 0.134006, "theorem3_ratio": 0.134006 / 0.121725}
    assert claimed == pytest.approx(expected, rel=1e-5)
    assert "no improvement" not in text(f"{TEACHER} --risk {largest - 1e-6}")
    assert "no improvement" in text(f"{TEACHER} --risk {largest + 1e-6}")
    proved, claims = text(f"{TEACHER} --risk 0.1").split("Only claimed")
    assert "0.121725" in proved and "true labels" in proved
    assert "0.134006" in claims and "can exceed" in claims
    assert "one_step" not in strict(TEACHER)["claimed"]


def test_a_certificate_states_its_confidence_and_assumption():
    answer = strict(CERTIFICATE)
    assert values(answer["proved"]) == pytest.approx({"theorem1": 0.142758, "theorem2": 0.227466}, abs=5e-7)
    assert answer["confidence"] == 0.95
    assert "claimed" not in answer and "Assumption 1" in answer["notes"]["proved"]
    for words in ("0.142758", "95%", "Assumption 1", "true labels", "--teacher-error"):
        assert words in text(CERTIFICATE)
    surer = strict(f"{CERTIFICATE} --failure-probability 0.001")
    assert surer["confidence"] == 0.999 and surer["proved"]["theorem1"]["value"] > 0.15


def test_a_certificate_on_pseudo_labels_adds_the_teachers_error():
    command = f"{CERTIFICATE} --teacher-error 0.1"
    assert values(strict(command)["proved"]) == pytest.approx(
        {"theorem1": 0.242758, "theorem2": 0.327466}, abs=5e-7
    )
    assert "0.142758 of disagreement" in text(command)


@pytest.mark.parametrize(
    ("command", "name", "status", "words"),
    [
        (f"{POOL} --k 10 --noise-ratio 0.25", "required_pool", "infeasible", "No pool is large enough"),
        (f"{POOL} --target 0.02", "pool_for_best_error", "infeasible", "must be above"),
        (f"{POOL} --target 0.02", "pool_for_fixed_point", "infeasible", "must be above"),
        (f"{POOL} --target 0.5", "pool_for_best_error", "vacuous", "guessing"),
        (f"{TEACHER} --risk 0.4", "one_step", "infeasible", "is not below"),
        (f"{TEACHER} --risk 0.33", "one_step", "vacuous", "guessing"),
        (f"{TEACHER} --risk 0.1 --epsilon 0", "theorem3_ratio", "infeasible", "above 0"),
        (f"{TEACHER} --pool 1000", "fixed_point", "infeasible", "too small"),
        (f"{TEACHER} --pool 1000", "best_error", "vacuous", "guessing"),
        (f"{CERTIFICATE} --n 10000", "theorem2", "infeasible", "fewer random labels"),
        (f"{CERTIFICATE} --random-error 1 --teacher-error 1", "theorem1", "infeasible", "negative"),
        (f"{CERTIFICATE} --teacher-error 0.4", "theorem1", "vacuous", "guessing"),
    ],
)
def test_infeasible_and_vacuous_cases_are_results_with_a_reason(command, name, status, words):
    answer = strict(command)
    finding = (answer.get("proved", {}) | answer.get("claimed", {}))[name]
    assert finding["status"] == status and words in finding["reason"]
    assert (finding["value"] is None) == (status == "infeasible")
    assert f"{status.capitalize()}. {finding['reason']}" in text(command)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"{POOL} --k 1", "--k 1 should be a whole number"),
        (f"{POOL} --noise-ratio 1", "--noise-ratio 1.0 should be above 0 and below 1"),
        (f"{POOL} --c1 0.2", "--c1 0.2 should be below --c2 0.1"),
        (f"{POOL} --epsilon 0.5 --target nan", "--target nan"),
        (f"{TEACHER} --pool inf", "--pool inf"),
        (f"{TEACHER} --risk -1", "--risk -1"),
        (f"{CERTIFICATE} --m 0", "--m 0"),
        (f"{CERTIFICATE} --teacher-error 2", "--teacher-error 2"),
        (f"{CERTIFICATE} --failure-probability 0", "--failure-probability 0"),
    ],
)
def test_a_mistake_names_the_option(command, words):
    with pytest.raises(UserError, match=words):
        output(command)


def test_a_mistake_exits_without_a_traceback():
    command = [sys.executable, "-m", "selftrain", "bounds", *POOL.split(), "--epsilon", "nan", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "error: --epsilon nan should be between 0 and 1.\n"
