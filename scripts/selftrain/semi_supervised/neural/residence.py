"""Where the rows are kept: on the GPU if they fit there, and else on the host."""

import warnings

import numpy as np
import torch
from torch import Tensor


class Residence:
    """Keeps the latest training array on the device. That array must not be changed in place meanwhile."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._held: tuple[np.ndarray, Tensor] | None = None

    def place(self, x: np.ndarray) -> Tensor:
        """`x` as a tensor to read from, uploaded only if it is new and fits."""
        if self.device.type == "cpu":
            return on_host(x)
        resident = self.find(x)
        if resident is not None:
            return resident
        self._held = None
        if x.nbytes > room(self.device):
            return on_host(x)
        self._held = x, on_host(x).to(self.device)
        return self._held[1]

    def find(self, x: np.ndarray) -> Tensor | None:
        """The device's copy of `x`, if `x` is the held array or a run of its rows."""
        if self._held is None:
            return None
        held, tensor = self._held
        if x is held:
            return tensor
        alike = x.dtype == held.dtype and x.shape[1:] == held.shape[1:]
        if not (alike and x.flags.c_contiguous and held.flags.c_contiguous):
            return None
        first, remainder = divmod(x.ctypes.data - held.ctypes.data, held[0].nbytes)
        if remainder or not 0 <= first <= len(held) - len(x):
            return None
        return tensor[first : first + len(x)]


def room(device: torch.device) -> int:
    """Bytes that data may take: half of what is free, as the rest is for the network."""
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0] // 2


def on_host(x: np.ndarray) -> Tensor:
    """A tensor that shares the memory of `x` where it can, and so is only to be read."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(x if min(x.strides) >= 0 else x.copy())


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy from pinned memory does not make the host wait for the GPU."""
    if device.type == "cuda" and not tensor.is_cuda:
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)
