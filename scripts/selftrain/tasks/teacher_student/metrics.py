"""How far a student is from its teacher, in weights and in predictions.

Weights are (trials, d, K) or (d, K), and signs (trials, K) or (K,); what is given once serves every trial.
The arithmetic is float64, and a trial's value does not depend on the rest of its batch.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from selftrain.core.errors import UserError

# sigmoid(t) = Σ share·Φ(slope·t) to within 3·10⁻⁹ for every t (Monahan and Stefanski, 1992).
_PROBIT_SHARES, _PROBIT_SLOPES = np.array(
    [
        (0.003246343272134, 1.365340806296348),
        (0.051517477033972, 1.059523971016916),
        (0.195077912673858, 0.830791313765644),
        (0.315569823632818, 0.650732166639391),
        (0.274149576158423, 0.508135425366489),
        (0.131076880695470, 0.396313345166341),
        (0.027912418727972, 0.308904252267995),
        (0.001449567805354, 0.238212616409306),
    ]
).T

_CHUNK_ENTRIES = 2**16  # weights handled at once, so that temporaries stay in cache


@dataclass(frozen=True)
class _Pairs:
    """Students and their teachers: weights (trials, d, K) and signs (trials, K)."""

    w: np.ndarray
    w_true: np.ndarray
    signs: np.ndarray
    true_signs: np.ndarray


def relative_error(w: Any, w_true: Any, *, signs: Any = None, true_signs: Any = None) -> Any:
    """The least ‖W − W*‖_F / ‖W*‖_F over the orders of W's neurons: one value a trial.

    Given signs, neurons are matched within a sign, unless the two networks' counts of signs differ.
    The value is NaN where W is not finite.
    """

    def measure(pairs: _Pairs) -> np.ndarray:
        aligned = np.take_along_axis(pairs.w, _assign(pairs)[:, None, :], axis=2)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.sqrt(_total((aligned - pairs.w_true) ** 2) / _total(pairs.w_true**2))

    return _evaluate(measure, _checked(w, w_true, signs, true_signs), w, w_true)


def matching(w: Any, w_true: Any, signs: Any = None, true_signs: Any = None) -> Any:
    """The order (trials, K) behind `relative_error`: w[t][:, order[t]] lines up with w_true[t].

    It is the identity where W is not finite.
    """
    pairs = _checked(w, w_true, signs, true_signs)
    order = np.empty(pairs.signs.shape, dtype=np.int64)
    for rows, chunk, _ in _chunks(pairs):
        order[rows] = _assign(chunk)
    return _like_inputs(order, w, w_true)


def generalization_error(
    w: Any,
    w_true: Any,
    *,
    signs: Any = None,
    true_signs: Any = None,
    delta: float = 1.0,
    activation: str = "relu",
) -> Any:
    """E(g(W*; x) − g(W; x))² over x ~ N(0, δ²I): one value a trial, NaN where W is not finite.

    The two networks may differ in width.
    """
    if activation not in _KERNELS:
        raise UserError(f"activation = {activation!r} is not one of 'relu' and 'sigmoid'.")
    if not 0 < delta < np.inf:
        raise UserError(f"delta = {delta} is a standard deviation, so it must be positive and finite.")

    def measure(pairs: _Pairs) -> np.ndarray:
        # g* − g is itself a network, with the neurons of both.
        neurons = delta * np.concatenate([pairs.w_true, pairs.w], axis=2)
        top = np.concatenate([v / v.shape[1] for v in (pairs.true_signs, -pairs.signs)], axis=1)
        gram = neurons.mT @ neurons
        i, j = np.triu_indices(top.shape[1])
        kernel = _KERNELS[activation](gram[:, i, j], gram[:, i, i], gram[:, j, j])
        return np.maximum(_total(np.where(i == j, 1, 2) * top[:, i] * top[:, j] * kernel), 0)

    return _evaluate(measure, _checked(w, w_true, signs, true_signs, any_width=True), w, w_true)


def _relu_kernel(ab: np.ndarray, aa: np.ndarray, bb: np.ndarray) -> np.ndarray:
    """E[relu(a·z) relu(b·z)] = ‖a‖‖b‖(sin θ + (π − θ) cos θ)/(2π), from the three inner products."""
    norms = np.sqrt(aa) * np.sqrt(bb)
    cosine = np.clip(ab / np.where(norms > 0, norms, 1), -1, 1)
    return norms * (np.sqrt((1 - cosine) * (1 + cosine)) + np.arccos(-cosine) * cosine) / (2 * np.pi)


def _sigmoid_kernel(ab: np.ndarray, aa: np.ndarray, bb: np.ndarray) -> np.ndarray:
    """E[sigmoid(a·z) sigmoid(b·z)], by quadrature over the sigmoid as a mixture of probits.

    E[Φ(a·z) Φ(b·z)] = 1/4 + arcsin(a·b / √((1 + ‖a‖²)(1 + ‖b‖²)))/(2π) at any norm, whereas quadrature
    over z needs ever more nodes as the sigmoid steepens.
    """
    lefts = [ab / np.sqrt(aa + slope**-2) for slope in _PROBIT_SLOPES]
    rights = [1 / np.sqrt(bb + slope**-2) for slope in _PROBIT_SLOPES]
    angle = np.zeros_like(ab)
    for p, left in zip(_PROBIT_SHARES, lefts, strict=True):
        for q, right in zip(_PROBIT_SHARES, rights, strict=True):
            angle += p * q * np.arcsin(np.clip(left * right, -1, 1))
    return 0.25 + angle / (2 * np.pi)


_KERNELS = {"relu": _relu_kernel, "sigmoid": _sigmoid_kernel}


def _assign(pairs: _Pairs) -> np.ndarray:
    """The order of greatest overlap, which is that of least distance because no order changes the norms."""
    overlap = pairs.w_true.mT @ pairs.w
    same_counts = pairs.signs.sum(axis=1) == pairs.true_signs.sum(axis=1)
    crossed = pairs.true_signs[:, :, None] != pairs.signs[:, None, :]
    cost = np.where(crossed & same_counts[:, None, None], np.inf, -overlap)
    return np.array([linear_sum_assignment(matrix)[1] for matrix in cost])


def _total(values: np.ndarray) -> np.ndarray:
    """Each trial's sum. NumPy adds a contiguous row in the same order whatever the number of rows."""
    return np.ascontiguousarray(values).reshape(len(values), -1).sum(axis=1)


def _evaluate(measure: Callable[[_Pairs], np.ndarray], pairs: _Pairs, w: Any, w_true: Any) -> Any:
    values = np.empty(len(pairs.w))
    for rows, chunk, finite in _chunks(pairs):
        values[rows] = np.where(finite, measure(chunk), np.nan)
    return _like_inputs(values, w, w_true)


def _chunks(pairs: _Pairs) -> Iterator[tuple[slice, _Pairs, np.ndarray]]:
    """Float64 copies of a few trials at a time, and which of them are finite. The others become zeros."""
    trials, d, K = pairs.w.shape
    size = max(1, _CHUNK_ENTRIES // (max(d, K) * K))
    for start in range(0, trials, size):
        rows = slice(start, start + size)
        w, w_true = (np.array(a[rows], dtype=np.float64, order="C") for a in (pairs.w, pairs.w_true))
        signs, true_signs = pairs.signs[rows].copy(), pairs.true_signs[rows].copy()
        with np.errstate(over="ignore"):
            finite = np.isfinite(_total(w**2) + _total(w_true**2))
        w[~finite] = w_true[~finite] = 0
        signs[~finite] = true_signs[~finite] = 1
        yield rows, _Pairs(w, w_true, signs, true_signs), finite


def _checked(w: Any, w_true: Any, signs: Any, true_signs: Any, any_width: bool = False) -> _Pairs:
    w, w_true = _numbers("w", w), _numbers("w_true", w_true)
    shapes = f"w has shape {w.shape} and w_true has shape {w_true.shape}"
    if w.ndim not in (2, 3) or w_true.ndim not in (2, 3) or 0 in w.shape[-2:]:
        raise UserError(f"{shapes}, but each must be (trials, d, K) or (d, K), with d and K at least 1.")
    sizes, true_sizes = ((*a.shape[:-1], 1 if any_width else a.shape[-1]) for a in (w, w_true))
    if sizes[-2:] != true_sizes[-2:] or (w.ndim == w_true.ndim and sizes != true_sizes):
        raise UserError(f"{shapes}, but they must agree in trials, d and K.")
    trials, d, _ = np.broadcast_shapes(sizes, true_sizes, (1, 1, 1))
    return _Pairs(
        np.broadcast_to(w, (trials, d, w.shape[-1])),
        np.broadcast_to(w_true, (trials, d, w_true.shape[-1])),
        _checked_signs("signs", signs, trials, w.shape[-1]),
        _checked_signs("true_signs", true_signs, trials, w_true.shape[-1]),
    )


def _checked_signs(name: str, signs: Any, trials: int, K: int) -> np.ndarray:
    signs = np.ones(K) if signs is None else _numbers(name, signs).astype(np.float64)
    if signs.shape not in ((K,), (trials, K)):
        raise UserError(f"{name} has shape {signs.shape}, but must be (trials, K) = {(trials, K)} or ({K},).")
    wrong = signs[np.abs(signs) != 1]
    if wrong.size:
        raise UserError(f"{name} holds {wrong[0]}, but may hold only +1 and -1.")
    return np.broadcast_to(signs, (trials, K))


def _is_tensor(value: Any) -> bool:
    # Whoever holds a tensor has imported torch already; nobody else should wait for it.
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _numbers(name: str, value: Any) -> np.ndarray:
    array = value.detach().cpu().double().numpy() if _is_tensor(value) else np.asarray(value)
    if array.dtype.kind not in "fiu":
        raise UserError(f"{name} has dtype {array.dtype}, but must hold real numbers.")
    return array


def _like_inputs(values: np.ndarray, w: Any, w_true: Any) -> Any:
    """A tensor if either input was one, and without the trial axis if neither had it."""
    result = values[0] if np.ndim(w) == np.ndim(w_true) == 2 else values
    for given in (w, w_true):
        if _is_tensor(given):
            return sys.modules["torch"].as_tensor(result, device=given.device)
    return result
