"""The generalization error around a teacher, for networks of any depth (Zhang et al., Figure 4)."""

import numpy as np

from selftrain.streams import normal, stream_key, uniform


def errors_along_a_ray(
    seed: int, draw: int, depth: int, distances: np.ndarray, *, d: int = 50, K: int = 10, rows: int = 2000
) -> np.ndarray:
    """E(g* − g)² at each relative distance from a teacher along a random direction, over `rows` inputs.

    The network has `depth` hidden ReLU layers of width K, with weights from U[−2.5, 2.5], and averages the
    last. The distance is that of all layers' weights together.
    """
    shapes = [(d, K), *[(K, K)] * (depth - 1)]
    teacher = [
        5 * uniform(stream_key(seed, draw, f"layer {i}"), shape) - 2.5 for i, shape in enumerate(shapes)
    ]
    direction = [normal(stream_key(seed, draw, f"ray {i}"), shape) for i, shape in enumerate(shapes)]
    length = np.sqrt(sum(np.sum(w**2) for w in teacher) / sum(np.sum(u**2) for u in direction))
    x = normal(stream_key(seed, draw, "inputs"), (rows, d))
    steps = length * np.append(0, distances)[:, None, None]
    hidden = np.maximum(x @ teacher[0] + steps * (x @ direction[0]), 0)
    for w, u in zip(teacher[1:], direction[1:], strict=True):
        hidden = np.maximum(hidden @ (w + steps * u), 0)
    outputs = hidden @ np.full(K, 1 / K)
    return ((outputs[1:] - outputs[0]) ** 2).mean(axis=1)
