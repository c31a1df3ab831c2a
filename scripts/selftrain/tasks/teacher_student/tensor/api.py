"""The public entry to tensor initialization: checks the arguments, and returns their kind of array."""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch

from selftrain.core.devices import on_device
from selftrain.core.errors import UserError, warn
from selftrain.tasks.teacher_student.tensor.estimate import estimate
from selftrain.tasks.teacher_student.tensor.limits import doubts, refusal


@dataclass(frozen=True)
class Initialization:
    """Float32 weights (trials, d, K), longest neuron first, and signs (trials, K): +1 unless `signed`."""

    weights: Any
    signs: Any


def tensor_init(
    x: Any,
    y: Any,
    K: int,
    *,
    delta: float = 1.0,
    rounds: int = 5,
    activation: str = "relu",
    signed: bool = False,
    seed: Any = 0,
    device: str = "auto",
) -> Initialization:
    """Estimate W from the moments of y = (1/K) Σⱼ vⱼ φ(wⱼ·x), where x ~ N(0, δ²I).

    x is (trials, N, d) and y is (trials, N); with x (N, d) and y (N,), the results have no trial axis
    either. Binary labels go with the sigmoid. `rounds` counts refinements of the first estimate, and `seed`
    is one integer or one a trial. NumPy arrays give arrays, and tensors give tensors on x's device.
    """
    _check_settings(K, delta, rounds, activation, signed)
    inputs, labels = _finite_array("x", x), _finite_array("y", y)
    if inputs.ndim not in (2, 3) or labels.shape != inputs.shape[:-1]:
        raise UserError(
            f"x has shape {inputs.shape} and y has shape {labels.shape}, "
            "but they must be (trials, N, d) and (trials, N), or (N, d) and (N,)."
        )
    single = inputs.ndim == 2
    if single:
        inputs, labels = inputs[None], labels[None]
    trials, N, d = inputs.shape
    if reason := refusal(d, K, N):
        raise UserError(reason)
    seeds = _seeds(seed, trials)
    for warning in doubts(d, K, N, activation):
        warn(warning)

    solve = partial(
        estimate,
        inputs,
        labels,
        int(K),
        delta=float(delta),
        rounds=int(rounds),
        activation=activation,
        signed=signed,
        seeds=seeds,
        slots=range(trials),
    )
    solution = on_device(device, lambda place, _: solve(device=place))
    arrays = [array[0] if single else array for array in solution]
    if isinstance(x, torch.Tensor):
        return Initialization(*(torch.from_numpy(array).to(x.device) for array in arrays))
    return Initialization(*arrays)


def _check_settings(K: Any, delta: Any, rounds: Any, activation: str, signed: bool) -> None:
    _check_whole("K", K, least=1)
    _check_whole("rounds", rounds, least=0)
    if not isinstance(delta, Real) or not 0 < float(delta) < math.inf:
        raise UserError(f"delta = {delta!r} is a standard deviation, so it must be a positive finite number.")
    if activation not in ("relu", "sigmoid"):
        raise UserError(f"activation = {activation!r} is not one of 'relu' and 'sigmoid'.")
    if signed and activation == "sigmoid":
        raise UserError(
            "signed = True cannot go with activation = 'sigmoid': φ(−t) = 1 − φ(t), so the moments cannot "
            "tell a neuron's sign from its orientation.\nSet signed=False, or use 'relu'."
        )


def _check_whole(name: str, value: Any, *, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise UserError(f"{name} = {value!r} must be an integer, {least} or more.")


def _finite_array(name: str, value: Any) -> np.ndarray:
    if isinstance(value, torch.Tensor):
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise UserError(f"{name} has dtype {array.dtype}, but must hold real numbers.")
    finite = np.isfinite(array)
    if not finite.all():
        place = np.argwhere(~finite)[0].tolist()
        raise UserError(f"{name}{place} = {array[tuple(place)]} is not finite. Remove or fill in such rows.")
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def _seeds(seed: Any, trials: int) -> list[int]:
    # As objects, since a seed may be too large for any of NumPy's integers.
    given = np.asarray(seed.tolist() if isinstance(seed, torch.Tensor) else seed, dtype=object)
    if given.shape not in ((), (trials,)):
        raise UserError(f"seed has shape {given.shape}, but must be one integer or one a trial ({trials}).")
    for value in given.flat:
        _check_whole("seed", value, least=0)
    return [int(value) for value in np.broadcast_to(given, (trials,))]
