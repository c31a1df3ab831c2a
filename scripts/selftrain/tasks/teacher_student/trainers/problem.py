"""What every trainer takes and returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

GROWTH_LIMIT = 1e4


@dataclass(frozen=True)
class Options:
    """The settings that all runs of one call share."""

    steps: int = 10
    max_iterations: int = 1000
    tol: float = 1e-4
    activation: str = "relu"
    labels: str = "real"
    pseudo_labels: str = "soft"
    relabel: bool = True
    batches: str = "disjoint"
    checkpoints: tuple[int, ...] = ()  # ascending iterations at which to keep W; 0 is the start


@dataclass(frozen=True)
class TrainingRows:
    """Each trial's data. A run reads a prefix of it, so that many cells share one copy."""

    x: np.ndarray  # (trials, largest N, d)
    y: np.ndarray  # (trials, largest N)
    x_unlabeled: np.ndarray  # (trials, largest M, d)


@dataclass(frozen=True)
class Runs:
    """One entry a run of Algorithm 1, or one number for all. A run's result depends on no other run."""

    w0: np.ndarray  # (runs, d, K)
    signs: np.ndarray  # (runs, K), each ±1
    trial: np.ndarray  # (runs,), an index into Rows, like everything below
    N: Any
    M: Any
    unlabeled_scale: Any  # multiplies the unlabeled rows, in their own precision
    lam: Any
    eta: Any
    beta: Any = 0.0
    weight_decay: Any = 0.0
    threshold: Any = 0.0  # with binary labels, a pseudo-label counts only if max(g, 1 − g) reaches it
    growth_limit: Any = GROWTH_LIMIT  # a run has diverged once ‖W‖ exceeds this many times ‖w0‖

    def __post_init__(self) -> None:
        vars(self).update(
            {name: np.full(len(self.w0), v) for name, v in vars(self).items() if not np.ndim(v)}
        )

    def at(self, positions: np.ndarray) -> "Runs":
        return Runs(**{name: values[positions] for name, values in vars(self).items()})

    def distinct(self) -> tuple["Runs", np.ndarray]:
        """One of each set of equal runs, and the position there of each of these."""
        columns = [values.reshape(len(values), -1) for values in vars(self).values()]
        table = np.concatenate([np.ascontiguousarray(column).view(np.uint8) for column in columns], axis=1)
        rows = table.view(f"V{table.shape[1]}").ravel()
        _, first, positions = np.unique(rows, return_index=True, return_inverse=True)
        return self.at(first), positions


@dataclass(frozen=True)
class Outcome:
    """Where the runs ended."""

    weights: np.ndarray  # (runs, d, K), NaN where diverged
    iterations: np.ndarray  # (runs,) int32
    status: np.ndarray  # (runs,) int8, see `Status`
    rate: np.ndarray  # (runs,), NaN after one iteration or where diverged
    snapshots: np.ndarray  # (runs, checkpoints, d, K); after a run stops, its final weights
    backend: str  # "fused" or "reference"
    fallback: str = ""  # why the reference ran although the backend was "auto"
    kernel_seconds: float = 0.0  # spent inside a fused kernel, without loading it

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.fallback:
            return ()
        return (f"The reference trainer ran in place of the fused kernel: {self.fallback}.",)
