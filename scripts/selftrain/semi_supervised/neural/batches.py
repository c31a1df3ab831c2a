"""Which rows a step sees."""

import math

import numpy as np
import torch
from torch import Tensor

from selftrain.semi_supervised.models.learner import TrainingSet
from selftrain.semi_supervised.neural.residence import send


class Batches:
    """The rows of each step, as a function of the seed and the step alone.

    With batches of B rows, the first t steps take ⌊tλB + u⌋ labeled rows, for one uniform u. So a step takes
    λB of them on average, even if that is below 1, and its plain mean loss has the expectation
    λ·mean(labeled) + (1−λ)·mean(pseudo-labeled).
    """

    def __init__(self, rows: TrainingSet, size: int, seed: int, device: torch.device) -> None:
        total = len(rows.y)
        both = 0 < rows.labeled < total
        self._share = rows.lam if both and rows.lam is not None else rows.labeled / total
        self._size = size
        self._phase = np.random.default_rng([seed, 0, 1]).random()
        self._labeled = Passes(range(rows.labeled), (seed, 1), device)
        self._pseudo = Passes(range(rows.labeled, total), (seed, 2), device)

    def at(self, step: int) -> tuple[Tensor, int]:
        """The positions of the step's rows, labeled ones first, and how many of them are labeled."""
        before, after = (math.floor(t * self._size * self._share + self._phase) for t in (step, step + 1))
        labeled = self._labeled.between(before, after)
        pseudo = self._pseudo.between(step * self._size - before, (step + 1) * self._size - after)
        return torch.cat(labeled + pseudo), after - before


class Passes:
    """An endless sequence of shuffled passes over some rows, drawn in long blocks to keep uploads rare."""

    def __init__(self, rows: range, key: tuple[int, int], device: torch.device) -> None:
        self._rows, self._key, self._device = rows, key, device
        self._passes = math.ceil(2**15 / max(len(rows), 1))
        self._number = -1
        self._block = torch.empty(0)

    def between(self, start: int, stop: int) -> list[Tensor]:
        pieces = []
        while start < stop:
            number, offset = divmod(start, self._passes * len(self._rows))
            if number != self._number:
                ordered = np.tile(np.arange(self._rows.start, self._rows.stop), (self._passes, 1))
                shuffled = np.random.default_rng([*self._key, number + 1]).permuted(ordered, axis=1)
                self._number, self._block = number, send(torch.from_numpy(shuffled.ravel()), self._device)
            pieces.append(self._block[offset : offset + stop - start])
            start += len(pieces[-1])
        return pieces
