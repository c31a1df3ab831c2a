"""The labeled-only model of `algorithm: auto`: learners in a fixed blend, which cross-validation moves."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from selftrain.semi_supervised.models.classical import Estimated
from selftrain.semi_supervised.models.ensembles import Ensemble, probabilities
from selftrain.semi_supervised.models.forest import Forest
from selftrain.semi_supervised.models.learner import TrainingSet
from selftrain.semi_supervised.sizes import WIDE

FOLDS = 5
FOLD_TREES = 20  # in a model that is only there to be judged
MOST_LEAVES, MOST_LEAF_SHARES = 5000, 150_000  # in one tree
TRUST = 0.3  # a member's weight falls by e for every 1/TRUST of summed squared error on held-out rows
MOST_JUDGED = 1000  # labeled rows in cross-validation
MOST_KERNEL_ROWS = 4000  # of an SVM, whose cost grows with their square
COMPONENTS = 64
MOST_KERNEL_CLASSES = 30  # of an SVM, which has a boundary for each pair of them
BOOSTED_FROM, BOOSTED_FROM_EACH = 200, 20  # labeled rows, in all and for each class


class Member(NamedTuple):
    model: Any
    prior: float  # its weight before any data is seen
    held_out: np.ndarray  # (judged rows, classes): its probabilities from the folds that left each out


@dataclass(frozen=True)
class Blend(Estimated):
    """With what self-training needs to blend the members anew. The trees come first."""

    members: list[Member]
    judged: np.ndarray  # rows
    folds: np.ndarray  # of those
    seed: int
    balanced: bool  # whether it is trained for balanced accuracy

    def refitted(self, rows: TrainingSet, is_kept: np.ndarray) -> "Blend":
        """The same blend of members that have seen only some of `rows`, which spares judging them again."""
        present, y = np.unique(rows.y[is_kept], return_inverse=True)
        columns = np.searchsorted(self.present, present)
        is_judged = is_kept[self.judged]
        with quietly():
            members = [
                Member(_refitted(model, rows.x[is_kept], y), prior, held_out[is_judged][:, columns])
                for model, prior, held_out in self.members
            ]
        ensemble = Ensemble(
            [member.model for member in members], self.estimator.weights, self.estimator.factors[columns]
        )
        judged = (np.cumsum(is_kept) - 1)[self.judged[is_judged]]
        folds = self.folds[is_judged]
        return replace(self, estimator=ensemble, present=present, members=members, judged=judged, folds=folds)


def _refitted(model: Any, x: np.ndarray, y: np.ndarray) -> Any:
    if isinstance(model, Pipeline):
        smooth = model[0]
        kernel_rows = some_rows(y, MOST_KERNEL_ROWS, 0)
        return make_pipeline(smooth, clone(model[1]).fit(smooth.transform(x[kernel_rows]), y[kernel_rows]))
    if isinstance(model, Forest):
        return replace(model, count=FOLD_TREES).fit(x, y)
    return clone(model).fit(x, y)


@dataclass(frozen=True)
class BlendLearner:
    classes: list[Any]
    balanced: bool  # whether to train for balanced accuracy

    def fit(self, rows: TrainingSet, seed: int, checkpoint: Path | None = None) -> Blend:
        present, y = np.unique(rows.y, return_inverse=True)
        x = rows.x
        k = len(present)
        judged = some_rows(y, MOST_JUDGED, seed)
        folds = np.empty(len(judged), int)
        folds[np.argsort(y[judged], kind="stable")] = np.arange(len(judged)) % FOLDS
        smooth = smoothing(x, seed, components=WIDE)
        z = smooth.transform(x)
        kernel_rows = some_rows(y, MOST_KERNEL_ROWS, seed)

        def member(prior: float, make: Callable[[], Any], seen: np.ndarray, final: Any) -> Member:
            held_out = np.full((len(judged), k), 1 / k)
            for fold in np.unique(folds):
                rest = judged[folds != fold]
                out = folds == fold
                if 1 < len(set(y[rest])) < len(rest):
                    held_out[out] = probabilities(make().fit(seen[rest], y[rest]), seen[judged[out]], k)
            return Member(final, prior, np.nan_to_num(held_out, nan=1 / k))

        def lda() -> Any:
            return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=min(0.5, 20 / len(y)))

        def boosting() -> Any:
            return HistGradientBoostingClassifier(
                learning_rate=0.2,
                max_iter=40,
                max_leaf_nodes=12,
                min_samples_leaf=10,
                early_stopping=False,
                random_state=seed,
            )

        with quietly():
            forest = trees(120, len(y), k, seed).fit(x, y)
            members = [member(2, lambda: trees(FOLD_TREES, len(judged), k, seed), x, forest)]
            if len(y) > k > 1 and z.any():
                members.append(member(1, lda, z, make_pipeline(smooth, lda().fit(z, y))))
            if len(y) > k > 1 and z.any() and k <= MOST_KERNEL_CLASSES:
                svm = make_pipeline(smooth, SVC(C=3).fit(z[kernel_rows], y[kernel_rows]))
                members.append(member(1, lambda: SVC(C=3), z, svm))
            if len(y) >= max(BOOSTED_FROM, BOOSTED_FROM_EACH * k) and x.shape[1] <= WIDE and k > 1:
                members.append(member(1, boosting, x, boosting().fit(x, y)))
        factors = len(y) / np.bincount(y) if self.balanced else np.ones(k)
        weights = trusted([(m.prior, m.held_out) for m in members], y[judged], factors)
        ensemble = Ensemble([m.model for m in members], weights, factors)
        return Blend(
            "auto", ensemble, present, len(self.classes), members, judged, folds, seed, self.balanced
        )


def trees(count: int, rows: int, k: int, seed: int, leaf: int = 1) -> Forest:
    """Each leaf holds k shares. Leaves grow with the rows and the classes, which bounds the model's size."""
    leaf = max(leaf, rows // MOST_LEAVES, rows * k // MOST_LEAF_SHARES)
    return Forest(count, seed, min_samples_leaf=leaf)


def trusted(members: list[tuple[float, np.ndarray]], y: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Weights that add up to 1, from each member's prior and its held-out probabilities."""
    truth = y[:, None] == np.arange(len(factors))
    importance = factors[y] / factors[y].mean()
    errors = np.array([importance @ ((held_out - truth) ** 2).sum(axis=1) for _, held_out in members])
    # Past a hundred rows the best member need not take all, since a blend's errors partly cancel.
    weights = np.array([prior for prior, _ in members]) * np.exp(
        -TRUST * min(1, 100 / len(y)) * (errors - errors.min())
    )
    return weights / weights.sum()


def some_rows(y: np.ndarray, most: int, seed: int) -> np.ndarray:
    """All rows, or about `most` at random, with every class among them."""
    order = np.random.default_rng(seed).permutation(len(y))
    return np.union1d(order[:most], np.unique(y, return_index=True)[1])


def smoothing(x: np.ndarray, seed: int, components: int = COMPONENTS) -> Pipeline:
    """For learners that measure distances: tames long tails, keeps each feature's spread, and narrows."""
    x = x[np.random.default_rng(seed).permutation(len(x))[:MOST_KERNEL_ROWS]]
    before = StandardScaler().fit(x)
    spread = np.sqrt(before.var_)
    before.mean_ = np.median(x, axis=0).astype(float)
    before.scale_ = np.where(spread > 1e-6, 1.25 * np.abs(x - before.mean_).mean(axis=0), 1)
    tamed = np.arcsinh(before.transform(x))
    after = StandardScaler().fit(tamed)
    after.scale_ = np.where(spread > 1e-6, after.scale_ / np.maximum(spread, 1e-6), 1)
    steps = [before, FunctionTransformer(np.arcsinh), after]
    if x.shape[1] > WIDE:
        with quietly():
            narrow = PCA(min(components, len(x)), svd_solver="randomized", random_state=seed)
            steps.append(narrow.fit(after.transform(tamed)))
    return make_pipeline(*steps)


@contextmanager
def quietly() -> Iterator[None]:
    """A member that suits the data badly only loses weight."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield
