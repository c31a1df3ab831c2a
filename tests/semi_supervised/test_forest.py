import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from selftrain.semi_supervised.models.forest import Forest


@pytest.mark.parametrize(("rows", "classes"), [(40, 1), (40, 2), (60, 5), (1200, 9)])
def test_it_is_scikit_learns_forest(rows, classes):
    rng = np.random.default_rng(0)
    y = 3 * (np.arange(rows + 50) % classes)
    x = rng.normal(size=(len(y), 9)) + np.cos(y)[:, None]
    weights = rng.integers(1, 1000, rows)  # which leave no ties
    ours = Forest(5, seed=7, min_samples_leaf=2).fit(x[:rows], y[:rows], weights)
    theirs = ExtraTreesClassifier(5, min_samples_leaf=2, random_state=7).fit(x[:rows], y[:rows], weights)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert ours.predict_proba(x[:rows]) == pytest.approx(theirs.predict_proba(x[:rows]))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=0.02)


@pytest.mark.parametrize("row", [[1.0], [1.0, np.nan]])
def test_rows_that_the_trees_cannot_read_are_refused(row):
    with pytest.raises(ValueError, match="The rows"):
        Forest(1, seed=0).fit(np.eye(2), np.arange(2)).predict_proba(np.array([row]))
