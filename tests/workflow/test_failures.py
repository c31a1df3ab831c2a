"""A failure explains itself and blocks nothing else, and no Snakemake option makes an old answer current."""

import os
import re
import subprocess
import sys

import in_process
import numpy as np
import pytest
from project import Project
from samples import blobs, task

pytestmark = pytest.mark.usefixtures("blank_figures")

CODE = """
import os, signal

def trial(seed, N, fate="fine"):
    if fate == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if fate == "fills":
        os.system("cat /dev/zero > filler")
    return {"risk": 1 / N}
"""
MINE = {"task": "mine:trial", "N": [1, 4], "trials": 2}


@pytest.fixture
def mine(project):
    (project.folder / "mine.py").write_text(CODE)
    return project.write({"a": MINE})


def on_small_disk(project, script):
    """What a shell script prints in a copy of the project on a private disk of 10 MB."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    (project.folder.parent / "disk").mkdir()
    start = "mount -t tmpfs -o size=10m none ../disk && cp -a . ../disk && cd ../disk"
    words = ["unshare", "--mount", "sh", "-c", f"{start} && {script}", sys.executable]
    done = subprocess.run(words, cwd=project.folder, env=project.env, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_each_failure_is_named_and_the_other_experiments_are_reported(mine):
    mine.write({"a": MINE, "raises": MINE | {"N": [0, 2]}, "killed": MINE | {"fate": "killed"}})
    done = mine.selftrain("run", "--cores", 1, ok=False, own_traceback=True)
    assert re.search(r"error: killed failed in train: .*memory", done.stderr)
    assert re.search(r"(?s)raises failed in train: .*line 9.*ZeroDivisionError.*trial 0, N = 0", done.stderr)
    assert len(done.stderr.splitlines()) < 15 and done.stderr.count("File ") == 1
    assert "falls from 1 at N = 1 to 0.25" in done.stdout and "computed: raises, killed" in done.stdout
    assert "falls from 1" in (mine.results / "report.html").read_text()


def test_a_disk_that_fills_is_named(mine):
    said = on_small_disk(mine.write({"a": MINE | {"fate": "fills"}}), '"$0" -m selftrain run --cores 1')
    assert re.search("a failed in train: .*Free some disk space", said), said
    assert len(said.splitlines()) < 8 and "Traceback" not in said, said


def test_a_read_only_folder_shows_what_is_current_and_refuses_more_in_a_line(mine):
    mine.finish(in_process.TO_REPORT)
    script = 'mount -o remount,ro . && "$0" -m selftrain run && "$0" -m selftrain run --config seed=1'
    said = on_small_disk(mine, script)
    assert "falls from 1" in said and "Traceback" not in said
    assert re.fullmatch("error: .*Read-only file system. Work in a folder .*", said.splitlines()[-1])


def test_a_home_that_cannot_be_made_and_a_folder_named_in_latin_1_do_no_harm(tmp_path, monkeypatch):
    project = Project(tmp_path / os.fsdecode(b"caf\xe9")).write({"a": task("data.npz", N=20, trials=2)})
    np.savez(project.folder / "data.npz", *blobs())
    monkeypatch.setenv("HOME", str(project.folder / "data.npz/home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert "accuracy" in project.selftrain("run").stdout
    project.command("archive", "kept.zip", "--store")


def test_no_option_presents_an_old_answer(mine):
    (mine.folder / "out").mkdir()
    assert "to 0.25" in mine.selftrain("run", "--directory", "out").stdout
    os.rename(mine.folder / "out/results", mine.results)
    mine.write({"a": MINE | {"N": [1, 8]}})
    for options in (["--touch"], ["--until", "train"]):
        assert "0.25" not in mine.selftrain("run", *options).stdout
    assert "to 0.125" in mine.finish(in_process.TO_REPORT).selftrain("run").stdout
