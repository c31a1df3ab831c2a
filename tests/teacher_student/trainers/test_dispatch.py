import numpy as np
import pytest
from teacher_student.trainers.support import problem

from selftrain.errors import UserError
from selftrain.teacher_student.trainers import dispatch


@pytest.mark.parametrize(
    ("asked", "used"), [("auto", "fused"), ("fused", "fused"), ("reference", "reference")]
)
def test_the_largest_fused_shape_takes_the_backend_asked_for(asked, used):
    outcome = dispatch.train(*problem(d=128, K=32), device="cpu", backend=asked)
    assert (outcome.backend, outcome.fallback) == (used, "")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"d": 129}, "d = 129"), ({"K": 33}, "K = 33"), ({"dtype": np.float64}, "float64")],
)
def test_beyond_the_kernels_auto_falls_back_and_fused_refuses(settings, reason):
    outcome = dispatch.train(*problem(**settings), device="cpu")
    assert outcome.backend == "reference"
    assert reason in outcome.fallback
    with pytest.raises(UserError, match=reason):
        dispatch.train(*problem(**settings), device="cpu", backend="fused")


def test_a_gpu_without_triton_has_no_fused_kernel(monkeypatch):
    monkeypatch.setattr(dispatch, "find_spec", lambda _: None)
    with pytest.raises(UserError, match="Triton"):
        dispatch.train(*problem(), device="cuda", backend="fused")
