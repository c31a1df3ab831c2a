"""Random numbers that depend on (seed, trial, purpose) alone.

NumPy promises that Philox's bits never change, but not its distributions, so the transforms are written
here. Arrays are filled in C order: a smaller first dimension gives a bit-exact prefix of a larger one.
"""

import hashlib
import math
import operator
from collections.abc import Sequence

import numpy as np

from selftrain.core.errors import UserError

_BITS_OF_ONE = np.uint64(0x3FF0_0000_0000_0000)
_PAIRS_AT_ONCE = 4096  # so that temporaries stay in cache


def stream_key(seed: int, trial: int, purpose: str) -> np.ndarray:
    """The key of one stream, as two uint64. The seed may be of any size."""
    seed, trial = operator.index(seed), operator.index(trial)
    if seed < 0 or trial < 0:
        raise UserError(f"seed = {seed} and trial = {trial} must both be 0 or more.")
    digest = hashlib.sha256(f"{seed:x}/{trial:x}/{purpose}".encode()).digest()
    return np.frombuffer(digest[:16], dtype="<u8").astype(np.uint64)


def uniform(key: np.ndarray, shape: int | Sequence[int]) -> np.ndarray:
    """Uniform float64 in the open interval (0, 1): the midpoints of 2⁵² equal cells."""
    bits = _bits(key, _size(shape))
    bits >>= np.uint64(12)
    bits |= _BITS_OF_ONE
    values = bits.view(np.float64)  # in [1, 2)
    values -= 1 - 2.0**-53
    return values.reshape(shape)


def normal(key: np.ndarray, shape: int | Sequence[int]) -> np.ndarray:
    """Standard normal float64, by the Box–Muller transform of consecutive pairs of uniforms."""
    size = _size(shape)
    pairs = uniform(key, ((size + 1) // 2, 2))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        part = pairs[start : start + _PAIRS_AT_ONCE]
        radius = np.sqrt(-2 * np.log(part[:, 0]))
        # One tangent of the half angle gives both the cosine and the sine, and is quicker than the two.
        tangent = np.tan(np.pi * (part[:, 1] - 0.5))
        squared = tangent * tangent
        radius /= 1 + squared
        part[:, 0] = radius * (1 - squared)
        part[:, 1] = radius * (2 * tangent)
    return pairs.reshape(-1)[:size].reshape(shape)


def permutation(key: np.ndarray, n: int) -> np.ndarray:
    """A uniform permutation of 0 … n−1. Those of a smaller n keep their order within a larger one."""
    return np.argsort(_bits(key, n), kind="stable")


def _bits(key: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(np.random.Philox(key=np.asarray(key, dtype=np.uint64)).random_raw(count))


def _size(shape: int | Sequence[int]) -> int:
    return int(math.prod(shape) if isinstance(shape, Sequence) else shape)
