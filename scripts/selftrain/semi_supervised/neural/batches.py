"""Which rows a step sees, and how its images are augmented."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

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
        self._labeled = _Passes(range(rows.labeled), (seed, 1), device)
        self._pseudo = _Passes(range(rows.labeled, total), (seed, 2), device)

    def at(self, step: int) -> tuple[Tensor, int]:
        """The positions of the step's rows, labeled ones first, and how many of them are labeled."""
        before, after = (math.floor(t * self._size * self._share + self._phase) for t in (step, step + 1))
        labeled = self._labeled.between(before, after)
        pseudo = self._pseudo.between(step * self._size - before, (step + 1) * self._size - after)
        return torch.cat(labeled + pseudo), after - before


class _Passes:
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


def augmented(images: Tensor, padding: int, flip: bool) -> Tensor:
    """Each NHWC image cropped at random from a black border, and mirrored half the time, in one gather."""
    if not padding and not flip:
        return images
    count, height, width, _ = images.shape
    device = images.device
    top, left = torch.randint(2 * padding + 1, (2, count, 1), device=device)
    down = top + torch.arange(height, device=device)
    across = left + torch.arange(width, device=device)
    if flip:
        across = torch.where(torch.rand(count, 1, device=device) < 0.5, across.flip(1), across)
    padded = functional.pad(images, (0, 0, padding, padding, padding, padding))
    return padded[torch.arange(count, device=device)[:, None, None], down[:, :, None], across[:, None, :]]
