"""The real commands on a stand-in GPU, with the Triton kernel in its interpreter."""

import json

import in_process
import numpy as np
import pytest
from project import NO_FIGURES, TINY

from selftrain.pipeline.store.index import scan
from selftrain.pipeline.store.parts import read_part

pytest.importorskip("triton")

SMALL = TINY | {"max_iterations": 2, "steps": 2, "trials": 2}
NETWORK = {"task": "classification", "dataset": "digits", "N": 40, "M": 60, "model": "mlp", "trials": 2}
NETWORK |= {"max_iterations": 1, "model_options": {"hidden": [16], "epochs": 2, "steps_per_epoch": 20}}


def edit(project, module, old, new):
    path = project.checkout / "scripts/selftrain" / module
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def with_wrong_kernel(project):
    edit(
        project.with_own_code(),
        "tasks/teacher_student/trainers/gpu_kernel.py",
        "w - eta *",
        "w - 1.01 * eta *",
    )
    return project


def eager_for_the_gpu(project):
    """So that `auto` finds even a tiny sweep worth a GPU."""
    edit(
        project,
        "tasks/teacher_student/costs.py",
        "TYPICAL_ITERATIONS = ",
        "CPU_FLOPS = 1e5\nTYPICAL_ITERATIONS = ",
    )
    return project


def assert_as_on_the_cpu(project, tmp_path, experiment=SMALL):
    np.testing.assert_allclose(project.cube().error, in_process.cube(tmp_path, experiment).error, rtol=1e-4)


@pytest.mark.usefixtures("blank_figures")
def test_the_whole_pipeline_trains_on_the_freest_gpu(project, machine, tmp_path):
    machine(free=[2**29, 2**30])
    sweep = SMALL | {"init": ["tensor", "near_truth"], "init_rounds": 0, "K": [2, 3], "history": True}
    said = (
        project.write({"a": sweep, "net": NETWORK}, device="cuda")
        .selftrain("run", "--resources", "gpu=1", *NO_FIGURES)
        .text
    )
    assert "device cuda (1 × stand-in 1)" in said
    assert (project.cube().devices, project.cube().backends) == ("cuda (stand-in 1)", "fused")
    assert_as_on_the_cpu(project, tmp_path, sweep)
    network = project.cube("net")
    assert network.devices == "cuda (stand-in 1)" and network.accuracy.min() > 0.5
    starts = [
        read_part(part) for g in scan(project.results / "store", "initialize").groups for part in g.parts
    ]
    assert {record["device"] for arrays, record in starts if "start" in arrays} == {"cpu"}
    assert (project.finish(in_process.TO_REPORT).results / "report.html").exists()

    project.write({"net": NETWORK | {"M": [60, 90]}}, device="cpu").finish()
    assert "different random runs" in project.cube("net").notes
    assert "different random runs" not in network.notes


def test_under_cuda_a_wrong_kernel_gives_way_to_the_reference_on_the_gpu(project, machine, tmp_path):
    machine()
    said = with_wrong_kernel(project).write({"a": SMALL}, device="cuda").snakemake("-c2", *NO_FIGURES).text
    assert said.count("the GPU kernel is wrong on stand-in 0") == 1
    assert (project.cube().devices, project.cube().backends) == ("cuda (stand-in 0)", "reference")
    assert_as_on_the_cpu(project, tmp_path)

    report = json.loads(project.selftrain("doctor", "--json", ok=False, cold=True).stdout)
    assert report["device"] == "cpu"
    assert [check["result"] for check in report["checks"]] == ["agrees", "agrees", "wrong"]


def test_under_auto_a_wrong_kernel_gives_way_to_the_cpu_with_one_line(project, machine, tmp_path):
    machine()
    eager_for_the_gpu(with_wrong_kernel(project)).write(
        {"a": SMALL, "b": SMALL | {"d": 5}}, device="auto", shard_minutes=1e-4
    )
    said = project.selftrain("run", *NO_FIGURES).text
    assert len(list(project.results.glob("logs/*/train-*.log"))) > 1
    (line,) = (line for line in said.splitlines() if "wrong" in line)
    assert "ran on the CPU" in line and "differ from the reference" in line
    assert (project.cube().devices, project.cube().backends) == ("cpu", "fused")
    assert_as_on_the_cpu(project, tmp_path)


def test_a_cuda_error_stops_cuda_with_its_first_line_and_stores_nothing(project, machine):
    machine(interpreter=False, op="matmul", message="an illegal memory access was encountered")
    said = project.write({"a": SMALL}, device="cuda").selftrain("run", *NO_FIGURES, ok=False).text
    assert (
        "error: a failed in train: The GPU failed: CUDA error: an illegal memory access was encountered."
        in said
    )
    assert "training will be slow: Triton cannot start" in said
    assert "selftrain doctor" in said and "TORCH_USE_CUDA_DSA" not in said
    assert not project.parts("train")


def test_a_gpu_that_torch_has_no_code_for_is_passed_over(project, machine):
    machine(capability=[7, 0], op="mul", message="no kernel image is available for execution on the device")
    said = project.write({"a": SMALL}, device="auto").selftrain("run", *NO_FIGURES).text
    assert "device cpu" in said and said.count("cu126") == 1
    project.write({"a": SMALL | {"trials": 3}}, device="cuda")
    assert "cu126" in project.selftrain("run", ok=False).text
    assert "cu126" in project.selftrain("plan").stderr


def test_the_doctor_proves_each_trainer(project, machine):
    machine()
    said = project.selftrain("doctor", cold=True).stdout
    assert said.startswith("Device: cuda.") and said.count("agrees") == 4
