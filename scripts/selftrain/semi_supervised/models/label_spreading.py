"""Spreads labels over a graph of nearest neighbours."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from selftrain.semi_supervised.models.ensembles import closeness

NEIGHBOURS = 10
ALPHA = 0.99
TOLERANCE = 1e-4  # of the residual, relative to the sources


def sources(y: np.ndarray, k: int, used: np.ndarray | bool = True) -> np.ndarray:
    """(labeled rows, k): each class's `used` rows sum to 1."""
    marks = (y[:, None] == np.arange(k)) & np.reshape(used, (-1, 1))
    return marks / np.maximum(marks.sum(axis=0), 1)


def spread(x: np.ndarray, given: np.ndarray) -> tuple[NearestNeighbors, np.ndarray]:
    """The index of `x`, and the F that solves (D − αW)F = Y. `given` is the top of Y, and the rest is 0."""
    index = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(x) - 1)).fit(x)
    distances, nearest = index.kneighbors()
    starts = np.arange(0, nearest.size + 1, nearest.shape[1])
    W = sparse.csr_array((closeness(distances).ravel(), nearest.ravel(), starts), shape=(len(x), len(x)))
    W = (W + W.T) / 2
    # In symmetric form the condition number is at most 2/(1 − α), whatever the graph.
    root = W.sum(axis=1) ** -0.5
    system = sparse.eye_array(len(x)) - ALPHA * sparse.diags_array(root) @ W @ sparse.diags_array(root)
    Y = np.pad(given, ((0, len(x) - len(given)), (0, 0)))
    return index, np.maximum(root[:, None] * _solved(system.tocsr(), root[:, None] * Y), 0)


def _solved(system: sparse.csr_array, right: np.ndarray) -> np.ndarray:
    """Conjugate gradients on all columns at once, where SciPy's takes one at a time."""
    solution = np.zeros_like(right)
    residual = right.copy()
    direction = right.copy()
    size = first = np.einsum("rk,rk->k", residual, residual)
    while (size > TOLERANCE**2 * first).any():
        image = system @ direction
        step = size / np.maximum(np.einsum("rk,rk->k", direction, image), 1e-300)
        solution += step * direction
        residual -= step * image
        before = size
        size = np.einsum("rk,rk->k", residual, residual)
        direction = residual + size / np.maximum(before, 1e-300) * direction
    return solution


def as_shares(F: np.ndarray) -> np.ndarray:
    """Rows that no label reaches get equal shares."""
    return (F + 1e-12) / (F + 1e-12).sum(axis=-1, keepdims=True)
