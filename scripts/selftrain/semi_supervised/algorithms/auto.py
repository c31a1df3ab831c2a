"""A blend of learners and graphs labels the pool once, and several students learn from its surest labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from scipy.special import log_softmax, softmax

from selftrain.semi_supervised.base import Context, PseudoLabeler, shares_among, stretched
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.pseudo_labels import assign, keep_most_confident, margins
from selftrain.semi_supervised.sampling import at_most
from selftrain.semi_supervised.sizes import WIDE

if TYPE_CHECKING:
    from selftrain.semi_supervised.models.blend import Blend

MOST_NODES = 5000  # of the pool in a graph; its other rows take their neighbours' mean
KEPT = 0.7  # of each class's pseudo-labels, the surest
LABELED_WEIGHT = 5  # a true label against a pseudo-label
TREES, SVM, LOGISTIC = 2, 1, 1  # the students' weights in the final model
REFINED = 10  # and of linear discriminant analysis, which takes the trees' place on an embedding
BASELINE = 3  # and of the labeled-only blend, at least
ROUNDS = 6  # in which discriminant analysis relabels the pool
DROPPED = 0.15  # of the pool in each of those, the least sure
MOST_REFINED = 512  # features, beyond which it sees their principal components


class Predictions(NamedTuple):
    """What one learner or graph makes of the rows, as probabilities (rows, classes)."""

    prior_weight: float
    on_pool: np.ndarray
    held_out: np.ndarray  # on the labeled rows, from the folds that left each out


@dataclass(kw_only=True)
class Auto(PseudoLabeler):
    """Its teacher is the `Blend` of labeled-only learners, and its model an `Ensemble` of students."""

    own_model = names.BLEND
    needs_vectors = True
    usually_gains = True

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        from selftrain.semi_supervised.models.blend import smoothing
        from selftrain.semi_supervised.models.classical import Estimated
        from selftrain.semi_supervised.models.ensembles import Ensemble

        blend = cast("Blend", self.teacher_)
        present = blend.present
        if not len(pool) or len(present) < 2:
            return
        shares = shares_among(self.shares(y, context), present)
        y = np.searchsorted(present, y)  # from here on, only the classes that are present count
        labeled_shares = np.bincount(y) / len(y)
        prior = labeled_shares if shares is None else shares
        both = np.concatenate([x, stretched(pool, self.delta_tilde)[0]])
        smoother = smoothing(both, blend.seed)
        smoothed = smoother.transform(both)

        scores = _blended_scores(blend, both[len(y) :], smoothed, y, prior)
        labels = assign(scores, shares)
        lda = None
        if _is_embedding(both):
            lda, scores, labels = _refined(both, y, scores, labels, shares, blend.seed)
        labels = keep_most_confident(scores, labels, KEPT)

        students = _students(blend, both, smoother, smoothed, y, labels, lda)
        # The students have learnt the pool's shares. The labeled-only blend has half learnt the labels'.
        shifted = Ensemble(blend.estimator.members, blend.estimator.weights, np.sqrt(prior / labeled_shares))
        # The more labels there are, the less the students can know that the labeled-only blend does not.
        students.append((BASELINE * max(1, len(y) / (50 * len(present))), shifted))
        weights = np.array([weight for weight, _ in students])
        factors = 1 / prior if blend.balanced else np.ones(len(present))
        ensemble = Ensemble([model for _, model in students], weights / weights.sum(), factors)

        self.model_ = Estimated("auto", ensemble, present, context.n_classes)
        self.pseudo_labels_ = np.where(labels < 0, -1, present[labels])
        self.n_iter_ = 1


def _blended_scores(
    blend: Blend, pool: np.ndarray, smoothed: np.ndarray, y: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Log-probabilities on the pool, from the blend's learners and two graphs, weighted by trust."""
    from selftrain.semi_supervised.models.blend import trusted
    from selftrain.semi_supervised.models.ensembles import probabilities

    k = len(blend.present)
    voters = [
        Predictions(each.prior, probabilities(each.model, pool, k), each.held_out) for each in blend.members
    ]
    voters += [_graph(weight, view, y, blend) for weight, view in _views(smoothed, y, blend)]
    voters = [_on_one_scale(each, prior) for each in voters]
    judged = [(each.prior_weight, each.held_out) for each in voters]
    weights = trusted(judged, y[blend.judged], blend.estimator.factors)
    return np.log(np.einsum("m,mrk->rk", weights, np.array([each.on_pool for each in voters])) + 1e-9)


def _students(
    blend: Blend,
    both: np.ndarray,
    smoother: Any,
    smoothed: np.ndarray,
    y: np.ndarray,
    labels: np.ndarray,
    lda: Any,
) -> list[tuple[float, Any]]:
    """Models of the labeled rows and of the pool's rows that have `labels`, each with its weight."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import SVC

    from selftrain.semi_supervised.models.blend import (
        MOST_KERNEL_CLASSES,
        MOST_KERNEL_ROWS,
        quietly,
        some_rows,
        trees,
    )

    k = len(blend.present)
    targets = np.concatenate([y, labels])
    rows = np.flatnonzero(targets >= 0)
    is_labeled = np.arange(len(targets)) < len(y)
    sample_weight = np.where(is_labeled, LABELED_WEIGHT, 1)
    half = MOST_KERNEL_ROWS // 2
    kernel_rows = np.union1d(some_rows(y, half, blend.seed), rows[len(y) :][:half])

    students: list[tuple[float, Any]] = []
    with quietly():
        if lda is None:
            forest = trees(60, len(rows), k, blend.seed, leaf=2)
            students.append((TREES, forest.fit(both[rows], targets[rows], sample_weight[rows])))
        else:
            students.append((REFINED, lda))
        logistic = LogisticRegression(C=0.3).fit(smoothed[rows], targets[rows], sample_weight[rows])
        students.append((LOGISTIC, make_pipeline(smoother, logistic)))
        if k <= MOST_KERNEL_CLASSES:
            svm = SVC().fit(smoothed[kernel_rows], targets[kernel_rows], sample_weight[kernel_rows])
            students.append((SVM, make_pipeline(smoother, svm)))
    return students


def _is_embedding(x: np.ndarray) -> bool:
    """Many features, each without a usual value. Counts of words have one, and so do most pixels."""
    from scipy.stats import mode

    if x.shape[1] <= WIDE:
        return False
    sample = np.unique(at_most(1000, x)[:, -WIDE:], axis=0)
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
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.pipeline import make_pipeline

    from selftrain.semi_supervised.models.blend import MOST_KERNEL_ROWS, quietly
    from selftrain.semi_supervised.models.estimators import logits

    narrow: Any = "passthrough"
    if both.shape[1] > MOST_REFINED:  # solving for the covariance takes the cube of the features
        sample = at_most(MOST_KERNEL_ROWS, both)
        narrow = PCA(min(WIDE, len(sample)), svd_solver="randomized", random_state=seed).fit(sample)
        both = narrow.transform(both)
    for _ in range(ROUNDS):
        # A class that was given too many rows holds the least sure ones, so classes do not lose equal parts.
        margin = margins(scores, labels)
        is_kept = (margin >= np.quantile(margin, DROPPED)) | (keep_most_confident(scores, labels, 0.5) >= 0)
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


def _graph(weight: float, z: np.ndarray, y: np.ndarray, blend: Blend) -> Predictions:
    """One solve spreads all the labels, and also each fold's complement."""
    from selftrain.semi_supervised.models.blend import FOLDS
    from selftrain.semi_supervised.models.ensembles import Neighbours
    from selftrain.semi_supervised.models.label_spreading import as_shares, sources, spread

    k = len(blend.present)
    judged = blend.judged
    pool = z[len(y) :]
    given = [sources(y[judged], k, blend.folds != fold) for fold in (-1, *range(FOLDS))]
    index, F = spread(np.concatenate([z[judged], pool[:MOST_NODES]]), np.hstack(given))
    F = as_shares(F.reshape(len(F), 1 + FOLDS, k) * np.bincount(y))
    on_pool = [F[len(judged) :, 0]]
    if len(pool) > MOST_NODES:
        on_pool.append(Neighbours(index, F[:, 0], np.ones(k)).predict_proba(pool[MOST_NODES:]))
    return Predictions(weight, np.concatenate(on_pool), F[np.arange(len(judged)), 1 + blend.folds])


def _on_one_scale(voter: Predictions, prior: np.ndarray) -> Predictions:
    """Make every voter equally sure on the pool and equally fair to its classes, so that errors compare."""
    on_pool, held_out = np.log(voter.on_pool + 1e-3), np.log(voter.held_out + 1e-3)
    bias = on_pool.mean(axis=0) if len(on_pool) >= 5 * len(prior) else held_out.mean(axis=0)
    gaps = np.ptp(np.concatenate([on_pool, held_out]) - bias, axis=1)
    sharpness = 2 * np.log(len(prior) + 1) / (gaps.mean() + 1e-9)

    def rescaled(scores: np.ndarray) -> np.ndarray:
        return softmax(sharpness * (scores - bias) + np.log(prior + 1e-9), axis=1)

    return Predictions(voter.prior_weight, rescaled(on_pool), rescaled(held_out))
