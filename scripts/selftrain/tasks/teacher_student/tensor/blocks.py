"""Which trials are computed together. Imports neither NumPy nor torch."""

from collections import Counter
from collections.abc import Sequence

_CPU_ENTRIES = 2**22
_GPU_ENTRIES = 2**27


def block_size(d: int, K: int, N: int) -> int:
    """The trials in one CPU block, which costs the same however few of its slots are filled.

    Trials in a block share torch's overhead a call, which outweighs the arithmetic of all but large ones.
    The sizes divide the usual counts of trials.
    """
    return next((size for size in (10, 5, 2) if size * _entries(d, K, N) <= _CPU_ENTRIES), 1)


def gpu_batch_size(d: int, K: int, N: int) -> int:
    """As many trials as keep the working arrays to a few gigabytes."""
    return max(1, min(4096, _GPU_ENTRIES // _entries(d, K, N)))


def fill_blocks(slots: Sequence[int], size: int) -> list[dict[int, int]]:
    """The fewest blocks, each {seat: index into slots}, that give every trial the seat slot mod size."""
    blocks: list[dict[int, int]] = []
    taken: Counter[int] = Counter()
    for index, slot in enumerate(slots):
        seat = int(slot) % size
        if taken[seat] == len(blocks):
            blocks.append({})
        blocks[taken[seat]][seat] = index
        taken[seat] += 1
    return blocks


def _entries(d: int, K: int, N: int) -> int:
    """The size of one trial's main arrays: rows, the candidates' features, and the two moments."""
    return N * (d + 8 * K) + d * d + K**4
