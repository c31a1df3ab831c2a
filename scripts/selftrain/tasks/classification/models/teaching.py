"""The self-training of `algorithm: auto`: a blend with graphs labels the pool, and students learn from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from scipy.stats import mode
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from selftrain.tasks.classification.models import blending
from selftrain.tasks.classification.models.blending import FOLDS, MOST_KERNEL_ROWS, Blend, quietly, some_rows
from selftrain.tasks.classification.models.committees import Committee, Neighbours, probabilities
from selftrain.tasks.classification.models.estimators import logits
from selftrain.tasks.classification.models.spreading import as_shares, sources, spread
from selftrain.tasks.classification.pseudo_labels import assign, margins, surest
from selftrain.tasks.classification.sizes import WIDE

MOST_NODES = 5000  # of the pool in a graph; its other rows take their neighbours' mean
KEPT = 0.7  # of each class's pseudo-labels, the surest
LABELED_WEIGHT = 5  # a true label against a pseudo-label
TREES, SVM, LOGISTIC = 2, 1, 1  # the students' weights in the final model
REFINED = 10  # and of linear discriminant analysis, which takes the trees' place on an embedding
BASELINE = 3  # and of the labeled-only blend, at least
ROUNDS = 3  # in which discriminant analysis relabels the pool
DROPPED = 0.15  # of the pool in each of those, the least sure
MOST_REFINED = 512  # features, beyond which it sees their principal components

Opinion = tuple[float, np.ndarray, np.ndarray]  # a prior weight; probabilities on the pool, and held out


def self_trained(
    blend: Blend, x: np.ndarray, y: np.ndarray, pool: np.ndarray, shares: np.ndarray | None
) -> tuple[Committee, np.ndarray]:
    """The final model, and the pool's labels with −1 for those left out. `y` counts the classes present."""
    baseline, k, both = blend.estimator, len(blend.present), np.concatenate([x, pool])
    smooth = blending.smoothing(both, blend.seed)
    z, labeled = smooth.transform(both), np.bincount(y) / len(y)
    prior = labeled if shares is None else shares
    opinions = [(m.prior, probabilities(m.model, pool, k), m.held_out) for m in blend.members]
    opinions += [_graph(weight, view, y, blend) for weight, view in _views(z, y, blend)]
    opinions = [_on_one_scale(opinion, prior) for opinion in opinions]
    weights = blending.trusted(
        [(w, held_out) for w, _, held_out in opinions], y[blend.judged], baseline.factors
    )
    scores = np.log(np.einsum("m,mrk->rk", weights, np.array([on_pool for _, on_pool, _ in opinions])) + 1e-9)
    labels, is_embedding = assign(scores, shares), _is_embedding(both)
    if is_embedding:
        lda, scores, labels = _refined(both, y, scores, labels, shares, blend.seed)
    targets = np.concatenate([y, surest(scores, labels, KEPT)])
    rows = np.flatnonzero(targets >= 0)
    sample_weight = np.where(np.arange(len(targets)) < len(y), LABELED_WEIGHT, 1)
    few = np.union1d(some_rows(y, MOST_KERNEL_ROWS // 2, blend.seed), rows[len(y) :][: MOST_KERNEL_ROWS // 2])
    students: list[tuple[float, Any]] = []  # each with its weight
    with quietly():
        if is_embedding:
            students.append((REFINED, lda))
        else:
            trees = blending.trees(60, len(rows), k, blend.seed, leaf=2)
            students.append((TREES, trees.fit(both[rows], targets[rows], sample_weight[rows])))
        logistic = LogisticRegression(C=0.3).fit(z[rows], targets[rows], sample_weight[rows])
        students.append((LOGISTIC, make_pipeline(smooth, logistic)))
        if k <= blending.MOST_KERNEL_CLASSES:
            svm = SVC().fit(z[few], targets[few], sample_weight[few])
            students.append((SVM, make_pipeline(smooth, svm)))
    # The students have learnt the pool's shares. The labeled-only blend has half learnt the labels'.
    shifted = Committee(baseline.members, baseline.weights, np.sqrt(prior / labeled))
    # The more labels there are, the less the students can know that the labeled-only blend does not.
    students.append((BASELINE * max(1, len(y) / (50 * k)), shifted))
    weights = np.array([weight for weight, _ in students])
    factors = 1 / prior if blend.balanced else np.ones(k)
    return Committee([model for _, model in students], weights / weights.sum(), factors), targets[len(y) :]


def _is_embedding(x: np.ndarray) -> bool:
    """Many features, each without a usual value. Counts of words have one, and so do most pixels."""
    if x.shape[1] <= WIDE:
        return False
    sample = np.unique(x[:: -(-len(x) // 1000), -WIDE:], axis=0)
    return bool(np.median(mode(sample, axis=0).count) <= max(1, len(sample) / 10))


def _refined(
    both: np.ndarray,
    y: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray | None,
    seed: int,
) -> tuple[Any, np.ndarray, np.ndarray]:
    """An encoder's classes are close to Gaussians of one covariance, which the pool can show.

    Returns that model, and its scores and labels on the pool.
    """
    narrow: Any = "passthrough"
    if both.shape[1] > MOST_REFINED:  # solving for the covariance takes the cube of the features
        sample = both[:: -(-len(both) // MOST_KERNEL_ROWS)]
        narrow = PCA(min(WIDE, len(sample)), svd_solver="randomized", random_state=seed).fit(sample)
        both = narrow.transform(both)
    for _ in range(ROUNDS):
        # A class that was given too many rows holds the least sure ones, so classes do not lose equal parts.
        margin = margins(scores, labels)
        is_kept = (margin >= np.quantile(margin, DROPPED)) | (surest(scores, labels, 0.5) >= 0)
        rows = np.append(np.repeat(np.arange(len(y)), LABELED_WEIGHT), len(y) + np.flatnonzero(is_kept))
        with quietly():
            lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5)
            lda.fit(both[rows], np.append(y, labels)[rows])
        scores = log_softmax(logits(lda.decision_function(both[len(y) :])), axis=1)
        labels = assign(scores, shares)
    return make_pipeline(narrow, lda), scores, labels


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
