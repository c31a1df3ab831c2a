import pytest
from project import NO_FIGURES, TINY, units

from selftrain.core.errors import UserError
from selftrain.pipeline.config.parser import load_config

CONFIG = """
experiments:
  a: &a {N: 20, M: [0, 40], λ: 0.5, trials: 3}
  b: *a
  c: {task: classification, dataset: digits, N: 20, model_options: {C: 2, tol: 0.1}}
"""


def loaded(folder, *assignments):
    (folder / "config.yaml").write_text(CONFIG, "utf-8")
    return load_config([folder / "config.yaml"], assignments=assignments)


def test_values_are_spelled_as_in_yaml_and_reach_one_experiment(tmp_path):
    given = ["a.M=[0, 1e3]", "a.lam=0.9", "a.title='1: x=y'", "a.history=true", "a.trials=1", "a.trials=7"]
    config = loaded(tmp_path, *given, "seed=4", "experiments.b.N=2*d")
    a, b, _ = config.experiments
    assert (a.values("M"), a.base.lam, a.title, a.base.history, a.trials) == (
        [0, 1000],
        0.9,
        "1: x=y",
        True,
        7,
    )
    assert (b.values("M"), b.base.lam, b.trials, b.base.N, config.seed) == ([0, 40], 0.5, 3, "2*d", 4)


def test_a_pattern_reaches_several_and_an_option_can_be_swept(tmp_path):
    config = loaded(tmp_path, "*.trials=2", "c.model_options.C=[1, 3]")
    assert [experiment.trials for experiment in config.experiments] == [2, 2, 2]
    assert [cell.model_options for cell in config.experiments[2].cells()] == [
        {"C": C, "tol": 0.1} for C in (1, 3)
    ]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("a.trials", "should be EXPERIMENT.SETTING=VALUE"),
        ("a..N=1", "should be EXPERIMENT.SETTING=VALUE"),
        ("a.N=", "should be EXPERIMENT.SETTING=VALUE"),
        ("trials=5", "name the experiment too, as in a.trials=5"),
        ("z.trials=5", "there is no experiment z. The config has: a, b, c"),
        ("a.M=[0, 1", "--set a.M=.*not valid YAML"),
        ("a.trails=5", "with --set: experiments.a.trails = 5 .* Did you mean trials"),
        ("a.trials=0", "with --set: experiments.a.trials = 0 should be"),
        ("a.device=cpu", "It belongs at the top of the config"),
        ("a.dataset=x", "It belongs in an experiment with task: classification"),
        ("c.label_errors=0.1", "is not a known setting.\n"),
        ("c.imbalance=2", "is not a known setting.\n"),
    ],
)
def test_a_mistake_is_named_and_no_suggestion_misleads(tmp_path, assignment, message):
    with pytest.raises(UserError, match=message):
        loaded(tmp_path, assignment)


def test_run_and_plan_take_it_and_leave_the_file_alone(project):
    before = project.write({"a": TINY}).folder.joinpath("config.yaml").read_bytes()
    assert project.pending("--set", "a.trials=1") == units(1, 1, 2)
    said = project.selftrain("run", "--set", "a.trials=2", "--set=a.M=0", *NO_FIGURES).stdout
    assert "results/a/cube.nc is up to date" in said and "Not up to date" not in said
    assert project.cube().status.size == 2 and project.pending() == units(1, 1, 4)
    assert (project.folder / "config.yaml").read_bytes() == before
