"""Choice of the device on which a computation runs."""

import os
import shutil
import subprocess
from functools import cache

from selftrain.errors import UserError


@cache
def visible_gpus() -> tuple[str, ...]:
    """The GPUs that this process may use, found without importing torch."""
    if shutil.which("nvidia-smi") is None:
        return ()
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        found = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return ()
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is None or not found:
        return tuple(found)
    return tuple(name for name in allowed.split(",") if name.strip() not in ("", "-1"))


def resolve_device(device: str) -> str:
    """Turn "auto", "cpu" or "cuda" into "cpu" or "cuda". Imports torch only where a GPU is in question."""
    if device not in ("auto", "cpu", "cuda"):
        raise UserError(f"device = {device!r} is not one of 'auto', 'cpu' and 'cuda'.")
    if device == "cpu" or (device == "auto" and not visible_gpus()):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if device == "auto":
        return "cpu"
    raise UserError(
        f"device = 'cuda', but torch {torch.__version__} finds no CUDA GPU on this machine.\n"
        "Set device: cpu or device: auto, or install a CUDA build of torch."
    )
