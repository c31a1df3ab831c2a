"""Tells the rows that are far from all that a model was trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

from selftrain.io.dataset import UNLABELED
from selftrain.semi_supervised.features import CHUNK, Features, raw_rows
from selftrain.semi_supervised.sampling import at_most
from selftrain.semi_supervised.sizes import WIDE

NEIGHBOURS = 2
USUAL = 0.95  # the share of the training rows that lie within the cutoff
MOST_ROWS, LEAST_ROWS = 10_000, 500  # of the reference
MOST_VALUES = 8_000_000  # in it
HASHED_WORDS = 4096
ITSELF = 0.02  # of the cutoff; a nearer row of the reference is the row itself
_LARGEST = 6e4  # of float16


@dataclass(frozen=True)
class UnusualRows:
    """Its fields hold only NumPy's and scikit-learn's objects, and an export stores them."""

    transformer: Any  # None for the pixels that a network takes
    centre: np.ndarray | None  # of wide features, which count only by their direction from it
    reference: np.ndarray  # (rows, features) float16
    cutoff: float

    @classmethod
    def of(cls, features: Features) -> "UnusualRows":
        """From the labeled rows and the pool alike."""
        data = features.data
        rows = np.flatnonzero(~data.is_test)
        transformer = _with_every_word(features, at_most(MOST_ROWS, rows))
        width = _transformed(transformer, raw_rows(data, rows[:1])).shape[1]
        size = int(np.clip(MOST_VALUES // width, LEAST_ROWS, MOST_ROWS))
        labeled = at_most(size // 2, rows[data.y[rows] != UNLABELED])
        rows = np.concatenate([labeled, at_most(size - len(labeled), np.setdiff1d(rows, labeled))])

        x = _transformed(transformer, raw_rows(data, rows))
        centre = x.mean(axis=0) if width > WIDE else None
        reference = _placed(x, centre)
        # Without duplicates, whose distance of 0 says nothing of how far a new row will be.
        distinct = reference[list({row.tobytes(): place for place, row in enumerate(reference)}.values())]
        if len(distinct) <= NEIGHBOURS:
            return cls(transformer, centre, reference, cutoff=0.0)
        distances = _index(distinct).kneighbors(n_neighbors=NEIGHBOURS)[0].mean(axis=1)
        return cls(transformer, centre, reference, float(np.quantile(distances, USUAL)))

    def among(self, rows: Any) -> np.ndarray:
        """A mask of `rows`, which are as `Dataset.x` holds them after any encoder."""
        index = _index(self.reference)
        is_unusual = np.zeros(len(rows), bool)
        size = max(1, CHUNK // self.reference.shape[1])
        for start in range(0, len(rows), size):
            x = _placed(_transformed(self.transformer, rows[start : start + size]), self.centre)
            distances = index.kneighbors(x.astype(np.float32), min(NEIGHBOURS + 1, len(self.reference)))[0]
            is_itself = distances[:, :1] <= ITSELF * self.cutoff
            nearest = np.where(is_itself, distances[:, 1:], distances[:, :-1])
            is_unusual[start : start + size] = nearest.mean(axis=1) > self.cutoff
        return is_unusual


def _with_every_word(features: Features, rows: np.ndarray) -> Any:
    """The model's preprocessing. It drops the words that it never saw, and here they count the most."""
    if not features.data.texts:
        return features.transformer
    transformer = clone(features.transformer)
    for name, step, _ in features.transformer.transformers:
        if isinstance(step, TfidfVectorizer):
            words = {"token_pattern": step.token_pattern, "ngram_range": step.ngram_range}
            hashed = HashingVectorizer(n_features=HASHED_WORDS, alternate_sign=False, norm=None, **words)
            transformer.set_params(**{name: make_pipeline(hashed, TfidfTransformer(sublinear_tf=True))})
    return transformer.fit(raw_rows(features.data, rows))


def _transformed(transformer: Any, rows: Any) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        rows = rows.reshape(len(rows), -1).astype(np.float32)
    return rows if transformer is None else transformer.transform(rows).astype(np.float32)


def _placed(x: np.ndarray, centre: np.ndarray | None) -> np.ndarray:
    if centre is not None:
        x = x - centre
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
    return x.clip(-_LARGEST, _LARGEST).astype(np.float16)


def _index(reference: np.ndarray) -> NearestNeighbors:
    return NearestNeighbors(algorithm="brute").fit(reference.astype(np.float32))
