"""Finding the GPUs, and naming the remedy when there are none to use."""

import errno
import fcntl
import os
import subprocess
import sysconfig
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import torch
from standin.fake_cuda import cuda
from standin.machine import listing

from selftrain.core import gpus
from selftrain.core.errors import UserError
from selftrain.pipeline.jobs.worker import _claimed
from selftrain.pipeline.plan.site import local_site


@pytest.mark.skipif(bool(torch.version.cuda), reason="torch is a CUDA build")
def test_a_listed_gpu_that_a_cpu_build_cannot_use_is_not_announced(machine, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", listing(tmp_path)["PATH"])
    site = local_site("auto", 4).surveyed()
    assert site.gpus == 0 and "is a CPU build" in site.survey.problem
    assert site.description(False) == "device cpu (auto: no usable GPU), up to 4 jobs at a time"


def test_an_old_driver_gets_torchs_own_reason_and_no_advice_to_install_what_is_there():
    with cuda(old_driver=True):
        problem = gpus.examine().problem
    assert "too old (found version 12020)" in problem and "580" in problem
    assert "CUDA build" not in problem


@pytest.mark.parametrize(
    ("visible", "names"), [("1,-1,0", ["stand-in 1"]), ("0,0", []), ("none", []), ("5", []), ("", [])]
)
def test_only_the_gpus_that_cuda_shows_are_counted(monkeypatch, visible, names):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with cuda(free=[1, 2]):
        found = gpus.examine()
    assert [gpu.name for gpu in found.usable_gpus] == names
    assert bool(names) != (f"CUDA_VISIBLE_DEVICES={visible!r}" in found.problem)


def test_a_survey_is_remembered_but_free_memory_is_not(machine, tmp_path, monkeypatch):
    pytest.importorskip("triton")
    machine(free=[2**30, 2**29])
    assert [gpu.index for gpu in gpus.survey().usable_gpus] == [0, 1]
    listing(tmp_path, free=[2**20, 2**29])
    monkeypatch.setenv("STANDIN", "a second look would crash on this")
    assert [(gpu.index, gpu.free) for gpu in gpus.survey().usable_gpus] == [(1, 2**29), (0, 2**20)]
    assert gpus.survey().shareable
    smi = tmp_path / "bin/nvidia-smi"
    smi.write_text(smi.read_text().replace("Default", "Exclusive_Process"))
    assert not gpus.survey().shareable
    assert "crashed" in gpus.survey(remembered=False).problem


@pytest.mark.parametrize(
    ("compiler", "headers", "remedy"),
    [("sh", False, "python3-dev"), ("ccache gcc", True, "one program"), (None, True, "Install a C compiler")],
)
def test_any_failure_of_tritons_driver_has_its_remedy(monkeypatch, tmp_path, compiler, headers, remedy):
    triton = pytest.importorskip("triton")

    def compile_driver():
        raise subprocess.CalledProcessError(1, ["gcc", "main.c"])

    driver = SimpleNamespace(active=SimpleNamespace(get_current_target=compile_driver))
    monkeypatch.setattr(triton.runtime, "driver", driver)
    monkeypatch.setenv("CC", compiler or "")
    monkeypatch.setenv("PATH", os.environ["PATH"] if compiler else "")
    if not headers:
        monkeypatch.setattr(sysconfig, "get_path", lambda _: str(tmp_path))
    assert remedy in gpus.triton_obstacle()


def test_jobs_get_a_gpu_each_without_locks_and_a_dead_jobs_gpu_is_taken_over(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with ExitStack() as stack:
        assert [stack.enter_context(_claimed([2, 0] * 2, tmp_path)) for _ in range(4)] == [2, 0, 2, 0]
    with subprocess.Popen(["true"]) as ended:
        (tmp_path / "card-0.claim").write_text(str(ended.pid))
    with _claimed([2, 0], tmp_path) as again:
        assert again == 2


def test_a_budget_of_no_gpus_is_kept(project, machine):
    machine()
    said = project.write(device="auto").selftrain("run", "--resources", "gpu=0", "--until", "generate").text
    assert "device cpu (auto: --resources gpu=0)" in said
    with pytest.raises(UserError, match="gpu=0"):
        local_site("cuda", 2, 0)
