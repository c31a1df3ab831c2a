"""A user's own algorithm or model."""

import warnings

import numpy as np
import pytest
from in_process import command, cube, plan
from project import units
from samples import FAST, blobs, task

from selftrain import replay
from selftrain.core.errors import UserError
from selftrain.pipeline.jobs.job import cause

pytestmark = pytest.mark.usefixtures("alike_pools", "rough_shares")

ONE_ROUND = """
import numpy as np
def once(x, y, pool, teacher, fit):
    rows, labels = np.concatenate([x, pool]), np.append(y, teacher.predict(pool))
    x[:] = pool[:] = 0
    return fit(rows, labels)
"""
MODEL = """
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
def make(copy=True):
    return make_pipeline(MinMaxScaler(copy=copy), LogisticRegression(C=1e+1))
"""
DATA = task("data.npz", N=20, M=[0, 50, 100], trials=2)


@pytest.fixture
def folder(tmp_path):
    np.savez(tmp_path / "data.npz", *blobs())
    return tmp_path


def test_an_own_algorithm_equals_the_built_in_one_that_it_imitates_though_it_spoils_its_rows(folder):
    (folder / "mine.py").write_text(ONE_ROUND)
    options = {"algorithm": ["mine:once", "weighted"], "class_shares": "free", "max_iterations": 1}
    accuracy = cube(folder, DATA | options).accuracy
    np.testing.assert_array_equal(accuracy.sel(algorithm="mine:once"), accuracy.sel(algorithm="weighted"))
    (folder / "mine.py").write_text(f"{ONE_ROUND}\nEDITED = 1")
    assert plan(folder, {"a": DATA | options}).totals == units(train=6)


@pytest.mark.parametrize(
    ("code", "settings", "message"),
    [
        ("def once(x, y): ...", {}, "has no parameter pool"),
        ("def once(pool, fit, rounds): ...", {}, "algorithm_options.rounds is required"),
        ("def once(pool, fit): ...", {"algorithm_options": {"rounds": 2}}, "rounds"),
        ("def once(pool, fit): return 3", {}, "returned int"),
        ("", {"algorithm": "wieghted"}, "weighted"),
    ],
)
def test_a_wrong_algorithm_is_refused_by_name(folder, code, settings, message):
    (folder / "mine.py").write_text(code)
    with pytest.raises(UserError, match=message):
        cube(folder, DATA | {"algorithm": "mine:once"} | settings)


def test_an_algorithms_exception_shows_its_line_and_the_unit(folder):
    (folder / "mine.py").write_text("def once(pool, fit):\n    return fit(pool, [0])")
    with pytest.raises(ValueError, match="a label each") as raised:
        cube(folder, DATA | {"algorithm": "mine:once"})
    assert all(words in cause(raised.value) for words in ('mine.py", line 2', "trial 0", "M = 50"))


def test_an_estimator_that_works_in_place_spoils_no_other_cell(folder):
    (folder / "mine.py").write_text(MODEL)
    accuracy = cube(folder, DATA | {"model": "mine:make", "model_options.copy": [True, False]}).accuracy
    np.testing.assert_array_equal(*accuracy.transpose("model_options.copy", ...))


def test_an_estimators_global_draws_depend_on_the_trial_alone(folder):
    (folder / "mine.py").write_text(
        "import numpy as np\nfrom sklearn.linear_model import LogisticRegression\n"
        "class Noisy(LogisticRegression):\n"
        "    def fit(self, x, y): return super().fit(x + np.random.normal(size=x.shape), y)\n"
        "def make(unused): return Noisy(C=np.random.rand())"
    )
    accuracy = cube(folder, DATA | {"model": "mine:make", "model_options.unused": [0, 1]}).accuracy
    np.testing.assert_array_equal(*accuracy.transpose("model_options.unused", ...))


def test_an_edited_model_reruns_and_until_then_export_and_replay_warn(folder):
    settings = DATA | {"model": "selftrain_models:make", "M": 50}
    (module := folder / "selftrain_models.py").write_text(MODEL)
    before = cube(folder, settings)
    with warnings.catch_warnings(action="error"):
        replay(folder / "results/a/cube.nc", trial=0)
    module.write_text(MODEL.replace("1e+1", "1e-6"))
    with pytest.warns(UserWarning, match="changed code: selftrain_models:make"):
        replay(folder / "results/a/cube.nc", trial=0)
    said = command(folder, "export", "a", "model")
    assert "changed code: selftrain_models:make" in said and "%" not in said
    assert not cube(folder, settings).accuracy.equals(before.accuracy)


WEIGHING = """
import numpy as np
def weigh(x, y, pool, teacher, fit, weight):
    rows, wrong = np.concatenate([x, pool]), np.append(y, 1 - teacher.predict(pool))
    return fit(rows, wrong, weights=np.append(np.ones(len(y)), np.full(len(pool), weight)))
"""


@pytest.mark.parametrize("model", [{"model": "logistic"}, {"model": "mlp", "model_options": FAST}], ids=str)
def test_weights_decide_how_much_a_row_counts(folder, model):
    (folder / "mine.py").write_text(WEIGHING)
    settings = DATA | model | {"algorithm": "mine:weigh", "M": 100}
    found = cube(folder, settings | {"algorithm_options.weight": [0, 5]}).squeeze()
    ignored, heavy = found.accuracy.transpose("algorithm_options.weight", ...)
    assert heavy.max() < 0.45 and ignored.min() > 0.6
    if model["model"] == "logistic":
        np.testing.assert_allclose(ignored, found.baseline_accuracy[0], atol=0.01)
    with pytest.raises(ValueError, match="finite weights from 0 up"):
        cube(folder, settings | {"algorithm_options": {"weight": -1}})
