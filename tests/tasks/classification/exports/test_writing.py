import json
import re
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from in_process import cube, run
from samples import FAST, pictures, task, write_pets
from sklearn.datasets import load_digits

from selftrain.cli.export import export_model
from selftrain.core.errors import SelftrainWarning, UserError

pytestmark = [
    pytest.mark.usefixtures("rough_shares", "alike_pools", "one_fold"),
    pytest.mark.usefixtures("inside"),
]


@pytest.fixture
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(out, *at, name="a", folder=None, force=False):
    export_model(name, out, list(at), folder=folder, device="cpu", force=force)
    return pd.read_csv(out / "predictions.csv")


def by_the_readme(out, rows):
    """The labels that the README's own code gives for the expression `rows`, without this package."""
    (code,) = re.findall(r"```python\n(.*?)```", (out / "README.md").read_text(), re.DOTALL)
    script = (
        "import sys; sys.modules['selftrain'] = None\nimport json, numpy as np, pandas as pd\n"
        f"rows = {rows}\n{code}\nprint(json.dumps(np.array(labels).tolist()))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=out, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("model", [{"model": "logistic"}, {"model": "mlp", "model_options": FAST}], ids=str)
def test_a_tables_model_loads_alone_and_gives_the_predictions(tmp_path, model):
    table = write_pets(tmp_path)
    cube(tmp_path, task(id="tag", N=30, M=100, max_iterations=2, **model))
    predictions = export(tmp_path / "out", "M=100")
    assert list(predictions) == ["id", "label", "confidence", "unusual"]
    assert predictions["id"].tolist() == table["tag"][table["label"].isna()].tolist()
    assert predictions["confidence"].between(0.5, 1).all()
    rows = "pd.read_csv('../data.csv').query('label != label').iloc[:, ::-1]"
    assert by_the_readme(tmp_path / "out", rows) == predictions["label"].tolist()
    assert "all 120 labeled rows, and 100 unlabeled rows" in (tmp_path / "out/README.md").read_text()


@pytest.mark.parametrize("model", [{"model": "logistic"}, {"model": "cnn", "model_options": FAST}], ids=str)
def test_an_image_model_loads_alone_and_gives_the_predictions(tmp_path, model):
    x, y = pictures()
    np.savez(tmp_path / "data.npz", x=x[:40], y=np.array(["dark", "light"])[y[:40]])
    np.save(tmp_path / "pool.npy", x[40:])
    cube(tmp_path, task("data.npz", unlabeled="pool.npy", max_iterations=1, trials=1, **model))
    predictions = export(tmp_path / "out", "M=40")
    rows = "np.load('../pool.npy')" + ".reshape(40, -1)" * (model["model"] == "logistic")
    assert by_the_readme(tmp_path / "out", rows) == predictions["label"].tolist() == ["dark", "light"] * 20


def test_each_row_read_alone_gets_the_confidence_that_it_has_in_the_whole_table(tmp_path):
    table = write_pets(tmp_path)
    cube(tmp_path, task(id="tag"))
    predictions, model = export(tmp_path / "out"), joblib.load(tmp_path / "out/model.joblib")
    unlabeled = table[table["label"].isna()].reset_index(drop=True)
    # Alone, a missing text is read as a number, and so is the category "2".
    for awkward in (unlabeled["coat"].isna(), unlabeled["weight"].isna(), unlabeled["litters"] == "2"):
        row = unlabeled[awkward].head(1)
        row.to_csv(tmp_path / "row.csv", index=False)
        confidence = model.predict_proba(pd.read_csv(tmp_path / "row.csv")).max()
        assert confidence == pytest.approx(predictions["confidence"][row.index[0]], abs=1e-5)


def test_without_a_shown_gain_the_model_is_labeled_only_unless_a_cell_is_chosen(tmp_path, capsys):
    write_pets(tmp_path)
    cube(tmp_path, task(id="tag", M=[50, 120], trials=1))
    default = export(tmp_path / "default")
    assert "Exporting the labeled-only model" in capsys.readouterr().out
    pd.testing.assert_frame_equal(default, export(tmp_path / "none", "M=0"))
    assert not default.equals(export(tmp_path / "some", "M=50"))
    assert "and 50 unlabeled rows" in capsys.readouterr().out


def test_with_a_shown_gain_the_model_is_self_trained(tmp_path, capsys):
    x, y = load_digits(return_X_y=True)
    np.savez(tmp_path / "data.npz", x=x[:50], y=y[:50])
    np.savez(tmp_path / "test.npz", x=x[50::2], y=y[50::2])
    np.save(tmp_path / "pool.npy", x[51::2])
    cube(tmp_path, task("data.npz", unlabeled="pool.npy", test="test.npz", model="lda", trials=3))
    helped = export(tmp_path / "out")
    assert "and 873 unlabeled rows" in capsys.readouterr().out
    alone = export(tmp_path / "alone", "M=0")
    assert (helped["label"] == y[51::2]).mean() > (alone["label"] == y[51::2]).mean()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("algorithm", ["pseudo_label", "randomized", "certify"])
def test_the_other_algorithms_export_the_model_that_made_the_predictions(tmp_path, algorithm):
    table = write_pets(tmp_path)
    cube(tmp_path, task(id="tag", algorithm=algorithm, max_iterations=2, trials=1))
    predictions, model = export(tmp_path / "out", "M=120"), joblib.load(tmp_path / "out/model.joblib")
    confidence = model.predict_proba(table[table["label"].isna()]).max(axis=1)
    np.testing.assert_allclose(confidence, predictions["confidence"], atol=1e-5)


def test_mistakes_are_named_and_an_export_is_replaced_only_when_forced(tmp_path):
    write_pets(tmp_path)
    run(tmp_path, {"a": task(id="tag"), "drawn": task("two_gaussians", N=10, M=10)})
    out = tmp_path / "out"
    for at, name, message in [
        (["M=7"], "a", "the cube has only M"),
        (["size=7"], "a", "should be AXIS=VALUE"),
        ([], "b", "The published experiments are: a, drawn"),
        ([], "drawn", "nothing to export"),
    ]:
        with pytest.raises(UserError, match=message):
            export(out, *at, name=name)
    assert not out.exists()
    first = export(out)
    with pytest.raises(UserError, match="--force"):
        export(out)
    write_pets(tmp_path, seed=1)
    with pytest.warns(SelftrainWarning, match="Changed since the cube was made"):
        assert not export(out, force=True).equals(first)
