import shutil

import pytest
from standin.machine import environment

from selftrain.core import caches


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives this test's processes stand-in GPUs, and a cache that knows no GPU."""
    cache = tmp_path / "cache"
    cache.mkdir()
    for kernel in caches.folder().glob("cpu-kernel-*"):
        shutil.copy(kernel, cache)
    monkeypatch.setenv("SELFTRAIN_CACHE", str(cache))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def install(**gpus):
        for name, value in environment(tmp_path, **gpus).items():
            monkeypatch.setenv(name, value)

    return install
