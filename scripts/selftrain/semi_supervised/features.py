"""Turns rows into what a model takes. Only scikit-learn's classes are used, so an export needs no more."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from selftrain.io.columns.spellings import UNSPACED
from selftrain.io.dataset import Dataset
from selftrain.semi_supervised.sizes import MOST_CATEGORIES, MOST_WORDS, WIDE

CHUNK = 2**22  # values at a time
_MARKS = "\u0300-\u036f\u0900-\u0dff"  # accents and Indic vowel signs, which are no word characters to `re`
_TOKEN = rf"(?:[^\W{UNSPACED}]|[{_MARKS}])+|\S"


@dataclass(frozen=True)
class Features:
    """Fitted preprocessing. Without a `transformer`, images stay uint8 and the network standardizes them."""

    data: Dataset
    transformer: Any = None
    centre: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    def of(self, rows: np.ndarray) -> np.ndarray:
        if self.transformer is None:
            return self.data.x[rows]
        width = self.transformer.transform(raw_rows(self.data, np.arange(1))).shape[1]
        features = np.empty((len(rows), width), np.float32)
        start = 0
        for chunk in _chunks(rows, width):
            features[start : start + len(chunk)] = self.transformer.transform(raw_rows(self.data, chunk))
            start += len(chunk)
        return features


def fit_features(data: Dataset, rows: np.ndarray, *, keep_images: bool) -> Features:
    """Fit on `rows`, whose labels play no part."""
    if not isinstance(data.x, np.ndarray):
        blocks = list(data.embedded.values())
        table = raw_rows(data, rows)
        transformer = _for_table(table, data.texts, blocks).fit(table)
        _, numbers, names = transformer.transformers_[0]
        if len(names) > WIDE and share_a_unit(
            np.nan_to_num((table[names].max() - table[names].min()).to_numpy())
        ):
            numbers[-1].scale_[:] = np.sqrt(numbers[-1].var_.mean()) or 1
        for index, block in enumerate(blocks):  # one scale each; beside other columns it counts as a few
            embedding = transformer.named_transformers_[f"embedding {index}"]
            worth = len(block) if len(block) * len(blocks) == data.x.shape[1] else min(len(block), 30)
            embedding.scale_[:] = np.sqrt(embedding.var_.sum() / worth) or 1
        return Features(data, transformer)
    scaler = StandardScaler()
    images = keep_images and data.kind == "images"
    for chunk in _chunks(rows, data.x[0].size):
        raw = raw_rows(data, chunk)
        scaler.partial_fit(raw.reshape(-1, data.x.shape[-1]) if images else raw)
    if images:
        return Features(data, None, tuple(scaler.mean_.tolist()), tuple(scaler.scale_.tolist()))
    # Pixels and embeddings share one unit. A scale for each would blow up those that hardly vary.
    scaler.scale_[:] = np.sqrt(scaler.var_.mean()) or 1
    return Features(data, scaler)


def _for_table(table: Any, texts: list[str], blocks: list[list[str]]) -> ColumnTransformer:
    embedded = {name for block in blocks for name in block}
    numeric = [name for name, column in table.items() if column.dtype.kind == "f" and name not in embedded]
    categorical = [name for name, column in table.items() if column.dtype.kind != "f" and name not in texts]
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist",
        max_categories=MOST_CATEGORIES,
        sparse_output=False,
        dtype=np.float32,
    )
    return ColumnTransformer(
        [
            ("numeric", make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), numeric),
            ("categorical", make_pipeline(one_hot, StandardScaler(with_std=False)), categorical),
            *((f"text {index}", _words(table[name]), name) for index, name in enumerate(texts)),
            *((f"embedding {index}", StandardScaler(), block) for index, block in enumerate(blocks)),
        ],
        sparse_threshold=0,
    )


def _words(texts: Any) -> TfidfVectorizer:
    """Where a script has no spaces, its characters and their pairs stand for words."""
    sample = "".join(texts.cat.categories[:: -(-len(texts.cat.categories) // 500)])
    is_unspaced = len(re.findall(f"[{UNSPACED}]", sample)) > len(sample) / 10
    return TfidfVectorizer(
        token_pattern=_TOKEN,
        ngram_range=(1, 2 if is_unspaced else 1),
        max_features=MOST_WORDS,
        sublinear_tf=True,
        dtype=np.float32,
    )


def share_a_unit(ranges: np.ndarray) -> bool:
    """Whether columns with these ranges are so many and so alike as to be pixels or an embedding."""
    return len(ranges) > WIDE and bool(ranges.max() <= 4 * np.median(ranges))


def raw_rows(data: Dataset, rows: np.ndarray) -> Any:
    if isinstance(data.x, np.ndarray):
        return data.x[rows].reshape(len(rows), -1).astype(np.float32, copy=False)
    return data.x.iloc[rows]


def _chunks(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    size = max(1, CHUNK // width)
    return (rows[start : start + size] for start in range(0, len(rows), size))
