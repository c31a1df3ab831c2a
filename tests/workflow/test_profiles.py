"""What the profiles ask of SLURM, seen by an `sbatch` that records its arguments and refuses the job."""

import json
import os
import re
import shutil
import sys
from types import SimpleNamespace

import in_process
import numpy as np
import pytest
from project import ROOT, TINY, units

from selftrain.core.errors import UserError
from selftrain.pipeline.snakemake import cluster


@pytest.fixture(autouse=True)
def no_profiles_of_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "site"))
    monkeypatch.delenv("SNAKEMAKE_PROFILE", raising=False)


@pytest.fixture
def submissions(tmp_path, monkeypatch):
    folder, record = tmp_path / "bin", tmp_path / "submissions"
    folder.mkdir()
    for name in ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "sshare"):
        body = f'echo "$*" >> "{record}"; echo "no room" >&2; exit 1' if name == "sbatch" else ""
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return lambda: record.read_text().splitlines()


def resources(dry_run):
    """The resources of each rule's last job."""
    found = re.findall(r"^rule (\w+):.*?resources: (.*?)$", dry_run, re.S | re.M)
    return {rule: dict(re.findall(r"(\w+)=([^,]+)", listed)) for rule, listed in found}


@pytest.mark.parametrize(
    ("profile", "device", "gpu"),
    [("slurm", "auto", "0"), ("slurm", "cuda", "1"), ("slurm-gpu", "auto", "1"), ("slurm-gpu", "cpu", "0")],
)
def test_the_profile_and_the_device_decide_on_gpus(project, profile, device, gpu):
    asked = resources(project.write(device=device).selftrain("run", "--profile", profile, "-n").text)
    assert asked.pop("train")["gpu"] == gpu
    assert asked and all(others.get("gpu", "0") == "0" for others in asked.values())


def test_the_job_that_embeds_asks_for_a_gpu(project):
    encoder = str(ROOT / "tests/fixtures/numbers/sight")
    np.savez(project.folder / "x.npz", x=np.zeros((20, 8, 8, 3), np.uint8), y=np.arange(20) % 2)
    photos = {"task": "classification", "dataset": "x.npz", "encoder": encoder, "N": 6, "trials": 1}
    dry_run = project.write({"a": photos}, device="cuda").selftrain("run", "--profile", "slurm-gpu", "-n")
    assert resources(dry_run.text)["generate"]["gpu"] == "1"


def test_gpu_jobs_have_their_own_partition_and_model(project):
    (project.write(device="auto").folder / "site.yaml").write_text(
        "default-resources: {slurm_partition: cpu-long, slurm_account: '007', "
        "gpu_partition: gpu-short, gpu_model: a100}"
    )
    words = "run --profile slurm-gpu --profile site.yaml -n"
    asked = resources(project.selftrain(*words.split()).text)
    places = {
        rule: tuple(map(given.get, ("slurm_partition", "slurm_account", "gpu_model")))
        for rule, given in asked.items()
        if rule != "all"
    }
    assert places.pop("train") == ("gpu-short", "007", "a100")
    assert set(places.values()) == {("cpu-long", "007", None)}


def test_the_users_own_profile_wins(project, tmp_path):
    own = tmp_path / "config" / "snakemake" / "slurm"
    own.mkdir(parents=True)
    (own / "config.yaml").write_text("executor: slurm\njobs: 3\ndefault-resources: {slurm_partition: mine}")
    asked = resources(project.write().selftrain("run", "--profile=slurm", "-n").text)
    assert asked["train"]["slurm_partition"] == "mine"


def test_plan_takes_the_config_and_the_folder_that_a_profile_names(project, monkeypatch):
    project.write({"omega": TINY})
    (project.folder / "config.yaml").rename(project.folder / "other.yaml")
    for name in ("site", "work"):
        (project.write({"alpha": TINY}).folder / name).mkdir()
    in_process.run(project.folder / "work", {"omega": TINY}, seed=7, only="generate")
    (project.folder / "site/config.yaml").write_text(
        "configfile: other.yaml\nconfig: [seed=7]\ndirectory: work"
    )
    monkeypatch.setenv("SNAKEMAKE_PROFILE", "site")
    planned = json.loads(project.selftrain("plan", "--json").stdout)
    assert planned["experiments"] == {"omega": units(initialize=3, train=6)}


def test_retries_double_the_resources_and_no_job_is_given_the_config(project, submissions):
    options = ["--configfile", "config.yaml", "--config", "seed=3"]
    options += ["--slurm-init-seconds-before-status-checks", 1, "--seconds-between-status-checks", 1]
    project.write().snakemake("--profile", ROOT / "workflow/profiles/slurm", *options, ok=False)
    calls = submissions()
    for option, first in (("--mem", 1000), ("-t", 10)):
        asked = [int(re.search(f" {option} (\\d+) ", call)[1]) for call in calls]
        assert asked == pytest.approx([first, 2 * first, 4 * first], abs=1)
    assert not any("--config" in call or "--gpus" in call for call in calls)


def test_jobs_beside_cores_does_not_make_a_cluster(project):
    project.write(device="auto")
    text = project.selftrain("run", "--cores", 2, "--jobs", 1, "--until", "generate", "--verbose").text
    assert "up to 1 jobs at a time" in text


@pytest.mark.skipif(bool(shutil.which("sbatch")), reason="this machine has SLURM")
def test_a_machine_without_slurm_is_told_so_before_any_work(project):
    assert "no sbatch" in project.write().selftrain("run", "--profile", "slurm", ok=False).text
    assert not project.results.exists()


def test_an_interpreter_that_jobs_could_not_start_is_refused(submissions, monkeypatch):
    options = SimpleNamespace(executor="slurm", dryrun=False)
    monkeypatch.setattr(sys, "executable", "/home/zoé/.venv/bin/python")
    cluster.check_submission(options)
    monkeypatch.setattr(sys, "executable", "/home/my study/.venv/bin/python")
    with pytest.raises(UserError, match="my study"):
        cluster.check_submission(options)
