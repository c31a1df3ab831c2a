"""Torch's settings under which a result can be repeated."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def reproducible(device: str) -> Iterator[None]:
    """One thread, as threads split a sum by their number, and no tf32, whatever the caller has chosen."""
    threads = torch.get_num_threads()
    precision = torch.backends.cuda.matmul.fp32_precision
    torch.set_num_threads(1)
    torch.backends.cuda.matmul.fp32_precision = "ieee"
    try:
        with torch.autocast(torch.device(device).type, enabled=False):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.cuda.matmul.fp32_precision = precision
