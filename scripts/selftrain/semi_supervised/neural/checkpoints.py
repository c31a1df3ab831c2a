"""Saving a fit's state from time to time, and finding it again."""

import io
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from selftrain.core.files import write_bytes

INTERVAL = 60.0  # seconds


class Checkpoint:
    """The file of one fit. `identity` tells that fit's state from another's."""

    def __init__(self, path: Path | None, identity: str) -> None:
        self._path, self._identity = path, identity
        self._saved_at = time.monotonic()
        self.in_use = False

    def due(self) -> bool:
        return self._path is not None and time.monotonic() - self._saved_at >= INTERVAL

    def read(self) -> dict[str, Any] | None:
        """The saved state, or None if it is missing, damaged or another fit's."""
        if self._path is None:
            return None
        try:
            with zipfile.ZipFile(self._path) as archive:
                if archive.testzip() is not None:  # torch.load does not compare the checksums
                    return None
            saved = torch.load(self._path, map_location="cpu", weights_only=True)
        except Exception:  # damage shows as almost any exception
            return None
        if not isinstance(saved, dict) or saved.get("identity") != self._identity:
            return None
        self.in_use = True
        return saved["state"]

    def write(self, state: dict[str, Any] | None) -> None:
        """None says that the fit cannot be saved."""
        assert self._path is not None
        self._saved_at = time.monotonic()
        if state is None:
            return
        # Writing to a file, torch.save would turn a full disk into an obscure RuntimeError.
        buffer = io.BytesIO()
        torch.save({"identity": self._identity, "state": state}, buffer)
        write_bytes(self._path, buffer.getvalue())
        self._saved_at = time.monotonic()
        self.in_use = True


def attributes_of(holder: object) -> dict[str, Any] | None:
    """An object's state, or None unless it is made of numbers, text, tensors and torch modules."""
    on_gpu: list[bool] = []

    def noted(tensor: torch.Tensor) -> torch.Tensor:
        on_gpu.append(tensor.is_cuda)
        return tensor.detach()

    try:
        values = {
            name: dict(value.state_dict()) if isinstance(value, torch.nn.Module) else value
            for name, value in vars(holder).items()
        }
        return {"values": _with_tensors(values, noted), "on_gpu": on_gpu}
    except TypeError:
        return None


def restore_attributes(holder: object, state: dict[str, Any], device: torch.device) -> None:
    on_gpu = iter(state["on_gpu"])
    values = _with_tensors(state["values"], lambda tensor: tensor.to(device) if next(on_gpu) else tensor)
    for name, value in values.items():
        if isinstance(module := getattr(holder, name, None), torch.nn.Module):
            module.load_state_dict(value)
        else:
            vars(holder)[name] = value


def _with_tensors(value: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if type(value) is dict:
        return {_with_tensors(key, change): _with_tensors(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_with_tensors(item, change) for item in value)
    if type(value) in (type(None), bool, int, float, str):
        return value
    raise TypeError(f"A checkpoint cannot hold a {type(value).__name__}.")
