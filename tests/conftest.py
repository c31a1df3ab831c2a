import os

import pytest

# Tests run side by side, and small problems gain nothing from more threads.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# Or each of the many commands that the tests start would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def alike_pools(monkeypatch):
    """Spares a test of many small data sets the trees that compare each one's pool with its labeled rows."""
    monkeypatch.setattr("selftrain.semi_supervised.drift.Sides.differ", lambda self: False)


@pytest.fixture
def one_fold(monkeypatch):
    """Spares a test of many exports all but the first of the fits that calibrate each one."""
    monkeypatch.setattr("selftrain.semi_supervised.calibration.ENOUGH_ROWS", 1)


@pytest.fixture
def project(tmp_path):
    from project import Project

    return Project(tmp_path / "mon étude (1)")
