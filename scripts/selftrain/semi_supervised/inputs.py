"""An `X` as scikit-learn's users give it, as a `Dataset`."""

import operator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from selftrain.io.columns.frames import Table
from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.formats import ReadOptions
from selftrain.io.groups import split_groups_of
from selftrain.io.loader import guarded_against_leaks, read_files
from selftrain.io.parts import Log
from selftrain.io.schema import Schema
from selftrain.io.tables.in_memory import open_frame
from selftrain.semi_supervised.features import share_a_unit

AS_NUMBERS: dict[str, Any] = {"dtype": np.float32, "ensure_all_finite": "allow-nan", "accept_sparse": "csr"}
_TARGET = "(y)"  # the column in which the reader finds the labels


def with_shape(X: Any) -> Any:
    return X if hasattr(X, "shape") else np.asarray(X, object if isinstance(X, list | tuple) else None)


def is_table(X: Any) -> bool:
    """Whether X is a DataFrame, or holds more than numbers."""
    if isinstance(X, pd.DataFrame) or hasattr(X, "tocsr"):
        return isinstance(X, pd.DataFrame)
    values = np.asarray(X)
    if values.dtype == object:
        return any(isinstance(value, str | list | np.ndarray) for value in values.flat)
    return values.dtype.kind in "US"


def seed_of(random_state: Any) -> int:
    if hasattr(random_state, "__index__"):
        return operator.index(random_state)
    return int(check_random_state(random_state).randint(2**31))


def from_frame(
    frame: pd.DataFrame,
    codes: np.ndarray,
    classes: list[Any],
    *,
    types: dict[str, str] | str = "auto",
    groups: str | None = None,
) -> Dataset:
    """Read as a file is, with the labels as its last column."""
    types = {_TARGET: "text"} | (types if isinstance(types, dict) else {})
    if frame.shape[1] == 1 and pd.api.types.infer_dtype(frame.iloc[:, 0]) == "string":
        types.setdefault(str(frame.columns[0]), "text")
    labels = np.where(codes == UNLABELED, "", codes.astype(str))
    sheet = open_frame(frame.assign(**{_TARGET: labels}), "X")
    options = ReadOptions.of({"dataset": sheet, "target": _TARGET, "types": types, "groups": groups})
    return guarded_against_leaks(replace(read_files(options)[0], y=codes, classes=classes))


def from_array(x: np.ndarray, codes: np.ndarray, classes: list[Any]) -> Dataset:
    """Every column is a feature. Pixels and embeddings stay an array, which is quicker than a table."""
    schema = Schema("vectors", x.shape[1:])
    if np.isnan(x).any() or not share_a_unit(np.ptp(x, axis=0)):
        schema = Schema("table", table=Table([str(place) for place in range(x.shape[1])], target=""))
    data = Dataset.from_arrays(schema.apply(x, ReadOptions(), Log()).x, codes, schema=schema, classes=classes)
    return replace(data, split_groups=split_groups_of(data))
