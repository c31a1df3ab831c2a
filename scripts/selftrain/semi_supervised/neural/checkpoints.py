"""Saving a fit's state from time to time, and finding it again."""

import io
import time
import zipfile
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

    def write(self, state: dict[str, Any]) -> None:
        assert self._path is not None
        # Writing to a file, torch.save would turn a full disk into an obscure RuntimeError.
        buffer = io.BytesIO()
        torch.save({"identity": self._identity, "state": state}, buffer)
        write_bytes(self._path, buffer.getvalue())
        self._saved_at = time.monotonic()
        self.in_use = True
