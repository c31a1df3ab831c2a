"""The generalization error around a teacher, for networks of any depth (Zhang et al., Figure 4)."""

from collections.abc import Sequence

import numpy as np

from selftrain.core.streams import normal, stream_key, uniform

ROWS = 2000


def errors_along_rays(
    seed: int, draw: int, depths: Sequence[int], distances: np.ndarray, *, d: int = 50, K: int = 10
) -> np.ndarray:
    """E(g* − g)², (depths, distances), at relative distances from a teacher along a random direction.

    A network has `depth` hidden ReLU layers of width K, with weights from U[−2.5, 2.5], and averages the
    last. The distance is that of all layers' weights together.
    """
    shapes = list(enumerate([(d, K), *[(K, K)] * (max(depths) - 1)]))
    teacher = [5 * uniform(stream_key(seed, draw, f"layer {i}"), shape) - 2.5 for i, shape in shapes]
    direction = [normal(stream_key(seed, draw, f"ray {i}"), shape) for i, shape in shapes]
    x = normal(stream_key(seed, draw, "inputs"), (ROWS, d))
    first, first_change = (x @ teacher[0]).T.copy(), (x @ direction[0]).T.copy()  # (K, rows)
    errors = np.empty((len(depths), len(distances)))
    for place, depth in enumerate(depths):
        ws, us = teacher[:depth], direction[:depth]
        length = np.sqrt(sum(np.sum(w**2) for w in ws) / sum(np.sum(u**2) for u in us))
        outputs = []
        for step in length * np.append(0, distances):  # one at a time, to stay in cache
            hidden = np.maximum(first + step * first_change, 0)
            for w, u in zip(ws[1:], us[1:], strict=True):
                hidden = np.maximum((w + step * u).T @ hidden, 0)
            outputs.append(hidden.mean(axis=0))
        errors[place] = ((np.array(outputs[1:]) - outputs[0]) ** 2).mean(axis=1)
    return errors
