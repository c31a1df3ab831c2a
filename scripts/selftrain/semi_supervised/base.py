"""What every self-training algorithm has in common. `algorithms/weighted.py` is the one to copy.

Planning imports the algorithms for their settings, so they import scikit-learn only where they use it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from selftrain.core.status import Status
from selftrain.semi_supervised.models.learner import Fitted, Monitor, Point, TrainingSet, predicted
from selftrain.semi_supervised.pseudo_labels import assign

if TYPE_CHECKING:
    from selftrain.semi_supervised.trial import Rows


@dataclass(frozen=True)
class Context:
    """What an algorithm may use beside the rows. Classes are numbered from 0."""

    n_classes: int
    train: Callable[[TrainingSet, int], Fitted]  # fits a new model; the number tells its checkpoints apart
    stream: Callable[[str], np.ndarray]  # the key of the random stream for a purpose
    estimated_shares: Callable[[], np.ndarray]  # of the classes in the pool
    # Only an experiment has the rest. They serve to measure, and `pool_labels` and `risk` steer no training.
    pool_labels: np.ndarray | None = None  # the hidden ones, with −1 where there is none
    risk: Callable[[Fitted], float] = lambda model: math.nan  # the error on the test rows
    draw_rows: Callable[[np.ndarray, float], Rows] | None = None  # fresh ones, from a key and a size
    monitor: Monitor | None = None  # if a history is wanted


class Conditions(NamedTuple):
    """What is known of a fit before there are any rows."""

    N: int
    M: int
    model: str
    least_rows: int  # that the model can be fitted on
    is_network: bool = False
    can_draw_rows: bool = False


@dataclass(kw_only=True)
class Algorithm:
    """An estimator. Its fields are its settings, under their names in a config.

    A field that is no setting of the classification task is given in `algorithm_options`.

    After `fit`:

    - `model_` is the self-trained model, and `teacher_` the one that gave the first pseudo-labels.
    - `n_iter_` counts the rounds, and `status_` says why they ended.
    - `pseudo_labels_` (M,) are the pool's last labels, with −1 for a row that was left out.
    - `records_` holds any further variables for the cube.
    - `history_` has a `Point` for the teacher and for each round, if the context has a monitor.
    """

    uses_pool: ClassVar[bool] = True
    own_model: ClassVar[str | None] = None  # a model of its own, which takes the place of `model`
    needs_vectors: ClassVar[bool] = False  # whether it measures distances, which raw images do not allow
    records_bounds: ClassVar[bool] = False  # those of the pseudo-label paper
    can_go_on: ClassVar[bool] = False  # whether `max_iterations` only stops it, and shapes no round
    usually_gains: ClassVar[bool] = False  # then any estimated gain is reason enough to use its model
    needs_network: ClassVar[bool] = False
    counts_epochs: ClassVar[bool] = False  # whether a network's history is by epoch, and not by round
    network_defaults: ClassVar[Mapping[str, Any]] = {}  # of `model_options`, for its labeled-only model too

    def fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, teacher: Fitted, context: Context) -> Self:
        """Self-train on the labeled rows (N, …) and the `pool` (M, …), from the labeled-only `teacher`."""
        self.teacher_ = self.model_ = teacher
        self.n_iter_, self.status_ = 0, Status.CONVERGED
        self.pseudo_labels_ = np.empty(0, int)
        self.records_: dict[str, Any] = {}
        self.history_: list[Point] = []
        self._record(context)
        self._fit(x, y, pool, context)
        if len(self.history_) == 1 and self.model_ is not teacher:
            self._record(context)
        return self

    def _record(self, context: Context) -> None:
        """Add `model_` and `pseudo_labels_` to the history."""
        if context.monitor is None:
            return
        point = Point(context.monitor.accuracy(self.model_))
        labels, truth = self.pseudo_labels_, context.monitor.pool_labels
        if len(labels):
            is_judged = (labels >= 0) & (truth >= 0)
            right = np.mean(labels[is_judged] == truth[is_judged]) if is_judged.any() else math.nan
            point = Point(point.accuracy, float(right), float(np.mean(labels >= 0)))
        self.history_.append(point)

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        """Improve on `model_`, which starts as the teacher."""
        raise NotImplementedError

    def check(self, conditions: Conditions) -> None:
        """Raise a UserError if it cannot run like this."""

    def labeled_weight(self, N: int, M: int) -> float:
        """The labeled rows' share of the weight in its last fit."""
        return N / (N + M)

    @classmethod
    def setting_names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """From those of the settings that are its own. One that is None keeps its default."""
        return cls(**{name: settings[name] for name in cls.setting_names() if settings.get(name) is not None})

    @classmethod
    def choose_model(
        cls, model: Any, options: dict[str, Any], *, balanced: bool
    ) -> tuple[Any, dict[str, Any]]:
        """The labeled-only model and its options. `balanced` asks for a high balanced accuracy."""
        return (cls.own_model, {"balanced": balanced}) if cls.own_model else (model, options)


@dataclass(kw_only=True)
class PseudoLabeler(Algorithm):
    """An algorithm that gives the pool labels, in the proportions of `class_shares`."""

    class_shares: Literal["estimated", "labeled", "free"] | list[float] = "estimated"
    delta_tilde: float = 1.0

    def shares(self, y: np.ndarray, context: Context) -> np.ndarray | None:
        """The proportions (classes,) that pseudo-labels must keep, if any."""
        if self.class_shares == "free":
            return None
        if not isinstance(self.class_shares, str):
            return np.array(self.class_shares)
        if self.class_shares == "estimated":
            return context.estimated_shares()
        return np.bincount(y, minlength=context.n_classes) / len(y)


def shares_among(shares: np.ndarray | None, present: np.ndarray) -> np.ndarray | None:
    """Those of just the `present` classes, adding up to 1."""
    return None if shares is None else shares[present] / shares[present].sum()


def stretched(pool: np.ndarray, delta_tilde: float) -> tuple[np.ndarray, float]:
    """The pool scaled by δ̃, and the scale that is still to be applied, as uint8 images cannot be scaled."""
    if pool.dtype == np.uint8 or delta_tilde == 1:
        return pool, delta_tilde
    return pool * np.float32(delta_tilde), 1.0


def label_pool(
    model: Fitted, pool: np.ndarray, scores: np.ndarray, shares: np.ndarray | None, threshold: float
) -> np.ndarray:
    """A class for each row, or −1. Without `shares` to keep, the model's own rule decides."""
    labels = assign(scores, shares, threshold)
    if shares is None:
        return np.where(labels < 0, -1, predicted(model, pool, scores))
    return labels
