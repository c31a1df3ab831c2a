"""The choice of `selftrain label`, for rows in memory."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length

from selftrain.core.errors import UserError, warn
from selftrain.core.streams import permutation, stream_key
from selftrain.core.text import counted
from selftrain.io.dataset import UNLABELED
from selftrain.io.groups import duplicate_codes
from selftrain.semi_supervised import inputs, targets
from selftrain.semi_supervised.choosing import askable, choose
from selftrain.semi_supervised.features import fit_features


def rows_to_label(X: Any, y: Any, count: int, *, random_state: Any = 0) -> np.ndarray:
    """The positions of the `count` unlabeled rows whose labels would help most.

    `X` and `y` are as for `SelfTrainer`, but `y` may have one class, or no label, or be None. No two of the
    rows are duplicates, and none is a duplicate of a labeled row. If fewer are left, these are returned, with
    a warning.

    The rows are no random sample, so a model's accuracy on them is not its accuracy on the others.
    """
    if isinstance(count, bool) or not hasattr(count, "__index__") or count < 0:
        raise UserError(f"count = {count!r} should be a whole number from 0 up.")
    X = inputs.with_shape(X)
    classes, codes = targets.encoded(np.full(X.shape[0], None) if y is None else y, is_complete=False)
    check_consistent_length(X, codes)
    if inputs.is_table(X):
        data = inputs.from_frame(pd.DataFrame(X), codes, classes.tolist())
    else:
        x = check_array(X, **inputs.AS_NUMBERS)
        data = inputs.from_array(x if isinstance(x, np.ndarray) else x.toarray(), codes, classes.tolist())

    is_labeled = codes != UNLABELED
    order = permutation(stream_key(inputs.seed_of(random_state), int(is_labeled.sum()), "label"), len(codes))
    candidates = askable(order, duplicate_codes(data), is_labeled)
    if len(candidates) < count:
        warn(f"count = {count}, but without duplicates there is only {counted(len(candidates), 'row')} left.")
    features = fit_features(data, np.arange(len(codes)), keep_images=False)
    return choose(features, candidates, count)
