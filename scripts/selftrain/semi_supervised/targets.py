"""A `y` as scikit-learn's users give it, with its unlabeled rows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from selftrain.core.errors import UserError, warn
from selftrain.io.dataset import UNLABELED
from selftrain.io.label_words import no_labels

MANY_CLASSES = 20
_NO_REGRESSION = (
    "SelfTrainer classifies, and does no regression. Group the values into a few classes; or if they are "
    "classes, give them as text."
)


def as_labels(y: Any) -> np.ndarray:
    labels = np.asarray(y, object if isinstance(y, list | tuple) or hasattr(y, "isna") else None)
    return labels if labels.ndim == 1 else column_or_1d(labels, warn=True)


def is_missing(labels: np.ndarray) -> np.ndarray:
    """None and NaN, and the words that a file has for no label."""
    codes, distinct = pd.factorize(labels)
    words = [str(label).strip() for label in distinct.tolist()]
    blank = no_labels([*words, ""] if (codes < 0).any() else words)
    return np.array([*(word in blank for word in words), True])[codes]


def is_minus_one(labels: np.ndarray) -> np.ndarray:
    return pd.Series(labels).isin([-1, "-1"]).to_numpy()


def encoded(y: Any, *, is_complete: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's position among them. −1 is a class only beside one other label.

    Labels that are not complete may have fewer than two classes, and −1 marks the rest if nothing else does.
    """
    labels = as_labels(y)
    has_label = ~is_missing(labels)
    has_other_label = has_label & ~is_minus_one(labels)
    if len(pd.unique(labels[has_other_label])) > 1 or (not is_complete and has_label.all()):
        has_label = has_other_label
    present = np.array(labels[has_label].tolist()) if labels.dtype == object else labels[has_label]
    if len(present):
        with warnings.catch_warnings(action="ignore"):  # of many classes, which `check_not_measured` judges
            check_classification_targets(present)
    classes, positions = np.unique(present, return_inverse=True)
    if len(classes) < 2 and is_complete:
        raise UserError(
            f"y has {'one class' if len(classes) else 'no label'}, and at least two classes are needed."
        )
    codes = np.full(len(labels), UNLABELED, np.int32)
    codes[has_label] = positions
    return classes, codes


def check_not_measured(classes: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """Refuse whole numbers that are a quantity. `x` and `y` are the labeled rows' features and positions."""
    counts = np.bincount(y)
    if classes.dtype.kind not in "iuf" or len(classes) <= MANY_CLASSES:
        return
    is_numbering = 0 <= classes[0] <= 5 and len(classes) > classes[-1] / 2
    if is_numbering and counts.max() < 3 * counts.min():
        return
    # The features predict a quantity at values that no training row has. A class's number they cannot.
    rows = np.arange(0, len(y), -(-len(y) // 2000))
    values = classes[y[rows]]
    ridge = RidgeCV(np.geomspace(0.1, 1e4, 6))
    predicted = cross_val_predict(
        ridge, x[rows], values, groups=values, cv=GroupKFold(min(5, len(set(values))))
    )
    what = f"y has {len(classes):,} different numbers, from {classes[0]:g} to {classes[-1]:g}"
    if r2_score(values, predicted) > 0.5:
        raise UserError(f"{what}, which rise and fall with X as a quantity does. {_NO_REGRESSION}")
    if not is_numbering and counts.min() == 1:
        warn(f"{what}, and each is taken as a class. {_NO_REGRESSION}")
