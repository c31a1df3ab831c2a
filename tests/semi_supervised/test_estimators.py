"""Users' models work as they do in scikit-learn."""

import joblib
import numpy as np
import pandas as pd
import pytest
from exporting import assert_bare_model_agrees, export, predict
from in_process import cube, plan
from samples import task, write_pets
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import all_estimators

from selftrain import replay
from selftrain.core.errors import UserError
from selftrain.tasks.classification.report.answer.advice import advice
from selftrain.tasks.classification.report.answer.verdict import answer

pytestmark = [
    pytest.mark.usefixtures("rough_shares", "alike_pools", "one_fold"),
    pytest.mark.filterwarnings("ignore"),
]

MODELS = """
import importlib
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

def listed(module, name):
    kind, inner = getattr(importlib.import_module(module), name), LogisticRegression()
    if name in ("StackingClassifier", "VotingClassifier"):
        return kind([("a", inner), ("b", DecisionTreeClassifier(max_depth=2))])
    try:
        model = kind(inner) if name == "SelfTrainingClassifier" else kind()
    except TypeError:
        model = kind(inner)
    few = {"n_estimators": 5, "max_iter": 20, "thresholds": 5}
    return model.set_params(**{key: value for key, value in few.items() if key in model.get_params()})

class Coded(LogisticRegression):  # as XGBoost is
    def fit(self, X, y, sample_weight=None):
        assert np.unique(y).tolist() == list(range(len(np.unique(y))))
        return super().fit(X, y, sample_weight)

def wary(): return FixedThresholdClassifier(LogisticRegression(), threshold=0.1, pos_label="cat")
def clipped(): return make_pipeline(FunctionTransformer(lambda x: x.clip(-1, 1)), Coded())
def searched(): return GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2)
def weighted(): return make_pipeline(LogisticRegression(class_weight={"dog": 9}))
"""
CLASSIFIERS = dict(all_estimators("classifier"))
REFUSED = {
    **dict.fromkeys(["CategoricalNB", "ComplementNB", "MultinomialNB"], "Negative values.*MinMaxScaler"),
    **dict.fromkeys(["ClassifierChain", "MultiOutputClassifier"], "several targets at once"),
    "QuadraticDiscriminantAnalysis": "not full rank",
    "RadiusNeighborsClassifier": "could not predict: No neighbors found",
}


@pytest.fixture
def table(tmp_path):
    (tmp_path / "mine.py").write_text(MODELS)
    return write_pets(tmp_path)


def trained_and_exported(folder, table, **settings):
    settings |= {"M": 60, "max_iterations": 1}
    scores = cube(folder, task(trials=1, **settings))
    model = export(folder, **settings)
    predicted = predict(model, folder / "data.csv")
    assert_bare_model_agrees(model, table, predicted)
    assert (
        pd.read_csv(model / "predictions.csv")["label"].tolist()
        == predicted["label"][table.label.isna()].tolist()
    )
    return scores, predicted


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_of_scikit_learn_works_or_is_refused_with_its_cause(tmp_path, table, name):
    settings = {
        "model": "mine:listed",
        "model_options": {"module": CLASSIFIERS[name].__module__, "name": name},
    }
    if name in REFUSED:
        with pytest.raises(UserError, match=REFUSED[name]):
            trained_and_exported(tmp_path, table, **settings)
    else:
        scores, _ = trained_and_exported(tmp_path, table, **settings)
        assert scores["accuracy"].item() > (0.3 if name == "DummyClassifier" else 0.55)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "mine:Coded"},
        {"model": "mine:clipped", "lam": 0.9},
        {"model": "mine:searched", "lam": 0.9},
        {
            "model": "mine:listed",
            "model_options": {"module": "sklearn.ensemble", "name": "StackingClassifier"},
            "lam": 0.9,
        },
    ],
    ids=str,
)
def test_coded_labels_lambdas_and_weights_for_meta_estimators(tmp_path, table, settings):
    scores, predicted = trained_and_exported(tmp_path, table, **settings)
    assert scores["accuracy"].item() > 0.7
    (tmp_path / "mine.py").unlink()
    assert predict(tmp_path / "model", tmp_path / "data.csv").equals(predicted)
    if "lam" in settings:
        (tmp_path / "mine.py").write_text(MODELS)
        _, unweighted = trained_and_exported(tmp_path, table, **settings | {"lam": "proportional"})
        assert not np.allclose(unweighted["p_cat"], predicted["p_cat"], atol=0.01)


def test_a_models_own_rule_gives_the_scores_the_pseudo_labels_and_the_predictions(tmp_path, table):
    scores, predicted = trained_and_exported(tmp_path, table, model="mine:wary", class_shares="free")
    model = joblib.load(tmp_path / "model/model.joblib")
    uncalibrated = model[-1].estimator.predict_proba(model[0].transform(table))
    assert (predicted["label"] == "cat").tolist() == (uncalibrated[:, 0] >= 0.1).tolist()
    assert ((predicted["label"] == "cat") & (predicted["confidence"] < 0.5)).any()
    unit = replay(tmp_path / "results/a/cube.nc", trial=0)
    assert scores["accuracy"].item() == pytest.approx(unit.model.estimator.score(*unit.rows.test))
    np.testing.assert_array_equal(
        unit.algorithm.pseudo_labels_, unit.teacher.estimator.predict(unit.rows.pool.x)
    )


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (["cat", "dog"], {"model_options": {"class_weight": {"cat": 1, "dog": 9}}}),
        (["cat", "dog"], {"model_options": {"class_weight": {"1": 9}}}),
        (["cat", "dog"], {"model": "mine:weighted"}),
        ([1, 2], {"model_options": {"class_weight": {"1": 1, "2": 9}}}),
        (["01", "02"], {"model_options": {"class_weight": {"02": 9}}}),
        ([0, 1], {"model_options": {"class_weight": {"0": 1, "1": 9}}}),
    ],
)
def test_class_weight_by_name_or_number(tmp_path, table, classes, settings):
    table = table.assign(label=table.label.map({"cat": str(classes[0]), "dog": str(classes[1])}))
    table.to_csv(tmp_path / "data.csv", index=False)
    model = joblib.load(export(tmp_path, **settings) / "model.joblib")
    labeled = table.dropna(subset="label")
    x, y = model[0].transform(labeled), (labeled.label == str(classes[1])).astype(int)
    peer = LogisticRegression(class_weight={1: 9}).fit(x, y)
    np.testing.assert_allclose(model[-1].estimator.predict_proba(x), peer.predict_proba(x), atol=2e-3)
    assert np.abs(clone(peer).set_params(class_weight=None).fit(x, y).intercept_ - peer.intercept_) > 0.5
    assert model.classes_.tolist() == classes


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("logistic", {"c": 1}, "Invalid parameter 'c'"),
        ("logistic", {"C": -1}, "'C' parameter"),
        ("lda", {"solver": "svd"}, "shrinkage not supported"),
        ("logistic", {"class_weight": {"cow": 2}}, "'cow', but the classes are cat, dog"),
        ("sklearn.ensemble:RandomForestClassifier", {"criterion": "gin"}, "'criterion' parameter"),
        ("mine:searched", {"estimator__C": "big"}, "'C' parameter"),
    ],
)
def test_planning_checks_model_options(tmp_path, table, model, options, message):
    with pytest.raises(UserError, match=message):
        plan(tmp_path, {"a": task(model=model, model_options=options)})


def test_one_row_without_probabilities_is_named_and_is_no_divergence(tmp_path, table):
    table.loc[0, ["weight", "height", "label"]] = 4000, 4000, None
    table.to_csv(tmp_path / "data.csv", index=False)
    settings = {"model": "sklearn.semi_supervised:LabelSpreading", "model_options": {"gamma": 1.5}}
    assert cube(tmp_path, task(**settings))["accuracy"].notnull().all()
    model = export(tmp_path, **settings)
    assert pd.read_csv(model / "predictions.csv")["confidence"].isna().tolist() == [True] + [False] * 119
    assert f"no probabilities for 1 row (id {table.tag[0]!r})" in (model / "README.md").read_text()


def test_the_answer_says_when_no_unlabeled_row_was_used(tmp_path, table):
    idle = cube(tmp_path, task(model="least_squares", threshold=0.999))
    assert not idle["iterations"].any()
    headline, reason = advice(idle, answer(idle)).findings
    assert headline.startswith("No unlabeled row was used") and "self-trained" not in headline
    assert "threshold = 0.999" in reason
    assert not answer(cube(tmp_path, task(model="least_squares"))).is_idle
