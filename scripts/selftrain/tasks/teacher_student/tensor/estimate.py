"""Tensor initialization of many trials on one device, in bounded memory. NumPy in and out."""

from collections.abc import Iterator, Sequence
from functools import partial
from types import EllipsisType

import numpy as np
import torch
from torch import Tensor

from selftrain.core import streams
from selftrain.core.devices import in_halves
from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.precision import reproducible
from selftrain.tasks.teacher_student.tensor import relu, sigmoid
from selftrain.tasks.teacher_student.tensor.algebra import lengths
from selftrain.tasks.teacher_student.tensor.blocks import block_size, fill_blocks, gpu_batch_size
from selftrain.tasks.teacher_student.tensor.fits import RESTARTS, best_of
from selftrain.tasks.teacher_student.tensor.moments import MomentRows


def estimate(
    x: np.ndarray,
    y: np.ndarray,
    K: int,
    *,
    delta: float,
    rounds: int,
    activation: str,
    signed: bool,
    seeds: Sequence[int],
    slots: Sequence[int],
    device: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Weights (trials, d, K) and signs (trials, K), in float32, from x (trials, N, d) and y (trials, N).

    `seeds` key the random starts, and `slots` are the trial numbers. On a CPU, a trial's result is the
    same bit for bit whatever else is in the call. The caller checks the arguments.
    """
    trials, N, d = x.shape
    weights, signs = np.empty((trials, d, K), np.float32), np.empty((trials, K), np.float32)

    def solve(members: np.ndarray, seats: np.ndarray | EllipsisType = ...) -> None:
        keys = [streams.stream_key(seeds[member], 0, "tensor") for member in members]
        gaussian = np.stack([streams.normal(key, (RESTARTS + rounds, K, K)) for key in keys])
        arrays = (x[members], y[members], gaussian)
        inputs = (torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays)
        solution = _solve(*inputs, delta=delta, activation=activation, signed=signed)
        for result, values in zip((weights, signs), solution, strict=True):
            result[members[seats]] = values.float().cpu().numpy()[seats]

    with torch.inference_mode(), reproducible(device):
        if device == "cpu":
            for members, seats in _blocks(slots, block_size(d, K, N)):
                solve(members, seats)
        else:
            size = gpu_batch_size(d, K, N)
            for start in range(0, trials, size):
                in_halves(solve, np.arange(start, min(start + size, trials)))
    usable = np.isfinite(weights).all(axis=(1, 2)) & weights.any(axis=(1, 2))
    if not usable.all():
        raise UserError(
            f"Tensor initialization left the range of float32 in trial {slots[int(usable.argmin())]}.\n"
            f"Rescale x and y, and check that delta = {delta} is the standard deviation of x."
        )
    return weights, signs


def _solve(
    x: Tensor, y: Tensor, gaussian: Tensor, *, delta: float, activation: str, signed: bool
) -> tuple[Tensor, Tensor]:
    """One batch: a first fit from RESTARTS starts, then one round of refinement for each start left."""
    y = y[:, None].double()
    scale = torch.ones_like(y[:, :, :1])
    if activation == "relu":
        first_fit, refit = partial(relu.first_fit, signed=signed), partial(relu.refit, signed=signed)
        # ReLU is homogeneous, so the labels' unit can be taken out, and every threshold is then relative.
        scale = (y * y).mean(2, keepdim=True).sqrt().where(y.any(2, keepdim=True), scale)
    else:
        first_fit, refit = partial(sigmoid.first_fit), partial(sigmoid.refit)
    rows = MomentRows.of((x.double() / delta).float().mT.contiguous(), (y / scale).float())
    gaussian = gaussian.float()
    best = latest = first_fit(rows, gaussian[:, :RESTARTS])
    for start in range(RESTARTS, gaussian.shape[1]):
        # A round can raise the loss on its way to a better fit, so the next continues from it regardless.
        latest = refit(rows, latest, gaussian[:, start : start + 1])
        best = best_of([best, latest])
    # Starts that reach the same network tie, so without an order rounding alone would shuffle the neurons.
    order = lengths(best.weights).argsort(dim=2, descending=True, stable=True)
    return best.weights.take_along_dim(order, 2) * (scale / delta), best.signs.take_along_dim(order, 2)[:, 0]


def _blocks(slots: Sequence[int], size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each block, the trial in every seat, and the seats that are not padding.

    BLAS rounds according to a batch's shape and a matrix's alignment, so both are held fixed.
    """
    for block in fill_blocks(slots, size):
        padding = min(block.values())
        yield np.array([block.get(seat, padding) for seat in range(size)]), np.array(list(block))
