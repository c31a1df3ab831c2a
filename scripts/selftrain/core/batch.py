"""What a stage function takes and returns. Stage functions know nothing else of the pipeline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selftrain.core.files import fingerprint

if TYPE_CHECKING:
    import numpy as np

HUGE = 1e100  # a larger result counts as infinite, since its square and a plot's margins might overflow


@dataclass(frozen=True)
class Cell:
    """One cell of a batch."""

    settings: dict[str, Any]
    upstream: dict[str, dict[str, np.ndarray]]  # earlier stage -> name -> (trials, …)


@dataclass(frozen=True)
class Units:
    """The results of some of a batch's units. The i-th is that of `cells[i]` in the trial at `trials[i]`."""

    cells: np.ndarray
    trials: np.ndarray
    arrays: dict[str, np.ndarray]  # each (units, …)
    labels: dict[str, list[Any]] = field(default_factory=dict)
    backend: str = ""


@dataclass(frozen=True)
class Batch:
    """Some cells × some trials of one stage. No result may depend on what else is in its batch."""

    seed: int
    trials: range
    device: str  # "cpu" or "cuda"
    shared: dict[str, Any]  # the settings that all the cells have in common
    cells: list[Cell]
    scratch: Path | None = None  # a folder that outlives a failed job, for checkpoints
    keys: tuple[str, ...] = ()  # one a cell
    loaded: dict[str, str] = field(default_factory=dict)  # the user's files that are loaded so far
    or_cpu: bool = False  # whether a `GpuFailure` is better than slow work on the GPU
    memo: Path | None = None  # a folder that this run's jobs share, for what none need do twice
    kept: Path | None = None  # a folder of the store, for slow work that belongs to no trial
    progress: Callable[[float], None] | None = None  # takes the estimated seconds done of a job's `opening`
    ended: Sequence[Units] = ()  # stored under another `Recipe.limit`, which they did not reach

    def wanted(self) -> np.ndarray:
        """(cells, trials): whether each unit is still to be computed."""
        import numpy as np

        is_wanted = np.ones((len(self.cells), len(self.trials)), bool)
        for units in self.ended:
            is_wanted[units.cells, units.trials] = False
        return is_wanted

    def assembled(self, pieces: Sequence[Units]) -> dict[str, np.ndarray]:
        """Arrays (cells, trials, …), from `pieces` that together have every unit."""
        import numpy as np

        arrays = {}
        for name, first in pieces[0].arrays.items():
            arrays[name] = np.empty((len(self.cells), len(self.trials), *first.shape[1:]), first.dtype)
            for units in pieces:
                arrays[name][units.cells, units.trials] = units.arrays[name]
        return arrays

    def checkpoint(self, cell: int, trial: int, name: object) -> Path | None:
        """Where a unit may save unfinished work. The pipeline deletes it once the unit is stored."""
        return self.scratch and self.scratch / f"{self.keys[cell]}-{trial}-{name}-{fingerprint(self.loaded)}"


@dataclass(frozen=True)
class Output:
    """A batch's results."""

    arrays: dict[str, np.ndarray]  # each (cells, trials, …)
    labels: dict[str, list[Any]] = field(default_factory=dict)  # along the dimensions after `trials`
    backend: str = ""
    kernel_seconds: float = 0.0  # for the log
    notes: tuple[str, ...] = ()  # true of all its units; shown in the log and kept in the cube
    bound_to_device: bool = False  # whether another kind of device gives another random run
