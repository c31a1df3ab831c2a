"""What the interpreter cannot show: that the kernel compiles for real GPUs, and fits on them."""

import pytest

pytest.importorskip("triton")

from tasks.teacher_student.trainers import gpu_support
from tasks.teacher_student.trainers.gpu_support import problem

from selftrain.tasks.teacher_student.trainers.problem import Options

CONSUMER_SHARED_BYTES = 99 * 1024  # the least of any GPU from sm_80 on
TURING_SHARED_BYTES = 64 * 1024
VARIANTS = {
    "relu": Options(),
    "sigmoid": Options(activation="sigmoid"),
    "binary-frozen": Options(activation="sigmoid", labels="binary", relabel=False),
    "hard": Options(activation="sigmoid", labels="binary", pseudo_labels="hard"),
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("triton"))
    with gpu_support.worker(TRITON_INTERPRET="0", TRITON_CACHE_DIR=cache) as pool:
        yield lambda *inputs: pool.submit(gpu_support.compile_for, *inputs).result()


@pytest.mark.parametrize(
    ("capability", "d", "K", "variant"),
    [
        *[(capability, d, K, "relu") for capability in (80, 90) for d, K in [(1, 1), (50, 10), (128, 32)]],
        (80, 20, 5, "sigmoid"),
        (90, 50, 10, "binary-frozen"),
        (90, 30, 2, "hard"),
        (86, 128, 32, "binary-frozen"),
    ],
)
def test_the_kernel_compiles_at_float32_accuracy_and_fits_in_shared_memory(
    compiled, capability, d, K, variant
):
    kernel = compiled(capability, *problem(d, K), VARIANTS[variant])
    assert kernel.shared_bytes <= CONSUMER_SHARED_BYTES
    assert kernel.precisions == {"tf32x3"}
    assert kernel.tensor_cores


@pytest.mark.parametrize("capability", [80, 90])
def test_the_papers_shape_spills_no_registers(compiled, capability):
    assert compiled(capability, *problem(50, 10), Options()).spilled_bytes == 0


def test_a_gpu_without_tf32_takes_plain_float32(compiled):
    kernel = compiled(75, *problem(128, 32), Options())
    assert kernel.shared_bytes <= TURING_SHARED_BYTES
    assert not kernel.tensor_cores


def test_sizes_and_settings_within_a_tiling_share_one_compilation(compiled):
    other = Options(steps=16, max_iterations=1, tol=0, batches="full", checkpoints=(0, 1))
    paper = compiled(90, *problem(50, 10), Options())
    assert compiled(90, *problem(64, 1, trial=[0], N=1, M=0, beta=0.5), other).key == paper.key
