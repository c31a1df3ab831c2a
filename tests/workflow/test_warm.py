"""Jobs that are forked from a warm process behave as jobs that start cold."""

import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from project import ROOT

from selftrain.pipeline.jobs import warm
from selftrain.pipeline.jobs.__main__ import WARM_ADDRESS

pytestmark = pytest.mark.skipif(not warm.AVAILABLE, reason="jobs start cold here")

JOB = """
import os, sys, time

def main():
    folder = os.path.basename(os.getcwd())
    print("preloaded" in sys.modules, os.environ["WORD"], folder, os.getpid(), flush=True)
    if sys.argv[1] == "fail":
        sys.exit("error: as asked")
    time.sleep(60 * (sys.argv[1] == "wait"))
"""


@pytest.fixture
def started(tmp_path):
    package = tmp_path / "code/selftrain"
    (package / "pipeline/jobs").mkdir(parents=True)
    for name in ("__main__.py", "warm_server.py"):
        shutil.copy(ROOT / "scripts/selftrain/pipeline/jobs" / name, package / "pipeline/jobs")
    (package / "__init__.py").touch()
    (package / "pipeline/jobs/job.py").write_text(JOB)
    (package.parent / "preloaded.py").write_text(f"open({str(tmp_path / 'loads')!r}, 'a').write('.')")
    (tmp_path / "elsewhere").mkdir()
    start = warm.WarmStart(package.parent, [("preloaded", "no.such.module")])

    def job(argument):
        words = [sys.executable, "-m", "selftrain.pipeline.jobs", argument]
        (address,) = start.addresses.values()
        env = os.environ | {"WORD": argument, "PYTHONPATH": str(package.parent), WARM_ADDRESS: address}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(words, cwd=tmp_path / "elsewhere", env=env, **streams)

    start.job = job
    yield start
    start.stop()


def test_jobs_share_one_import_and_have_their_own_folder_environment_streams_and_status(started, tmp_path):
    good, bad = started.job("work"), started.job("fail")
    assert good.communicate()[0].startswith("True work elsewhere") and good.returncode == 0
    assert bad.communicate()[1] == "error: as asked\n" and bad.returncode == 1
    assert (tmp_path / "loads").read_text() == "."


def test_without_its_listener_a_job_starts_cold(started):
    started.stop()
    assert started.job("work").communicate()[0].startswith("False work elsewhere")


def test_a_job_and_its_client_end_together(started):
    with started.job("wait") as client:
        os.kill(int(client.stdout.readline().split()[-1]), signal.SIGKILL)
        assert "was killed" in client.stderr.read() and client.wait() == 1
    with started.job("wait") as client:
        job = int(client.stdout.readline().split()[-1])
        client.kill()
    deadline = time.monotonic() + 30
    while psutil.pid_exists(job):
        assert time.monotonic() < deadline
        time.sleep(0.02)
