"""Where `auto` puts each stage, and how a GPU's batches are sized and costed."""

import pytest
from project import TINY

from selftrain.core.gpus import Gpu, Survey
from selftrain.pipeline.config.parser import parse_config
from selftrain.pipeline.plan.jobs import can_be_timed, job_table
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import Site, cluster_site

LARGE = {"M": [0, 3000], "N": 300, "init": "near_truth", "trials": 5000}
DIGITS = {
    "task": "classification",
    "dataset": "digits",
    "N": 50,
    "M": [0, 1200],
    "model": "mlp",
    "trials": 30,
}


def host(cores=16, free=80e9, device="auto", triton=""):
    return Site(cores, 1, 512e9, device=device, survey=Survey((Gpu(0, "H100", 90, free),), triton=triton))


@pytest.fixture
def plan(tmp_path):
    def planned(site, **experiments):
        config = parse_config({"experiments": experiments}, source="config.yaml", folder=tmp_path)
        return make_plan(config, tmp_path / "results", site)

    return planned


@pytest.mark.parametrize(
    ("site", "experiment", "on_gpu"),
    [
        (host(), LARGE, True),
        (host(), TINY, False),
        (host(cores=32), DIGITS, False),
        (host(), DIGITS | {"model_options": {"hidden": [4096, 4096], "batch_size": 512}}, True),
        (host(triton="no Python.h"), LARGE, False),
        (host(device="cuda", triton="no Python.h"), TINY, True),
        (host(device="cuda"), DIGITS, True),
    ],
)
def test_auto_takes_the_faster_device_and_cuda_the_gpu(plan, site, experiment, on_gpu):
    planned = plan(site, a=experiment)
    assert {shard.gpu for shard in planned.shards if shard.stage == "train"} == {on_gpu}
    assert ("device cuda" in planned.announcement(job_table(planned))) == on_gpu
    assert not (on_gpu and can_be_timed(job_table(planned).values(), planned))


def test_the_gpu_starts_on_what_needs_no_tensor_initialization(plan):
    jobs = job_table(
        planned := plan(host(device="cuda"), slow=LARGE | {"init": "tensor", "M": 0}, quick=LARGE)
    )
    tensors = {shard.name for shard in planned.shards if "moments" in "".join(shard.runtime.preload)}
    assert len(tensors) >= 16 and not any(jobs[name].gpu for name in tensors)
    first = max(jobs.values(), key=lambda job: job.priority)
    assert first.gpu and first.threads == 1 and not tensors & set(first.after)


def test_huge_trials_fill_the_gpus_memory_and_are_costed_by_waves_and_rows(plan):
    huge = {"M": 1_000_000, "N": 300, "init": "near_truth", "trials": 1000}

    def training(site):
        return [shard for shard in plan(site, a=huge).shards if shard.gpu]

    for free in (8e9, 80e9):
        largest = max(
            len(chunk.trials) for shard in training(host(free=free, device="cuda")) for chunk in shard.chunks
        )
        assert 0.4 * free < largest * 4 * 51e6 <= 0.5 * free
    on_cluster = training(cluster_site("cuda", 100, 8))
    assert sum(shard.seconds for shard in on_cluster) > 25 * 60


def test_plan_takes_a_profile(project):
    project.write({"a": LARGE}, device="auto")
    said = project.selftrain("plan", "--profile", "slurm-gpu").stdout
    assert "device cuda, up to 100 cluster jobs" in said and "Time" not in said
    assert "no such profile" in project.selftrain("plan", "--profile", "slrum", ok=False).stderr
