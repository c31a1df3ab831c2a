import in_process
import pytest
from project import TINY
from samples import write_pets

from selftrain.pipeline.plan.reasons import reasons

pytestmark = pytest.mark.usefixtures("blank_figures", "rough_shares")


def why(folder, experiment, **options):
    return reasons(in_process.plan(folder, {"a": experiment}, **options))["a"]


@pytest.mark.parametrize(
    ("edit", "options", "said"),
    [
        ({"M": [0, 20, 40]}, {}, ["a new value of M: 20"]),
        ({"N": [30, 50], "M": 40}, {}, ["a removed value of M: 0", "a new value of N: 50"]),
        ({"trials": 5}, {}, ["more trials: 3 → 5"]),
        ({"eta": 0.5}, {}, ["a changed setting, eta: auto → 0.5"]),
        ({}, {"seed": 1}, ["a changed setting, seed: 0 → 1"]),
        ({"title": "Other"}, {}, ["a new title"]),
        ({}, {"recompute": "train"}, ["--recompute train"]),
        ({}, {}, ["figures or tables are missing or edited"]),
    ],
)
def test_an_edit_is_named(tmp_path, edit, options, said):
    assert why(tmp_path, TINY) == ["a new experiment"]
    in_process.run(tmp_path, {"a": TINY})
    assert why(tmp_path, TINY | edit, **options) == said


def test_damage_is_named(tmp_path):
    in_process.run(tmp_path, {"a": TINY})
    next(tmp_path.glob("results/store/train/*/*.npz")).unlink()
    assert why(tmp_path, TINY) == ["stored units are missing or damaged"]
    (tmp_path / "results/a/cube.nc").write_text("no cube")
    assert why(tmp_path, TINY) == ["the cube is damaged"]


def test_a_changed_file_and_the_users_changed_code_are_named(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    write_pets(tmp_path, "pets.csv")
    (tmp_path / "reasoned.py").write_text("from sklearn.naive_bayes import GaussianNB as make\n")
    experiment = {
        "task": "classification",
        "dataset": "pets.csv",
        "model": "reasoned:make",
        "trials": 1,
    }
    in_process.run(tmp_path, {"a": experiment})
    (tmp_path / "reasoned.py").write_text("from sklearn.naive_bayes import BernoulliNB as make\n")
    (tmp_path / "pets.csv").write_bytes((tmp_path / "pets.csv").read_bytes() + b"\n")
    assert why(tmp_path, experiment) == ["changed code: reasoned:make", "a changed file: pets.csv"]
