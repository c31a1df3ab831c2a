"""Draws a trial's rows from its stream keys. A smaller N or M gives a prefix, bit for bit."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from selftrain.core.batch import Batch
from selftrain.core.parallel import thread_count
from selftrain.core.streams import normal, uniform
from selftrain.tasks.teacher_student.inputs import Inputs


def draw_rows(batch: Batch, N: int, M: int) -> tuple[np.ndarray, ...]:
    """x (trials, N, d), y (trials, N), and unlabeled rows (trials, M, d) still to be scaled by δ̃; float32."""
    generated = batch.cells[0].upstream["generate"]
    shared = batch.shared
    inputs = Inputs.of(batch)
    trials, d, _ = generated["teacher"].shape
    x, y, unlabeled = (np.empty((trials, *shape), np.float32) for shape in ((N, d), (N,), (M, d)))

    def draw(i: int) -> None:
        x[i] = shared["delta"] * inputs[i].draw("labeled", generated["labeled_stream"][i], N)
        unlabeled[i] = inputs[i].draw("unlabeled", generated["unlabeled_stream"][i], M)
        if M and shared["unscaled_shift"]:
            unlabeled[i] += shared["unscaled_shift"] * inputs[i].direction
        clean = _outputs(generated["teacher"][i], generated["signs"][i], x[i], shared["activation"])
        noise = generated["noise_stream"][i]
        if shared["labels"] == "binary":
            y[i] = uniform(noise, (N,)) < clean
        else:
            y[i] = clean + shared["noise"] * normal(noise, (N,))

    # A user's sampler may draw from a global generator.
    with ThreadPoolExecutor(1 if inputs[0].kind == "own" else thread_count()) as pool:
        list(pool.map(draw, range(trials)))
    return x, y, unlabeled


def _outputs(w: np.ndarray, signs: np.ndarray, x: np.ndarray, activation: str) -> np.ndarray:
    """g(W; x) = (1/K) Σⱼ vⱼ φ(wⱼ·x)."""
    # einsum sums each row alone, where BLAS would round a row differently as N changes.
    z = np.einsum("nd,kd->nk", x.astype(np.float64), np.ascontiguousarray(w.T, np.float64))
    hidden = np.maximum(z, 0) if activation == "relu" else 0.5 + 0.5 * np.tanh(z / 2)
    return (hidden * signs).mean(axis=1)
