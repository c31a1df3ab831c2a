import numpy as np
import pytest
import torch
from standin.fake_cuda import cuda
from tasks.teacher_student.trainers.support import problem

from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.trainers import dispatch


@pytest.mark.parametrize(
    ("asked", "used"), [("auto", "fused"), ("fused", "fused"), ("reference", "reference")]
)
def test_any_shape_takes_the_backend_asked_for_on_a_cpu(asked, used):
    outcome = dispatch.train(*problem(d=200, K=64), device="cpu", backend=asked)
    assert (outcome.backend, outcome.fallback) == (used, "")


@pytest.mark.parametrize(
    ("device", "settings", "reason"),
    [
        ("cuda", {"d": 129}, "d = 129"),
        ("cuda", {"K": 33}, "K = 33"),
        ("cpu", {"dtype": np.float64}, "float64"),
    ],
)
def test_beyond_the_kernels_auto_falls_back_and_fused_refuses(device, settings, reason):
    with cuda():
        assert torch.cuda.is_available()
        outcome = dispatch.train(*problem(**settings), device=device, or_cpu=True)
    assert outcome.backend == "reference"
    assert reason in outcome.fallback
    with pytest.raises(UserError, match=reason):
        dispatch.train(*problem(**settings), device=device, backend="fused")
