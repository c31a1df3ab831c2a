"""The `generate` stage: each trial's teacher, and the keys of the streams that its rows come from."""

import numpy as np

from selftrain.core.batch import Batch, Output
from selftrain.core.streams import stream_key, uniform


def draw_network(seed: int, trial: int, purpose: str, shared: dict) -> tuple[np.ndarray, np.ndarray]:
    """Weights (d, K) from U[−bound, bound], and signs (K,) that are +1 unless `signed`."""
    d, K = shared["d"], shared["K"]
    weights = shared["weight_bound"] * (2 * uniform(stream_key(seed, trial, purpose), (K, d)).T - 1)
    negative = shared["signed"] & (uniform(stream_key(seed, trial, f"{purpose} signs"), (K,)) < 0.5)
    return weights.astype(np.float32), np.where(negative, -1, 1).astype(np.float32)


def generate(batch: Batch) -> Output:
    teachers, signs = zip(
        *(draw_network(batch.seed, t, "teacher", batch.shared) for t in batch.trials), strict=True
    )
    arrays = {"teacher": np.stack(teachers), "signs": np.stack(signs)}
    for purpose in ("labeled", "unlabeled", "noise"):
        arrays[f"{purpose}_stream"] = np.stack([stream_key(batch.seed, t, purpose) for t in batch.trials])
    return Output({name: array[None] for name, array in arrays.items()})
