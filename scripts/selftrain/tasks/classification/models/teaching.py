"""The self-training of `algorithm: auto`: a blend with graphs labels the pool, and students learn from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from selftrain.tasks.classification.models import blending
from selftrain.tasks.classification.models.blending import FOLDS, MOST_KERNEL_ROWS, Blend, quietly, some_rows
from selftrain.tasks.classification.models.committees import Committee, Neighbours, probabilities
from selftrain.tasks.classification.models.estimators import logits
from selftrain.tasks.classification.models.spreading import as_shares, sources, spread
from selftrain.tasks.classification.pseudo_labels import assign, surest

MOST_NODES = 5000  # of the pool in a graph; its other rows take their neighbours' mean
KEPT = 0.75  # of each class's pseudo-labels, the surest
LABELED_WEIGHT = 5  # a true label against a pseudo-label
STUDENTS = (2, 1, 1)  # the weights of trees, the SVM and logistic regression in the final model
REFINED = 10  # and of linear discriminant analysis, on an embedding
ROUNDS = 3  # in which that relabels the pool
BASELINE = 3  # and of the labeled-only blend, at least

Opinion = tuple[float, np.ndarray, np.ndarray]  # a prior weight; probabilities on the pool, and held out


def self_trained(
    blend: Blend, x: np.ndarray, y: np.ndarray, pool: np.ndarray, shares: np.ndarray | None
) -> tuple[Committee, np.ndarray]:
    """The final model, and the pool's labels with −1 for those left out. `y` counts the classes present."""
    baseline, k, both = blend.estimator, len(blend.present), np.concatenate([x, pool])
    smooth = blending.smoothing(both, blend.seed)
    z, prior = smooth.transform(both), np.bincount(y) / len(y) if shares is None else shares
    opinions = [(m.prior, probabilities(m.model, pool, k), m.held_out) for m in blend.members]
    opinions += [_graph(weight, view, y, blend) for weight, view in _views(z, y, blend)]
    opinions = [_on_one_scale(opinion, prior) for opinion in opinions]
    weights = blending.trusted(
        [(w, held_out) for w, _, held_out in opinions], y[blend.judged], baseline.factors
    )
    scores = np.log(np.einsum("m,mrk->rk", weights, np.array([on_pool for _, on_pool, _ in opinions])) + 1e-9)
    labels = surest(scores, assign(scores, shares), KEPT)
    refined = []
    if _is_embedding(both):
        lda, labels = _refined(both, y, labels, shares)
        refined.append(lda)

    targets = np.concatenate([y, labels])
    rows = np.flatnonzero(targets >= 0)
    heavy = np.where(np.arange(len(targets)) < len(y), LABELED_WEIGHT, 1)
    few = np.union1d(some_rows(y, MOST_KERNEL_ROWS // 2, blend.seed), rows[len(y) :][: MOST_KERNEL_ROWS // 2])
    with quietly():
        students = [
            blending.trees(60, len(rows), blend.seed, leaf=2).fit(both[rows], targets[rows], heavy[rows]),
            make_pipeline(smooth, SVC().fit(z[few], targets[few], heavy[few])),
            make_pipeline(smooth, LogisticRegression(C=0.3).fit(z[rows], targets[rows], heavy[rows])),
        ]
    # The more labels there are, the less the students can know that the labeled-only blend does not.
    kept = BASELINE * max(1, len(y) / (50 * k))
    final = np.concatenate([STUDENTS, [REFINED] * len(refined), kept * baseline.weights])
    return Committee(students + refined + baseline.members, final / final.sum(), baseline.factors), labels


def _is_embedding(x: np.ndarray) -> bool:
    """Many features that never repeat a value, as pixels and counts of words do."""
    sample = np.unique(x[:: -(-len(x) // 1000), -blending.WIDE :], axis=0)
    distinct = 1 + np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0)
    return blending.WIDE < x.shape[1] <= 4096 and bool(np.median(distinct) > 0.97 * len(sample))


def _refined(
    both: np.ndarray, y: np.ndarray, labels: np.ndarray, shares: np.ndarray | None
) -> tuple[Any, np.ndarray]:
    """An encoder's classes are close to Gaussians of one covariance, which the pool can show."""
    for _ in range(ROUNDS):
        targets = np.concatenate([y, labels])
        with quietly():
            lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5).fit(
                both[targets >= 0], targets[targets >= 0]
            )
        scores = log_softmax(logits(lda.decision_function(both[len(y) :])), axis=1)
        labels = assign(scores, shares)
    return lda, surest(scores, labels, KEPT)


def _views(z: np.ndarray, y: np.ndarray, blend: Blend) -> Iterator[tuple[float, np.ndarray]]:
    """Spaces in which to find neighbours, each with its prior weight."""
    trees = blend.members[0].model
    if trees.n_features_in_ == z.shape[1]:  # features count as far as the trees use them
        yield 1.9, z / np.maximum(z.std(axis=0), 1e-6) * np.sqrt(trees.feature_importances_).astype(z.dtype)
    else:
        yield 1.9, z
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(z[: len(y) + MOST_NODES].T)))
    whitening = directions / np.sqrt(np.maximum(variances, 0) + 0.05 * variances.mean() + 1e-12)
    yield 0.7, z @ whitening.astype(z.dtype)


def _graph(weight: float, z: np.ndarray, y: np.ndarray, blend: Blend) -> Opinion:
    k, judged, pool = len(blend.present), blend.judged, z[len(y) :]
    given = [sources(y[judged], k, blend.folds != fold) for fold in (-1, *range(FOLDS))]
    index, F = spread(np.concatenate([z[judged], pool[:MOST_NODES]]), np.hstack(given))
    F = as_shares(F.reshape(len(F), 1 + FOLDS, k) * np.bincount(y))
    on_pool = [F[len(judged) :, 0]]
    if len(pool) > MOST_NODES:
        on_pool.append(Neighbours(index, F[:, 0], np.ones(k)).predict_proba(pool[MOST_NODES:]))
    return weight, np.concatenate(on_pool), F[np.arange(len(judged)), 1 + blend.folds]


def _on_one_scale(opinion: Opinion, prior: np.ndarray) -> Opinion:
    """Makes every member equally sure on the pool and equally fair to its classes, so that errors compare."""
    weight, *parts = opinion
    on_pool, held_out = (np.log(part + 1e-3) for part in parts)
    bias = on_pool.mean(axis=0) if len(on_pool) >= 5 * len(prior) else held_out.mean(axis=0)
    gaps = np.ptp(np.concatenate([on_pool, held_out]) - bias, axis=1)
    sharpness = 2 * np.log(len(prior) + 1) / (gaps.mean() + 1e-9)
    on_pool, held_out = (
        softmax(sharpness * (s - bias) + np.log(prior + 1e-9), axis=1) for s in (on_pool, held_out)
    )
    return weight, on_pool, held_out
