"""Estimates the pool's class shares, whether the labels were drawn at random, by class, or as unsure rows.

A quick classifier is refitted on resampled labels. Its verdicts on the pool give the shares, and their
spread over the refits says how far to trust them against the labels' own shares.
"""

import warnings
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, softmax

from selftrain.semi_supervised.models.forest import Forest
from selftrain.semi_supervised.sampling import at_most
from selftrain.semi_supervised.sizes import WIDE

REFITS = 10
TREES = 8  # in each refit
MOST_LABELED, MOST_POOL = 2000, 5000  # rows
EM_STEPS = 3
POWERS = np.geomspace(1, 4, 9)  # that may sharpen the trees' probabilities
TREE_ERROR = 30  # their squared error, against a variance over refits that cannot show their bias
LEAST_SKILL = 0.3  # recall above chance, below which the centroids say nothing of the pool
SIGNIFICANT = 3  # the ratio of a squared difference to its variance, up to which it is taken for noise
UNSURE = 3.5  # standard errors by which labeled rows must be less sure than the pool's to count as so chosen
FEWEST_UNSURE = 20  # labeled rows, for that to be judged


class ShareEstimator:
    """For one set of labeled rows, whose classes are among 0, …, k − 1. It serves any number of pools."""

    def __init__(self, x: np.ndarray, y: np.ndarray, k: int) -> None:
        self._k = k
        self._x = x
        self._present, self._first, self._y = np.unique(y, return_index=True, return_inverse=True)

    def shares_in(self, pool: np.ndarray) -> np.ndarray:
        """The share (k,) of each class among the rows of `pool`. A class without a label gets 0."""
        present, counts = self._present, np.bincount(self._y)
        labeled = counts / len(self._y)
        shares = np.zeros(self._k)
        if len(present) < 2 or not len(pool):
            shares[present] = labeled
            return shares

        # James and Stein's estimate from the labels alone, which moves their shares towards equal ones.
        equal = np.full(len(present), 1 / len(present))
        sampling_variance = float(labeled @ (1 - labeled)) / len(self._y)
        noise = sampling_variance * max(len(present) - 3, 0) / (len(present) - 1)
        prior = equal + _signal(labeled - equal, noise, exponent=1) * (labeled - equal)

        # Among raw pixels, a class's mean draws whatever has as much ink, and would skew the shares.
        is_wide = pool[0].size > WIDE and pool.dtype != np.uint8
        pool = _flat(at_most(MOST_POOL, pool))
        in_pool, variance = _by_centroids(*self._sample(), pool) if is_wide else self._trees.shares_in(pool)
        difference = in_pool - prior
        trust = _signal(difference, SIGNIFICANT * variance)
        if not is_wide and np.ptp(counts) > 1:
            # As far as unequal counts may be a random sample, each estimate counts by its precision.
            may_be_random = 1 - _signal(difference, 2 * SIGNIFICANT * sampling_variance, exponent=2)
            error = TREE_ERROR * variance
            trust *= 1 - may_be_random * error / (error + sampling_variance)
        shares[present] = np.maximum(prior + trust * difference, 0.5 / len(pool))
        return shares / shares.sum()

    def _sample(self) -> tuple[np.ndarray, np.ndarray, np.random.Generator]:
        """The labeled rows to fit on, and the generator that resamples them."""
        rng = np.random.default_rng(0)
        rows = np.union1d(rng.permutation(len(self._y))[:MOST_LABELED], self._first)
        return _flat(self._x[rows]), self._y[rows], rng

    @cached_property
    def _trees(self) -> "_Trees":
        return _Trees(*self._sample())


def _flat(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), -1).astype(np.float32, copy=False)


def _signal(difference: np.ndarray, noise: float, exponent: int = 4) -> float:
    """The part of a difference to keep: none up to a squared length of `noise`, and all far beyond it."""
    size = float(difference @ difference)
    return 1 - (noise / size) ** exponent if size > noise else 0.0


def _frequencies(scores: np.ndarray) -> np.ndarray:
    return np.bincount(scores.argmax(axis=1), minlength=scores.shape[1]) / len(scores)


def _sureness(probabilities: np.ndarray) -> np.ndarray:
    return (probabilities**2).sum(axis=1)


class _Trees:
    """The EM of Saerens, Latinne and Decaestecker, on extra trees."""

    def __init__(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        self.order = np.argsort(rng.random(len(x)) @ x, kind="stable")  # so that the order of columns is moot
        x = x[:, self.order]
        self.labeled = np.bincount(y) / len(y)
        members = [np.flatnonzero(y == label) for label in range(len(self.labeled))]
        held_out = np.zeros((len(y), len(self.labeled)))
        times_out = np.zeros(len(y))
        sureness = np.zeros(len(y))
        self.refits = []
        for seed in range(REFITS):
            rows = np.concatenate([rng.choice(own, len(own)) for own in members])
            with warnings.catch_warnings(
                action="ignore"
            ):  # that many classes with few labels may be a quantity
                trees = Forest(TREES, seed).fit(x[rows], y[rows])
            is_out = ~np.isin(np.arange(len(y)), rows)
            probabilities = trees.predict_proba(x) * is_out[:, None]
            held_out += probabilities
            sureness += _sureness(probabilities)
            times_out += is_out
            self.refits.append(trees)

        judged = np.flatnonzero(times_out)
        held_out = held_out[judged] / times_out[judged, None]
        self.sureness = sureness[judged] / times_out[judged]
        truth = np.arange(len(judged)), y[judged]
        self.power = max(POWERS, key=lambda power: self._sharpened(held_out, power)[truth].sum())

    def _sharpened(self, probabilities: np.ndarray, power: float) -> np.ndarray:
        # Trees follow the labels' shares only in part, and a power must not multiply that part.
        lean = np.log(self.labeled) / 2
        return log_softmax(power * (np.log(probabilities + 1e-3) - lean) + lean, axis=1)

    def shares_in(self, pool: np.ndarray) -> tuple[np.ndarray, float]:
        """Shares, and their summed variance; 0 if the labels' own shares should have no say."""
        pool = np.ascontiguousarray(pool[:, self.order])
        on_pool = np.zeros((len(pool), len(self.labeled)))
        predicted = []
        sureness = 0.0
        for trees in self.refits:
            probabilities = trees.predict_proba(pool)
            on_pool += probabilities / REFITS
            predicted.append(_frequencies(probabilities))
            sureness += _sureness(probabilities).mean() / REFITS
        if self._are_labels_unsure(sureness):
            rows = len(pool) * _frequencies(on_pool) + len(self.sureness) * self.labeled
            return rows / rows.sum(), 0.0
        log_ratios = self._sharpened(on_pool, self.power) - np.log(self.labeled)
        shares = self.labeled
        for _ in range(EM_STEPS):
            shares = softmax(log_ratios + np.log(shares), axis=1).mean(axis=0)
        return shares, np.var(predicted, axis=0, ddof=1).sum()

    def _are_labels_unsure(self, pool_sureness: float) -> bool:
        """Whether they lie near the boundaries. Then neither their shares hold, nor what EM assumes."""
        if len(self.sureness) < FEWEST_UNSURE:
            return False
        standard_error = self.sureness.std(ddof=1) / np.sqrt(len(self.sureness))
        return bool(pool_sureness - self.sureness.mean() > UNSURE * standard_error)


def _by_centroids(
    x: np.ndarray, y: np.ndarray, rng: np.random.Generator, pool: np.ndarray
) -> tuple[np.ndarray, float]:
    """Shares and their summed variance, by the cosine to each class's mean.

    With many features, most classifiers favour the classes that have more labels. This one does not.
    """
    members = y == np.arange(y.max() + 1)[:, None]
    counts = np.bincount(y)
    class_means = members @ x / counts[:, None]
    within_variance = ((x - class_means[y]) ** 2).sum() / max(len(y) - len(counts), 1)

    def cosines(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        weights = members * weights
        weights = weights / weights.sum(axis=1, keepdims=True)
        means = weights.astype(np.float32) @ x
        centre = means.mean(axis=0)
        directions = means - centre
        # A mean of few rows pulls the centre along its own error, which would count against its class.
        errors = within_variance * (weights**2).sum(axis=1)
        offsets = directions @ centre - (errors - errors.mean()) / len(counts)
        return (rows @ directions.T - offsets) / (np.linalg.norm(directions, axis=1) + 1e-12)

    refits = [_frequencies(cosines(pool, rng.exponential(size=len(y)))) for _ in range(REFITS)]
    shares = _frequencies(cosines(pool, np.ones(len(y))))
    variance = np.var(refits, axis=0, ddof=1).sum()

    folds = np.argsort(np.argsort(y, kind="stable")) % 5
    confusion = np.zeros((len(counts), len(counts)))
    for fold in range(5):
        guesses = cosines(x[folds == fold], (folds != fold) | (counts[y] == 1)).argmax(axis=1)
        np.add.at(confusion, (y[folds == fold], guesses), 1)
    confusion /= counts[:, None]
    equal = np.full(len(counts), 1 / len(counts))
    is_judged = counts > 1
    skills = (np.diag(confusion)[is_judged] - equal[0]) / (1 - equal[0])  # 0 for chance, and 1 at best
    if not is_judged.any() or skills.mean() < LEAST_SKILL:
        return shares, np.inf

    # Refits agree on a class that draws its neighbours' rows. Only held-out labels can show that.
    if counts.min() >= 5:
        bias = equal @ confusion - equal
        noise = equal**2 @ ((1 - (confusion**2).sum(axis=1)) / (counts - 1))
        is_biased = _signal(bias, 2 * noise)
        shares = shares - is_biased * bias
        variance = variance + is_biased * noise

    # Mistakes between two classes shrink the difference of their shares by the factor `skill`.
    # Among many classes they are not spread evenly, and undoing that would only add noise.
    skill = max(np.average(skills, weights=counts[is_judged]), LEAST_SKILL)
    stretch = skill ** (-1 / (len(counts) - 1))
    shares = np.maximum(equal + stretch * (shares - equal), shares / 2)  # so that no class vanishes
    return shares / shares.sum(), stretch**2 * variance
