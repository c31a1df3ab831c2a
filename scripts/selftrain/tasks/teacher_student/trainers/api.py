"""`self_train`: Algorithm 1 on the caller's own arrays."""

import sys
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from selftrain.core.devices import on_device
from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.trainers import dispatch
from selftrain.tasks.teacher_student.trainers.problem import Options, Runs, TrainingRows

MOST_ITERATIONS = np.iinfo(np.int32).max


@dataclass(frozen=True)
class SelfTrainResult:
    """Where each trial ended: NumPy arrays, or torch tensors if the input was."""

    weights: Any  # (trials, d, K), NaN where diverged
    iterations: Any  # (trials,)
    status: Any  # (trials,): 0 converged, 1 hit max_iterations, 2 diverged
    rate: Any  # (trials,), NaN after one iteration or where diverged
    backend: str  # "fused" or "reference"
    fallback: str  # why the reference ran although the backend was "auto"


def self_train(
    w0: Any,
    x: Any,
    y: Any,
    x_unlabeled: Any,
    *,
    lam: Any,
    eta: Any,
    beta: Any = 0.0,
    steps: int = 10,
    max_iterations: int = 1000,
    tol: float = 1e-4,
    activation: str = "relu",
    labels: str = "real",
    signs: Any = None,
    relabel: bool = True,
    batches: str = "disjoint",
    pseudo_labels: str = "soft",
    threshold: Any = 0.0,
    weight_decay: Any = 0.0,
    warmup: int = 0,
    device: str = "auto",
    backend: str = "auto",
) -> SelfTrainResult:
    """Self-train g(W; x) = (1/K) Σⱼ vⱼφ(wⱼ·x) from `w0`, for many independent trials (Zhang et al., Alg. 1).

    Shapes: `w0` (trials, d, K), `x` (trials, N, d), `y` (trials, N), `x_unlabeled` (trials, M, d) or None,
    `signs` (trials, K) or (K,). `lam`, `eta`, `beta`, `threshold` and `weight_decay` are scalars or one a
    trial. The other settings mean what they do in a config.

    If `w0`, `x` or `x_unlabeled` is float64, the reference trainer runs in float64, unless `backend` is
    "fused". Everything else is computed in float32. Inputs are never modified. If any is a torch tensor,
    the results are tensors on its device, without gradients.
    """
    options = Options(
        steps=_count("steps", steps),
        max_iterations=_count("max_iterations", max_iterations),
        tol=_tolerance(tol),
        activation=_choice("activation", activation, ("relu", "sigmoid")),
        labels=_choice("labels", labels, ("real", "binary")),
        pseudo_labels=_choice("pseudo_labels", pseudo_labels, ("soft", "hard")),
        relabel=bool(_choice("relabel", relabel, (True, False))),
        batches=_choice("batches", batches, ("disjoint", "full")),
    )
    warmup = _count("warmup", warmup, least=0)
    home = next((value.device for value in (w0, x, y, x_unlabeled) if _is_tensor(value)), None)
    w0, rows = _arrays(w0, x, y, x_unlabeled, allow_float64=backend != "fused")
    trials, _, K = w0.shape
    runs = Runs(
        w0=w0,
        signs=_signs(signs, trials, K).astype(w0.dtype),
        trial=np.arange(trials),
        N=rows.x.shape[1],
        M=rows.x_unlabeled.shape[1],
        unlabeled_scale=1.0,
        lam=_per_trial("lam", lam, trials),
        eta=_per_trial("eta", eta, trials),
        beta=_per_trial("beta", beta, trials),
        weight_decay=_per_trial("weight_decay", weight_decay, trials),
        threshold=_per_trial("threshold", threshold, trials),
    )
    _check_ranges(runs)
    _check_combination(rows, runs, options)

    outcome = on_device(
        str(device),
        lambda place, or_cpu: dispatch.train(
            rows, runs, options, device=place, warmup=warmup, backend=backend, or_cpu=or_cpu
        ),
    )
    results: list[Any] = [outcome.weights, outcome.iterations, outcome.status, outcome.rate]
    if home is not None:
        results = [sys.modules["torch"].as_tensor(values, device=home) for values in results]
    weights, iterations, status, rate = results
    return SelfTrainResult(weights, iterations, status, rate, outcome.backend, outcome.fallback)


def _is_tensor(value: Any) -> bool:
    """A caller with tensors has imported torch already; one without need not wait for it."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _numbers(name: str, value: Any) -> np.ndarray:
    """`value` as a NumPy array of real numbers, which may share its memory."""
    if _is_tensor(value):
        # NumPy has no bfloat16.
        value = (value.float() if value.is_floating_point() and value.itemsize < 4 else value).numpy(
            force=True
        )
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise UserError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        given = f"is {value!r}" if array.ndim == 0 else f"holds {array.dtype}"
        raise UserError(f"{name} must hold real numbers, but {given}.")
    return array


def _finite(name: str, array: np.ndarray, dtype: type) -> np.ndarray:
    with np.errstate(over="ignore"):
        converted: np.ndarray = array.astype(dtype, copy=False)
    if not np.isfinite(converted).all():
        place = np.argwhere(~np.isfinite(converted))[0].tolist()
        raise UserError(
            f"{name}{place or ''} = {array[tuple(place)]} is not a finite {converted.dtype} number."
        )
    return converted


def _arrays(
    w0: Any, x: Any, y: Any, x_unlabeled: Any, allow_float64: bool
) -> tuple[np.ndarray, TrainingRows]:
    """The start and the data, with matching shapes, finite, and in one precision."""
    w0, x, y = _numbers("w0", w0), _numbers("x", x), _numbers("y", y)
    if w0.ndim != 3 or 0 in w0.shape:
        raise UserError(
            f"w0 has shape {w0.shape}, not (trials, d, K) with each at least 1. One trial is w0[None]."
        )
    trials, d, _ = w0.shape
    pool = (
        np.empty((trials, 0, d), np.float32) if x_unlabeled is None else _numbers("x_unlabeled", x_unlabeled)
    )
    for name, array, count in (("x", x, "N"), ("x_unlabeled", pool, "M")):
        if array.ndim != 3 or array.shape[::2] != (trials, d):
            raise UserError(
                f"{name} has shape {array.shape}, not (trials, {count}, d) = ({trials}, {count}, {d}) "
                f"as w0 of shape {w0.shape} requires."
            )
    if y.shape != x.shape[:2]:
        raise UserError(f"y has shape {y.shape}, not (trials, N) = {x.shape[:2]} as x requires.")
    wide = any(array.size and array.dtype.kind == "f" and array.itemsize >= 8 for array in (w0, x, pool))
    dtype = np.float64 if wide and allow_float64 else np.float32
    rows = TrainingRows(_finite("x", x, dtype), _finite("y", y, dtype), _finite("x_unlabeled", pool, dtype))
    return _finite("w0", w0, dtype), rows


def _per_trial(name: str, value: Any, trials: int) -> np.ndarray:
    array = _finite(name, _numbers(name, value), np.float64)
    if array.shape not in ((), (trials,)):
        raise UserError(
            f"{name} has shape {array.shape}. Give one number, or one for each of {trials} trials."
        )
    return np.full(trials, array)


def _signs(signs: Any, trials: int, K: int) -> np.ndarray:
    array = np.ones(K) if signs is None else _numbers("signs", signs)
    if array.shape not in ((K,), (trials, K)):
        raise UserError(f"signs has shape {array.shape}, not (K,) = ({K},) or (trials, K) = ({trials}, {K}).")
    _require("signs", array, np.abs(array) == 1, "is neither +1 nor -1.")
    return np.full((trials, K), array)


def _count(name: str, value: Any, least: int = 1) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or value % 1
        or not least <= float(value) <= MOST_ITERATIONS
    ):
        raise UserError(f"{name} = {value!r} is not a whole number from {least} to {MOST_ITERATIONS}.")
    return int(float(value))


def _tolerance(tol: Any) -> float:
    if not isinstance(tol, Real) or not 0 <= float(tol) < np.inf:
        raise UserError(f"tol = {tol!r} is not a finite number of at least 0.")
    return float(tol)


def _choice(name: str, value: Any, choices: tuple[Any, Any]) -> Any:
    if not np.isscalar(value) or value not in choices:
        raise UserError(f"{name} = {value!r} is neither {choices[0]!r} nor {choices[1]!r}.")
    return value


def _require(name: str, values: np.ndarray, valid: np.ndarray, complaint: str) -> None:
    if not valid.all():
        raise UserError(f"{name} = {values[~valid][0]} {complaint}")


def _check_ranges(runs: Runs) -> None:
    _require("lam", runs.lam, (runs.lam > 0) & (runs.lam <= 1), "is outside (0, 1]. At 0 no label is used.")
    _require("eta", runs.eta, runs.eta > 0, "is not positive.")
    _require("beta", runs.beta, (runs.beta >= 0) & (runs.beta < 1), "is outside [0, 1).")
    _require("weight_decay", runs.weight_decay, runs.weight_decay >= 0, "is negative.")
    _require("threshold", runs.threshold, (runs.threshold >= 0) & (runs.threshold <= 1), "is outside [0, 1].")
    zero = np.flatnonzero(~runs.w0.any(axis=(1, 2)))
    if zero.size:
        raise UserError(
            f"w0[{zero[0]}] is all zeros, so the stopping rule would divide by zero.\n"
            "Start from random weights or from tensor_init."
        )


def _check_combination(rows: TrainingRows, runs: Runs, options: Options) -> None:
    N, M, T = rows.x.shape[1], rows.x_unlabeled.shape[1], options.steps
    if N == 0:
        raise UserError(f"x has shape {rows.x.shape}, so N = 0. Self-training needs labeled rows.")
    for name, count in (("N", N), ("M", M)):
        if options.batches == "disjoint" and 0 < count < T:
            raise UserError(
                f"{name} = {count} is less than steps = {T}, so some mini-batches would be empty.\n"
                f"Raise {name}, lower steps, or set batches = 'full'."
            )
    if options.activation == "sigmoid" and (runs.signs < 0).any():
        raise UserError(
            "signs holds -1 with activation = 'sigmoid', whose signs cannot be identified.\n"
            "Leave signs out, or use activation = 'relu'."
        )
    if options.labels == "binary":
        if options.activation != "sigmoid":
            raise UserError(
                "labels = 'binary' needs an output between 0 and 1, which a ReLU network does not give.\n"
                "Use activation = 'sigmoid'."
            )
        _require("y", rows.y, (rows.y >= 0) & (rows.y <= 1), "is outside [0, 1], but labels = 'binary'.")
    elif options.pseudo_labels == "hard" or runs.threshold.any():
        given = "pseudo_labels = 'hard'" if options.pseudo_labels == "hard" else "threshold"
        raise UserError(
            f"{given} needs classes, which labels = 'real' does not have.\nUse labels = 'binary'."
        )
