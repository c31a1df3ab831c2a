import gc
import os

import pytest

# Tests run side by side, and small problems gain nothing from more threads.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# Or each of the many commands that the tests start would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Most objects come from imports and last until the end, so looking for garbage is mostly wasted time.
gc.set_threshold(100_000)


@pytest.fixture
def blank_figures(monkeypatch):
    """Spares a test that looks at no picture the drawing. Charts are still built, and their files written."""
    from matplotlib.figure import Figure

    monkeypatch.setattr("selftrain.plots.files.render", lambda chart: Figure(figsize=(0.1, 0.1)))


@pytest.fixture
def rough_shares(monkeypatch):
    """Spares a test that does not depend on the pool's class shares most of the trees that estimate them."""
    monkeypatch.setattr("selftrain.semi_supervised.class_shares.REFITS", 2)
    monkeypatch.setattr("selftrain.semi_supervised.class_shares.TREES", 2)


@pytest.fixture
def alike_pools(monkeypatch):
    """Spares a test of many small data sets the trees that compare each one's pool with its labeled rows."""
    monkeypatch.setattr("selftrain.semi_supervised.drift.PoolComparison.differ", lambda self: False)


@pytest.fixture
def one_fold(monkeypatch):
    """Spares a test of many exports all but the first of the fits that calibrate each one."""
    monkeypatch.setattr("selftrain.semi_supervised.calibration.ENOUGH_ROWS", 1)


@pytest.fixture
def project(tmp_path):
    from project import Project

    return Project(tmp_path / "mon étude (1)")
