"""The distribution of a trial's inputs, before they are scaled by δ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.streams import normal, stream_key, uniform
from selftrain.core.user_code import loader

BLOCK = 1024  # rows that a user's sampler draws at a time, so that a smaller N or M stays a prefix
LARGEST = 1e12  # of a sampled value, whose square float32 must hold


@dataclass(frozen=True)
class Inputs:
    """A built-in row is `scales`·z + `separation`·ξ·u, with z ~ N(0, I) and ξ = ±1 or ξ ~ N(0, 1)."""

    seed: int
    trial: int
    teacher: np.ndarray  # (d, K)
    signs: np.ndarray
    settings: dict[str, Any]

    @classmethod
    def of(cls, batch: Batch) -> list["Inputs"]:
        """One for each trial."""
        generated = batch.cells[0].upstream["generate"]
        trials = zip(batch.trials, generated["teacher"].astype(np.float64), generated["signs"], strict=True)
        return [cls(batch.seed, *trial, batch.shared) for trial in trials]

    @property
    def kind(self) -> str:
        return "own" if ":" in self.settings["inputs"] else self.settings["inputs"]

    def stream(self, purpose: str) -> np.ndarray:
        return stream_key(self.seed, self.trial, purpose)

    @cached_property
    def direction(self) -> np.ndarray:
        """u = a·m + √(1 − a²)·(a random unit vector orthogonal to m), where m = unit(Σⱼ vⱼwⱼ*)."""
        m = _unit((self.teacher * self.signs).sum(axis=1))
        a = self.settings["alignment"]
        if abs(a) == 1:
            return a * m
        other = normal(self.stream("alignment"), len(m))
        return a * m + np.sqrt(1 - a * a) * _unit(other - np.sum(other * m) * m)

    @cached_property
    def scales(self) -> np.ndarray:
        """The standard deviations of z's entries, whose squares have the mean 1."""
        decay = self.settings["spectrum_decay"] if self.kind == "power_law" else 0.0
        variances = np.arange(1.0, len(self.teacher) + 1) ** -decay
        return np.sqrt(variances / variances.mean())

    def draw(self, purpose: str, key: np.ndarray, rows: int) -> np.ndarray:
        """(rows, d) in float64, from the stream `key`. Fewer rows are a prefix, bit for bit."""
        if self.kind == "own":
            return sample(loader.load(self.settings["inputs"]), key, rows, self.teacher)
        z = normal(key, (rows, len(self.teacher)))
        if self.kind in ("isotropic", "power_law"):
            return z if self.kind == "isotropic" else z * self.scales
        along = self.stream(f"{purpose} clusters")
        xi = normal(along, rows) if self.kind == "spiked" else np.where(uniform(along, rows) < 0.5, -1, 1)
        return z + self.settings["separation"] * xi[:, None] * self.direction

    def loadings(self, w: np.ndarray) -> np.ndarray:
        """For built-in rows, the B (…, 1 + d, K) for which x·W = (ξ, z)·B."""
        spread = self.settings["separation"] if self.kind in ("mixture", "spiked") else 0.0
        along = (spread * self.direction[:, None] * w).sum(axis=-2, keepdims=True)
        return np.concatenate([along, self.scales[:, None] * w], axis=-2)


def sample(sampler: Callable[..., Any], key: np.ndarray, rows: int, teacher: np.ndarray) -> np.ndarray:
    """`rows` rows of a user's `sampler(rng, rows, teacher)`."""
    shape = BLOCK, len(teacher)
    blocks: list[np.ndarray] = [np.empty((0, len(teacher)))]
    for block in range(-(-rows // BLOCK)):
        rng = np.random.Generator(np.random.Philox(key=key, counter=[0, 0, 0, block]))
        loader.seed_libraries(int(rng.integers(2**31)))
        result = sampler(rng, BLOCK, teacher.copy())
        drawn = np.asarray(result if hasattr(result, "__array__") or isinstance(result, list) else None)
        if drawn.shape != shape or drawn.dtype.kind not in "biuf":
            what = f"{drawn.dtype} of shape {drawn.shape}" if drawn.ndim else f"{result!r:.60}"
            raise UserError(
                f"The sampler returned {what}. It should return numbers of shape (rows, d) = {shape}."
            )
        wrong = drawn[~(np.abs(drawn.astype(float)) <= LARGEST)]
        if wrong.size:
            raise UserError(
                f"The sampler returned the value {wrong[0]}. It should be finite, and below 1e12."
            )
        blocks.append(drawn)
    return np.concatenate(blocks, dtype=np.float64)[:rows]


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.sqrt(np.sum(vector * vector))
