import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import in_process
import pytest
import xarray as xr
from project import NO_FIGURES, TINY, heed_interrupts, units

pytestmark = pytest.mark.usefixtures("blank_figures")

SLOW = {"M": [0, 1000], "N": 300, "init": "near_truth", "tol": 0, "trials": 60}


@contextmanager
def running(project):
    """A run that has stored some of its training."""
    before = len(project.parts("train"))
    with subprocess.Popen(
        [sys.executable, "-m", "selftrain", "run", "--cores", "1", *NO_FIGURES],
        cwd=project.folder,
        env=project.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=heed_interrupts,
    ) as process:
        try:
            while len(project.parts("train")) == before:
                assert process.poll() is None, process.stdout.read()
                time.sleep(0.02)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    return in_process.cube(tmp_path_factory.mktemp("whole"), SLOW)


def test_kill_then_a_partial_cube_then_the_same_command(project, uninterrupted):
    project.write({"a": SLOW})
    with running(project) as process:
        os.killpg(process.pid, signal.SIGSTOP)
        assert "already using this folder" in project.selftrain("run", ok=False).stderr
        assert "already using this folder" in project.selftrain("prune", "--yes", ok=False).stderr
        assert "partial" in project.command("report", "--partial").lower()
    left = project.pending()
    half = project.cube()
    assert half.partial == 1
    assert 0 < (half.status == 3).sum() == left["train"] < 120
    xr.testing.assert_equal(half.error, uninterrupted.error.where(half.status != 3))

    assert project.written(lambda: project.selftrain("run", *NO_FIGURES)) == left
    assert "Traceback" not in project.last.text
    xr.testing.assert_equal(project.cube(), uninterrupted)
    assert project.cube().partial == 0


def test_ctrl_c_keeps_the_last_good_cube_beside_a_partial_one(project, uninterrupted):
    project.write({"a": SLOW | {"trials": 2}}).finish()
    good = project.cube()
    project.write({"a": SLOW})
    with running(project) as process:
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=120)[0]
    assert process.returncode != 0
    assert "Interrupted" in said
    assert "Traceback" not in said
    project.command("report", "--partial")
    xr.testing.assert_identical(project.cube(), good)
    assert project.cube("a/partial").partial == 1
    project.finish()
    xr.testing.assert_equal(project.cube(), uninterrupted)
    assert not (project.results / "a/partial").exists()


def test_a_failed_write_leaves_the_last_good_results(project):
    project.write().finish(in_process.TO_REPORT)
    published = {path: path.read_bytes() for path in (project.results / "a").glob("**/[!.]*.*")}
    project.write({"a": TINY | {"d": 100, "K": 20, "trials": 40, "save_weights": True}})

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    assert (
        "Free some disk space"
        in project.selftrain("run", *NO_FIGURES, ok=False, cold=True, preexec_fn=small_disk).stderr
    )
    assert {path: path.read_bytes() for path in published} == published
    assert project.pending()["generate"] == 0
    with xr.open_dataset(project.results / "a/cube.nc") as held_by_a_notebook:
        project.selftrain("run", *NO_FIGURES)
        assert held_by_a_notebook.error.sizes["trial"] == 3
        assert held_by_a_notebook.error.notnull().all()
    assert project.cube().sizes["trial"] == 40
    assert not list(project.results.rglob(".tmp-*"))


def test_a_crash_is_reported_by_the_first_line_of_its_exception(project):
    with (project.with_own_code().checkout / "scripts/selftrain/tasks/teacher_student/generate.py").open(
        "a"
    ) as file:
        file.write("\ndef generate(batch):\n    raise RuntimeError('the cause\\nGeneral advice.')\n")
    said = project.write().selftrain("run", *NO_FIGURES, ok=False).stderr
    assert "error: a failed in generate: RuntimeError: the cause\n" in said and "advice" not in said


def test_a_damaged_part_is_named_and_recomputed(project):
    project.write().computed(*NO_FIGURES)
    good = project.cube()
    (part,) = project.parts("train")
    part.write_bytes(part.read_bytes()[:-50])
    (lost,) = project.parts("initialize")
    lost.unlink()
    assert project.computed(*NO_FIGURES) == units(initialize=3, train=6)
    assert f"{part.name} is damaged" in project.last.text
    assert f"{lost.name} is missing" in project.last.text
    xr.testing.assert_identical(project.cube(), good)
