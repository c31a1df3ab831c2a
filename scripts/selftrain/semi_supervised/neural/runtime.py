"""Torch's global state during a computation: threads, random generators and precision."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch


@contextmanager
def isolated(seed: int, device: torch.device) -> Iterator[None]:
    """One thread and seeded global generators, all put back afterwards.

    The order of a sum depends on the number of threads. A user's module may draw from any of the generators.
    """
    threads = torch.get_num_threads()
    tuning = torch.backends.cudnn.benchmark
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        try:
            torch.set_num_threads(1)
            if device.type == "cuda":
                torch.backends.cudnn.benchmark = True
            reseed(seed, device)
            yield
        finally:
            torch.set_num_threads(threads)
            if device.type == "cuda":
                torch.backends.cudnn.benchmark = tuning
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def reseed(seed: int, device: torch.device, step: int = 0) -> None:
    """Seeding each step afresh leaves no generator's state for a checkpoint to hold."""
    word = int(np.random.SeedSequence([seed, step]).generate_state(1)[0])
    random.seed(word)
    np.random.seed(word)
    torch.default_generator.manual_seed(word)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(word)


def precision(device: torch.device, *, convolves: bool) -> torch.dtype:
    """On a CPU, bfloat16 pays only in the built-in convolutions, and only with instructions for it."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if convolves and torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[object]:
    # Weights cached by a pass without gradient would give the next pass none.
    return (
        nullcontext()
        if dtype == torch.float32
        else torch.autocast(device.type, dtype=dtype, cache_enabled=False)
    )
