import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from selftrain.cli.bounds import app
from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.generate import draw_network


def text(*arguments):
    done = CliRunner().invoke(app, ["hypotheses", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def strict(*arguments):
    return json.loads(text(*arguments, "--json"), parse_constant=pytest.fail)


def test_the_papers_own_setting_meets_no_theorem():
    answer = strict()
    sigma = np.linalg.svd(np.random.default_rng(0).uniform(-1, 1, (2000, 50, 10)), compute_uv=False)
    ratios = sigma / sigma[:, -1:]
    n_star = ratios[:, 0] ** 2 * ratios.prod(axis=1) * 10**3 * 11.008**2 * 50
    assert answer["quantities"]["n_star"] == pytest.approx(np.median(n_star), rel=0.3)
    assert answer["quantities"]["lam_hat"] == pytest.approx(0.3**0.5)
    assert [finding["applies"] for finding in answer["theorems"].values()] == [False] * 3
    for words in ("Theorem 1 does not apply", "NOT MET  enough labels N", "Orders of growth"):
        assert words in text()


def test_a_setting_inside_the_hypotheses_is_told_so():
    options = "--d 10 --K 4 --N 920000 --M 1000000 --lam 0.98 --init-radius 1e-4 --kappa 2 --gamma 3"
    assert text(*options.split()).count("applies, up to") == 3


def test_a_negative_rho_is_reported_as_it_is():
    quantities = strict("--delta-tilde", 2)["quantities"]
    assert quantities["rho_tilde"] == pytest.approx(2 - 2 / np.pi - 4)
    assert quantities["mu"] is quantities["n_star"] is None
    assert "μ is undefined" in text("--delta-tilde", 2)


@pytest.mark.parametrize(
    "options",
    ["--M 0", "--M 0 --lam 1", "--K 60", "--K 1 --d 1", "--lam 1e-300", "--kappa 1e100 --gamma 1e100"],
)
def test_edge_settings_give_a_verdict_and_strict_json(options):
    assert strict(*options.split())["theorems"]["Theorem 2"]["applies"] is False
    assert "nan" not in text(*options.split())


def test_a_config_is_counted_in_full_and_listed_in_part(tmp_path):
    sweep = {"d": 8, "K": 2, "trials": 3, "M": 100, "N": list(range(100, 200)), "noise": [0, 1]}
    path = tmp_path / "config.yaml"
    path.write_text(json.dumps({"seed": 7, "experiments": {"a": sweep}}))
    tally = strict(path, "--limit", 2)["experiments"]["a"]
    assert (tally["cells"], len(tally["first_cells"])) == (200, 2)
    assert tally["theorems"]["Theorem 2"]["not_met"]["exact labels"] == 100
    network = {"d": 8, "K": 2, "weight_bound": 2.5, "signed": False}
    kappas = [np.linalg.cond(draw_network(7, trial, "teacher", network)[0]) for trial in range(3)]
    assert tally["first_cells"][0]["quantities"]["kappa"] == pytest.approx(np.median(kappas), rel=1e-5)
    assert "applies in 0 of 200 cells" in text(path)
    assert len(text(path).splitlines()) < 40


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--lam 1.5", "--lam 1.5 should be less than or equal to 1, or 'paper'"),
        ("--N 0", "--N 0 should be greater"),
        ("--delta-tilde nan", "--delta-tilde nan should be a finite"),
        ("--kappa 0.5", "--kappa 0.5 should be between"),
        ("--log-q 0", "--log-q 0 should be between"),
        ("--seed -1", "--seed -1"),
        ("--d 100000 --K 1000", "Give --kappa and --gamma"),
        ("demo --N 5", "--N cannot go with demo"),
        ("missing.yaml", "no such config"),
    ],
)
def test_a_mistake_names_the_option(options, words):
    with pytest.raises(UserError, match=words):
        text(*options.split())


def test_help_and_planning_do_not_wait_for_numpy():
    code = "import sys, selftrain.cli.bounds, selftrain.tasks.teacher_student.task; "
    code += "print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
