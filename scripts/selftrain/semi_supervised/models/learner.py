"""What self-training asks of a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from selftrain.core.streams import stream_key


@dataclass(frozen=True)
class Problem:
    """What a model is built for. `centre` and `scale` standardize uint8 images, one number a channel."""

    shape: tuple[int, ...]  # of one row: (features,), or (height, width, channels)
    classes: int
    options: dict[str, Any]  # `model_options`
    device: str = "cpu"
    centre: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()


class UnlabeledTerm(NamedTuple):
    """The part of a network's loss that needs no labels."""

    name: str  # the value of `algorithm`
    loss: Any  # has `unlabeled_loss(batch)`, and serves one fit
    ratio: int  # unlabeled rows in a step for each labeled one


class Point(NamedTuple):
    """One iteration of a history."""

    accuracy: float
    pseudo_label_accuracy: float = math.nan  # among the rows that were kept
    share_kept: float = math.nan


class Monitor(NamedTuple):
    """What it takes to measure a history. It steers no training."""

    accuracy: Callable[["Fitted"], float]  # on the test rows
    pool_labels: np.ndarray  # the hidden ones, with −1 where there is none


@dataclass(frozen=True)
class TrainingSet:
    """The labeled rows, then the pseudo-labeled ones. Either may be none, and a class may be absent."""

    x: np.ndarray  # standardized float32 (rows, features); for a torch model on images, uint8
    y: np.ndarray  # (rows,) positions of classes
    labeled: int
    lam: float | None = None  # the labeled rows' total weight; None weighs all rows alike
    stretch: float = 1.0  # multiplies the pseudo-labeled images once standardized; always 1 for float32 rows
    weights: np.ndarray | None = None  # (rows,) of each row's loss, in place of `lam`
    unlabeled: UnlabeledTerm | None = None  # for a network; `x` then has the pool after the rows of `y`
    monitor: Monitor | None = None  # has a network record a `Point` each epoch


class Fitted(Protocol):
    @property
    def losses(self) -> list[float]:
        """The training loss of each epoch; empty for a model without epochs."""

    def scores(self, x: np.ndarray, stretch: float = 1.0) -> np.ndarray:
        """Log-probabilities (rows, classes). Not finite if training diverged."""

    def dump(self) -> bytes:
        """What `Learner.load` needs."""


def predicted(model: Any, x: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The classes of rows with these `scores`: by the model's own `predict`, or else the likeliest."""
    has_rule = hasattr(model, "predict") and not hasattr(getattr(model, "estimator", None), "follows_scores")
    return model.predict(x) if has_rule else scores.argmax(axis=1)


class Learner(Protocol):
    def fit(self, rows: TrainingSet, seed: int, checkpoint: Path | None = None) -> Fitted:
        """Train from scratch. Long training saves to `checkpoint`, and resumes from it if it is there."""

    def load(self, dumped: bytes) -> Fitted: ...


def model_seed(seed: int, trial: int) -> int:
    """One for all of a trial's fits, so that baseline and student begin with the same weights."""
    return int(stream_key(seed, trial, "model")[0] % 2**31)
