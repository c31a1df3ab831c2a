"""Extremely randomized trees. An exported model carries this file's source."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

MOST_ONE_HOT = 10_000  # rows × classes


@dataclass
class Forest:
    """scikit-learn's `ExtraTreesClassifier`, but for ties between splits.

    That class clones, seeds and checks each tree anew, which on few rows takes far longer than growing it.
    """

    count: int
    seed: int
    min_samples_leaf: int = 1
    trees: list[Any] = field(default_factory=list)
    classes_: Any = None

    def fit(self, x: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        x = _checked(x)
        self.classes_, y = np.unique(y, return_inverse=True)
        # Squared error on one-hot rows is Gini's impurity, and a regression tree does not check its labels.
        is_small = len(y) * len(self.classes_) <= MOST_ONE_HOT
        kind = ExtraTreeRegressor if is_small else ExtraTreeClassifier
        targets = np.eye(len(self.classes_))[y] if is_small else y
        generator = np.random.RandomState(self.seed)
        seeds = [generator.randint(np.iinfo(np.int32).max) for _ in range(self.count)]
        self.trees = []
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for seed in seeds:
                generator.seed(seed)
                tree = kind(
                    min_samples_leaf=self.min_samples_leaf, max_features="sqrt", random_state=generator
                )
                self.trees.append(tree.fit(x, targets, sample_weight, check_input=False))
        return self

    @property
    def n_features_in_(self) -> int:
        return self.trees[0].n_features_in_

    @property
    def feature_importances_(self) -> np.ndarray:
        total = np.sum([tree.tree_.compute_feature_importances() for tree in self.trees], axis=0)
        return total / (total.sum() or 1)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        x = _checked(x)
        if x.shape[1] != self.n_features_in_:
            raise ValueError(f"The rows have {x.shape[1]} features, and the trees {self.n_features_in_}.")
        total = np.zeros((len(x), len(self.classes_)))
        for tree in self.trees:
            total += tree.tree_.predict(x).reshape(total.shape)
        return total / len(self.trees)


def _checked(x: np.ndarray) -> np.ndarray:
    x = np.asarray(x, np.float32)
    if not np.isfinite(x).all():
        raise ValueError("The rows hold a value that is not a finite float32 number.")
    return x
