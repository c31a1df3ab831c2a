"""Local jobs, and what they have started, end with their run."""

import subprocess
import sys
import time

import psutil
import pytest
from project import ROOT

TASK = """
import os, subprocess

def trial(seed):
    child = subprocess.Popen(["sleep", "100"], env={})
    with open("ids.part", "w") as file:
        print(os.getpid(), child.pid, file=file)
    os.rename("ids.part", "ids")
    child.wait()
"""
COLD = "from selftrain.pipeline.jobs import warm; warm.AVAILABLE = False"
STARTS = {
    "warm, under Snakemake": ["-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "1"],
    "cold, from Python": ["-c", f"{COLD}; import selftrain; selftrain.run('config.yaml')"],
}


def has_ended(process):
    try:
        return psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("start", STARTS)
def test_a_job_and_its_child_end_when_the_run_is_killed(project, start):
    (project.write({"a": {"task": "mine:trial", "trials": 1}}).folder / "mine.py").write_text(TASK)
    ids, deadline = project.folder / "ids", time.monotonic() + 120
    with subprocess.Popen([sys.executable, *STARTS[start]], cwd=project.folder, env=project.env) as run:
        while not ids.exists() and run.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)
        run.kill()
    deadline = time.monotonic() + 30
    while not all(has_ended(int(process)) for process in ids.read_text().split()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
