"""Algorithm 1 as a careful user of torch or JAX would write it: ReLU, disjoint batches, no momentum.

The peers are given every advantage. Their rows are split into subsets and moved to the device before the
clock starts, both terms of the risk share one pair of matrix products, the gradient is written by hand, and
they have no stopping rule to evaluate. They hold x with its rows last, which suits so few neurons; one JAX
peer keeps the usual layout, rows first, to show what that choice is worth.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from selftrain.tasks.teacher_student.trainers.problem import Options, Runs, TrainingRows

Contender = Callable[[], np.ndarray]  # trains every trial, and returns the weights


class Subsets(NamedTuple):
    """The data by subset."""

    x: Any  # (trials, T, d, n + m): labeled rows, then unlabeled ones
    y: Any  # (trials, T, 1, n)
    step: Any  # (trials, T, 1, n + m): η/K times a row's weight in the risk; 0 for padding


def split(rows: TrainingRows, runs: Runs, T: int) -> Subsets:
    """Row i goes to subset i mod T."""

    def deal(values: np.ndarray) -> np.ndarray:
        padded = np.pad(values, [(0, 0), (0, -values.shape[1] % T), (0, 0)])
        return padded.reshape(len(values), -1, T, values.shape[2]).transpose(0, 2, 3, 1)

    def weights(x: np.ndarray, total: np.ndarray) -> np.ndarray:
        present = deal(np.ones_like(x[:, :, :1]))
        return present / present.sum(3, keepdims=True) * total[:, None, None, None]

    step = runs.eta / runs.w0.shape[2]
    parts = (
        [deal(rows.x), deal(rows.x_unlabeled)],
        [deal(rows.y[:, :, None])],
        [weights(rows.x, step * runs.lam), weights(rows.x_unlabeled, step * (1 - runs.lam))],
    )
    return Subsets(*(np.ascontiguousarray(np.concatenate(part, axis=3), np.float32) for part in parts))


def _torch_step(w: torch.Tensor, teacher: torch.Tensor, subset: Subsets) -> torch.Tensor:
    """One step on `w`, (trials, K, d)."""
    x, y, step = subset
    pseudo_labels = torch.relu(teacher @ x[:, :, y.shape[2] :]).mean(1, keepdim=True)
    hidden = torch.relu(w @ x)
    residual = (hidden.mean(1, keepdim=True) - torch.cat([y, pseudo_labels], dim=2)) * step
    return w - (residual * hidden.sign()) @ x.mT


def torch_peer(rows: TrainingRows, runs: Runs, options: Options, device: str, compiled: bool) -> Contender:
    """Batched torch. Compiled, a step is one graph on a CPU, and an iteration one CUDA graph on a GPU."""
    arrays = split(rows, runs, options.steps)
    subsets = [
        Subsets(*(torch.tensor(array[:, t].copy(), device=device) for array in arrays))
        for t in range(options.steps)
    ]
    w0 = torch.tensor(runs.w0, device=device).mT.contiguous()
    descend = _torch_step

    def iteration(teacher: torch.Tensor) -> torch.Tensor:
        w = teacher.clone()
        for subset in subsets:
            w = descend(w, teacher, subset)
        return w

    iterate: Callable[[torch.Tensor], torch.Tensor] = iteration
    if compiled and device == "cpu":
        descend = torch.compile(_torch_step, dynamic=False, fullgraph=True)
    elif compiled:
        for tensor in chain(*subsets):
            torch._dynamo.mark_static_address(tensor)  # or the CUDA graph would copy it at every call
        iterate = torch.compile(iteration, mode="reduce-overhead", dynamic=False, fullgraph=True)

    @torch.no_grad()
    def train() -> np.ndarray:
        w = w0
        for _ in range(options.max_iterations):
            torch.compiler.cudagraph_mark_step_begin()
            w = iterate(w).clone()
        return w.mT.cpu().numpy()

    return train


def _jax_trial(iterations: int, rows_first: bool, inputs: tuple[Any, Subsets, Any]) -> Any:
    """One trial. With `rows_first` every matrix is transposed, which gives the textbook's x·W."""
    import jax
    import jax.numpy as jnp

    w0, data, pool = inputs
    neurons, rows = (1, 0) if rows_first else (0, 1)

    def product(a: Any, b: Any) -> Any:
        return b @ a if rows_first else a @ b

    def descend(w: Any, step: tuple[Subsets, Any]) -> tuple[Any, None]:
        subset, pseudo_labels = step
        z = product(w, subset.x)
        target = jnp.concatenate([subset.y, jnp.expand_dims(pseudo_labels, neurons)], axis=rows)
        residual = (jax.nn.relu(z).mean(neurons, keepdims=True) - target) * subset.step
        return w - product(jnp.where(z > 0, residual, 0), subset.x.T), None

    def iteration(_: int, w: Any) -> Any:
        pseudo_labels = jax.nn.relu(product(w, pool)).mean(neurons).reshape(len(data.x), -1)
        return jax.lax.scan(descend, w, (data, pseudo_labels))[0]

    w = jax.lax.fori_loop(0, iterations, iteration, w0 if rows_first else w0.T)
    return w if rows_first else w.T


def jax_peers(rows: TrainingRows, runs: Runs, options: Options, device: str) -> dict[str, Contender]:
    """The whole loop as one XLA program, over trials at once or in turn. Empty if JAX lacks the device."""
    if find_spec("jax") is None:
        return {}
    import jax

    try:
        target = jax.devices(device)[0]
    except RuntimeError:
        return {}
    jax.config.update("jax_default_matmul_precision", "highest")

    def peer(in_turn: bool, rows_first: bool) -> Contender:
        data = split(rows, runs, options.steps)
        pool = np.concatenate(list(data.x[..., data.y.shape[3] :].swapaxes(0, 1)), axis=2)
        arrays = jax.tree.map(lambda array: array.mT.copy() if rows_first else array, (data, pool))
        inputs = jax.device_put((runs.w0, *arrays), target)
        trial = partial(_jax_trial, options.max_iterations, rows_first)
        program = jax.jit(partial(jax.lax.map, trial) if in_turn else jax.vmap(trial))
        return lambda: np.asarray(program(inputs))

    # One trial at a time would leave a GPU idle.
    in_turn = device == "cpu"
    peers = {"JAX vmap": peer(in_turn=False, rows_first=False)}
    if in_turn:
        peers["JAX lax.map"] = peer(in_turn, rows_first=False)
    return peers | {f"JAX {'lax.map' if in_turn else 'vmap'}, rows first": peer(in_turn, rows_first=True)}


def contenders(rows: TrainingRows, runs: Runs, options: Options, device: str) -> dict[str, Contender]:
    """Every peer that runs here, by name."""
    torch.backends.cuda.matmul.fp32_precision = "ieee"
    return {
        "torch": torch_peer(rows, runs, options, device, compiled=False),
        "torch.compile": torch_peer(rows, runs, options, device, compiled=True),
        **jax_peers(rows, runs, options, device),
    }
