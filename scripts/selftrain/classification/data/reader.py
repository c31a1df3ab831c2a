"""Reads the files that a `Reading` names into one `Dataset`."""

from __future__ import annotations

import numpy as np

from selftrain.classification.data.dataset import Dataset, Reading


def read(reading: Reading) -> Dataset:
    """All rows of the dataset, with their labels as positions in the sorted classes."""
    import pandas as pd

    if reading.dataset == "digits":
        from sklearn.datasets import load_digits

        x, labels = load_digits(return_X_y=True)
    elif reading.dataset.suffix == ".npz":
        with np.load(reading.dataset) as arrays:
            x, labels = arrays["x"], arrays["y"]
    else:
        x = pd.read_csv(reading.dataset).drop(columns=[*reading.ignore, *filter(None, [reading.id])])
        labels = x.pop(reading.target).convert_dtypes()
        x = x.astype({c: "float32" if x[c].dtype.kind in "biuf" else "category" for c in x})
    labels = pd.Series(labels)
    y, classes = pd.factorize(labels.mask(labels.isin([-1, "-1"])).convert_dtypes(), sort=True)
    rows = (y.astype(np.int32), classes.tolist(), np.zeros(len(y), bool), np.arange(1, len(y) + 1))
    if isinstance(x, pd.DataFrame):
        return Dataset("table", x, *rows)
    return Dataset("images", x, *rows) if x.ndim == 4 else Dataset("vectors", x.astype(np.float32), *rows)
