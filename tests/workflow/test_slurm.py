import json
import os
import re

import pytest
import xarray as xr
from project import NO_FIGURES, ROOT, TINY, Project
from workflow.slurm_support import require_slurm, started_slurm


@pytest.fixture
def slurm(tmp_path_factory):
    require_slurm()
    with started_slurm(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


def minutes(job):
    hours, rest, _ = map(int, job["TimeLimit"].split(":"))
    return 60 * hours + rest


def megabytes(job):
    memory = job["MinMemoryNode"]
    return int(memory[:-1]) * {"M": 1, "G": 1024}[memory[-1]]


def identities(parts):
    return {(part, part.stat().st_ino, part.stat().st_mtime_ns) for part in parts}


def test_a_sweep_survives_edits_and_a_cancelled_job_and_equals_a_local_run(slurm, project, tmp_path):
    experiments = {"a": TINY | {"K": [2, 3]}}
    project.with_own_code().write(experiments)
    slurm.hold("debug")
    with slurm.running(project, "selftrain", "run", "--profile", "slurm") as run:
        run.wait_for(slurm.jobs)
        project.write({"a": TINY | {"d": 7}}, seed=1)
        for module in (project.checkout / "scripts/selftrain/tasks/teacher_student").rglob("*.py"):
            module.write_text("half edited (")
        # Reading a pipe stalls the training job at its last batch, whatever the speed of the machine.
        [listed] = project.results.glob(".work/*/train-0.json")
        bundle = listed.parent / "bundles" / f"{json.loads(listed.read_text())['batches'][-1][0]}.json"
        bundle.rename(tmp_path / "bundle")
        os.mkfifo(bundle)
        slurm.release("debug")

        stored = identities(run.wait_for(lambda: project.parts("train")))
        slurm.hold("debug")
        slurm.call("scancel", slurm.jobs("train")[0]["JobId"])
        run.wait_for(lambda: slurm.jobs("train")[0]["JobState"] == "CANCELLED")
        (tmp_path / "bundle").replace(bundle)
        slurm.release("debug")
        assert "cluster jobs" in run.finish()

    cancelled, retried = slurm.jobs("train")
    assert retried["JobState"] == "COMPLETED"
    assert 1000 <= megabytes(cancelled) < 2000 and 10 <= minutes(cancelled) < 20
    assert megabytes(retried) == pytest.approx(2 * megabytes(cancelled), abs=1)
    assert minutes(retried) == pytest.approx(2 * minutes(cancelled), abs=1)
    assert stored < identities(project.parts("train"))
    assert not any("gpu" in job.get("TresPerJob", "") for job in slurm.jobs())

    local = Project(tmp_path / "local").write(experiments).finish()
    xr.testing.assert_equal(project.cube(), local.cube())
    assert list(project.results.glob("a/figures/*.png"))


def test_only_gpu_jobs_ask_for_a_gpu_and_none_reads_the_configfile_again(slurm, project):
    project.write(device="auto")
    mine = (project.folder / "config.yaml").rename(project.folder / "mine.yaml")
    places = "slurm_partition=batch slurm_account=lab gpu_partition=gpu gpu_account=fast gpu_model=standin"
    slurm.hold("batch")
    with slurm.running(
        project,
        *("snakemake", "--snakefile", ROOT / "Snakefile", "--configfile", mine.name),
        *("--profile", ROOT / "workflow/profiles/slurm-gpu", "--default-resources", *places.split()),
    ) as run:
        run.wait_for(slurm.jobs)
        mine.unlink()
        slurm.hold("gpu")
        slurm.release("batch")
        run.wait_for(lambda: slurm.jobs("train"))
        slurm.hold("batch")
        slurm.release("gpu")
        run.wait_for(lambda: "submitted" in run.log.read_text().partition("rule aggregate:")[2])
        run.interrupt()
        run.finish(ok=False)

    *before, train, aggregate = slurm.jobs()
    # The job finds no CUDA behind the stand-in, so `auto` trains on its CPUs.
    assert train["JobState"] == "COMPLETED" and project.parts("train")
    assert (train["NumTasks"], train["NumNodes"], train["CPUs/Task"]) == ("1", "1", "2")
    assert train["TresPerJob"] == "gres:gpu:standin:1"
    assert (train["Partition"], train["Account"]) == ("gpu", "fast")
    assert before and all(job["JobState"] == "COMPLETED" for job in before)
    for job in [*before, aggregate]:
        assert (job["Partition"], job["Account"], job.get("TresPerJob")) == ("batch", "lab", None)
    assert aggregate["JobState"] == "CANCELLED"


def test_a_refused_job_is_reported_in_slurms_words(slurm, project):
    project.write()
    options = "--profile slurm --retries 0 --default-resources slurm_partition=nowhere"
    with slurm.running(project, "selftrain", "run", *options.split()) as run:
        text = run.finish(ok=False)
    assert (
        "a failed in generate: SLURM sbatch failed" in text and "invalid partition specified: nowhere" in text
    )
    assert "--wrap" not in text


def test_a_job_that_slurm_ends_for_good_is_named(slurm, project):
    project.write()
    slurm.hold("debug")
    with slurm.running(project, "selftrain", "run", "--profile", "slurm", "--retries", 0) as run:
        slurm.call("scancel", run.wait_for(slurm.jobs)[0]["JobId"])
        assert re.search("a failed in generate: .*CANCELLED", run.finish(ok=False))


def test_a_function_of_ones_own_runs_in_cluster_jobs(slurm, project):
    (project.folder / "mine.py").write_text(
        "import os\ndef trial(seed, N):\n return {'square': N * N, 'job': int(os.environ['SLURM_JOB_ID'])}\n"
    )
    project.write({"a": {"task": "mine:trial", "N": [2, 3], "trials": 2}})
    with slurm.running(project, "selftrain", "run", "--profile", "slurm", *NO_FIGURES) as run:
        run.finish()
    cube = project.cube()
    assert cube["square"].to_numpy().tolist() == [[4, 4], [9, 9]]
    assert set(cube["job"].to_numpy().flat) == {int(job["JobId"]) for job in slurm.jobs("train")}
