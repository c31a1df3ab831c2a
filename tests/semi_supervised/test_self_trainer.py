"""`SelfTrainer`, and through it `auto` and `graph`."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_moons
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from selftrain import SelfTrainer
from selftrain.semi_supervised import calibration
from selftrain.semi_supervised.algorithms import auto
from selftrain.semi_supervised.models import blend, label_spreading


def hidden(y, labels):
    return np.where(np.arange(len(y)) < labels, y, -1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("one_fold")
@pytest.mark.usefixtures("rough_shares")
def test_it_passes_scikit_learns_checks(monkeypatch):
    trees = blend.trees  # far fewer, for speed
    monkeypatch.setattr(
        blend, "trees", lambda count, *rest, **more: trees(max(count // 30, 2), *rest, **more)
    )
    monkeypatch.setattr(blend, "BOOSTED_FROM", 1000)
    results = check_estimator(SelfTrainer(), on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.usefixtures("one_fold")
def test_auto_beats_trees_and_its_own_baseline_on_digits():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    (x, x_test), (y, y_test) = np.split(x[order], [1200]), np.split(y[order], [1200])
    trees = ExtraTreesClassifier(random_state=0).fit(x[:60], y[:60]).score(x_test, y_test)
    alone = SelfTrainer().fit(x[:60], y[:60]).score(x_test, y_test)
    assert SelfTrainer().fit(x, hidden(y, 60)).score(x_test, y_test) > max(trees, alone) + 0.03


def test_the_graph_solves_its_equation_and_follows_the_moons():
    x, y = make_moons(300, noise=0.06, random_state=0)
    distances, nearest = NearestNeighbors(n_neighbors=10).fit(x).kneighbors()
    W = np.zeros((300, 300))
    np.put_along_axis(W, nearest, np.exp(-4 * (distances / distances[:, -1:]) ** 2), axis=1)
    W, Y = (W + W.T) / 2, np.eye(2)[y[:8]] / np.bincount(y[:8])
    expected = np.linalg.solve(np.diag(W.sum(1)) - 0.99 * W, np.pad(Y, ((0, 292), (0, 0))))
    assert label_spreading.spread(x, label_spreading.sources(y[:8], 2))[1] == pytest.approx(
        expected, abs=1e-3
    )
    assert SelfTrainer("graph", class_shares="free").fit(x, hidden(y, 8)).score(x, y) > 0.97


@pytest.mark.usefixtures("one_fold")
def test_training_for_balanced_accuracy_finds_more_of_a_rare_class():
    rng = np.random.default_rng(0)
    y = (rng.random(1500) < 0.15).astype(int)
    x = rng.normal(size=(1500, 4)) + y[:, None] * 0.7
    plain, balanced = (
        SelfTrainer(metric=m).fit(x[:700], hidden(y[:700], 100)) for m in ("accuracy", "balanced_accuracy")
    )
    rare = x[700:][y[700:] == 1]
    assert balanced.predict(rare).mean() > plain.predict(rare).mean() + 0.1


@pytest.mark.usefixtures("one_fold")
def test_an_embedding_gains_from_its_pool():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    x = rng.normal(size=(900, 320)) + 0.2 * rng.normal(size=(3, 320))[y]
    alone = SelfTrainer().fit(x[:15], y[:15]).score(x[600:], y[600:])
    assert SelfTrainer().fit(x[:600], hidden(y[:600], 15)).score(x[600:], y[600:]) > alone + 0.1


@pytest.mark.parametrize(
    ("y", "classes", "rounds"),
    [
        ([0, 1, -1], [0, 1], 1),
        ([0, 1, np.nan], [0, 1], 1),
        (["a", "b", None], ["a", "b"], 1),
        (["a", "b", ""], ["a", "b"], 1),
        (["a", "Na", " NA "], ["Na", "a"], 1),
        (["a", "b", -1], ["a", "b"], 1),
        (pd.array([True, False, None], "boolean"), [False, True], 1),
        ([1, -1, 1], [-1, 1], 0),
        ([1, -1, None], [-1, 1], 1),
    ],
)
@pytest.mark.usefixtures("rough_shares", "one_fold")
def test_each_mark_of_an_unlabeled_row(y, classes, rounds):
    x = np.tile([[0.0], [5.0], [0.1]], (6, 1)) + np.arange(18)[:, None] / 100
    labels = pd.Series(y, dtype=getattr(y, "dtype", object)).iloc[np.arange(18) % 3]
    model = SelfTrainer("graph").fit(x, labels)
    assert (model.classes_.tolist(), model.n_iter_, model.score(x[:2], labels[:2])) == (classes, rounds, 1)


@pytest.mark.usefixtures("rough_shares", "one_fold")
def test_a_frame_with_text_categories_dates_and_gaps():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    frame = pd.DataFrame(
        {
            "name": [f"row-{n}" for n in range(120)],
            "note": [
                f"a {['dull', 'great'][k]} film number {n}" if n % 17 else None for n, k in enumerate(y)
            ],
            "colour": pd.Categorical(rng.choice(["red", "blue", None], 120)),
            "size": np.where(rng.random(120) < 0.2, np.nan, rng.random(120)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=120), "D"),
            "mixed": [1, "two", None] * 40,
        }
    )
    model = pickle.loads(pickle.dumps(SelfTrainer().fit(frame[:90], hidden(y[:90], 30))))
    assert model.score(frame[90:], y[90:]) > 0.9 and model.feature_names_in_.tolist() == list(frame)
    with pytest.raises(ValueError, match="row 1, column 'size': 'big'"):
        model.predict(frame.assign(size="big"))
    assert SelfTrainer().fit(frame["note"].tolist(), hidden(y, 30)).predict(["a great film"]).tolist() == [1]


@pytest.mark.usefixtures("rough_shares", "one_fold")
def test_it_works_in_a_pipeline_and_a_search():
    x, y = make_moons(200, noise=0.06, random_state=0)
    grid = {"selftrainer__algorithm": ["weighted", "graph"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SelfTrainer()), grid, cv=2, error_score="raise")
    assert search.fit(x, hidden(y, 60)).best_params_ == {"selftrainer__algorithm": "graph"}


@pytest.mark.parametrize("model", ["trees", "svm", "boosting"])
@pytest.mark.usefixtures("rough_shares", "one_fold")
def test_the_stronger_learners_bend_where_a_line_cannot(model):
    x, y = make_moons(400, noise=0.1, random_state=0)
    assert (
        SelfTrainer("weighted", model=model, lam=0.5, max_iterations=1).fit(x, hidden(y, 100)).score(x, y)
        > 0.93
    )


@pytest.mark.parametrize("wrong", [{"algorithm": "best"}, {"metric": "f1"}, {"lam": 2}, {"model": "forest"}])
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} = "):
        SelfTrainer(**wrong).fit([[0], [1]], [0, 1])


def test_a_classifier_object_is_the_model_and_is_left_unfitted():
    x, y = make_moons(200, noise=0.1, random_state=0)
    given = LogisticRegression(max_iter=300)
    by_object, by_name = (SelfTrainer("weighted", model=m).fit(x, hidden(y, 40)) for m in (given, "logistic"))
    assert by_object.predict_proba(x) == pytest.approx(by_name.predict_proba(x), abs=1e-3)
    assert not hasattr(given, "coef_") and by_object.get_params()["model__max_iter"] == 300
    with pytest.raises(ValueError, match="LinearRegression"):
        SelfTrainer("weighted", model=LinearRegression()).fit(x, y)


def test_a_measurement_is_refused_and_many_small_classes_are_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    with pytest.raises(ValueError, match="does no regression"):
        SelfTrainer("graph").fit(x, hidden((50 + 12 * x[:, 0] + rng.normal(size=300)).astype(int), 150))
    with pytest.warns(UserWarning, match="does no regression"):
        SelfTrainer("graph").fit(x, hidden(rng.integers(100, 900, 300), 100))
    y = rng.integers(50, size=300)
    x = 6 * rng.normal(size=(50, 4))[y] + x
    assert SelfTrainer("graph").fit(x, hidden(y, 120)).score(x, y) > 0.6


def test_memory_grows_no_faster_than_the_classes(monkeypatch):
    monkeypatch.setattr(calibration, "FOLDS", 2)

    def peak(k):
        rng, y = np.random.default_rng(0), np.arange(800) % k
        x = 3 * rng.normal(size=(k, 5))[y] + rng.normal(size=(800, 5))
        model = SelfTrainer(class_shares="labeled").fit(x, hidden(y, 2 * k))
        tracemalloc.start()
        model.predict(x)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    assert peak(100)[0] < 3 * peak(40)[0]


def test_a_tree_of_many_classes_stays_small():
    x, y = np.random.default_rng(0).normal(size=(14_000, 3)), np.arange(14_000) % 150
    (tree,) = blend.trees(1, len(y), 150, seed=0).fit(x, y).trees
    assert tree.tree_.value.nbytes < 3e6


def test_an_embedding_is_known_however_it_was_rounded():
    x = 0.05 * np.random.default_rng(0).normal(size=(1000, 320))
    assert all(auto._is_embedding(stored) for stored in (x, x.astype(np.float16), x.round(3)))
    assert not auto._is_embedding(np.maximum(x, 0))


def test_its_notes_name_a_column_that_gives_away_the_label():
    y = np.arange(40) % 2
    X = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=40), "outcome": np.where(y, "u", "v")})
    assert "'outcome' alone gives away the label" in " ".join(SelfTrainer("supervised").fit(X, y).notes_)
