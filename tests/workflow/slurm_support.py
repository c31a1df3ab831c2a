"""A real one-node SLURM, in namespaces of its own so that it meets no other cluster and no network."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from project import ROOT, heed_interrupts

PROGRAMS = ROOT / ".venv" / "slurm"
UNSHARE = ["unshare", "--net", "--mount", "--uts"]
PATIENCE = 240  # seconds; only a hang reaches it
# The plugin waits ten seconds longer after each check that finds no job finished, and no option stops that.
IMPATIENTLY = """
import asyncio, runpy, sys
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
RemoteExecutor.sleep = lambda self: asyncio.sleep(1)
sys.argv.pop(0)
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
"""


def require_slurm():
    if os.geteuid() != 0:
        pytest.skip("a one-node SLURM needs root")
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    if not (PROGRAMS / "sbin" / "slurmctld").exists():
        stop("SLURM's programs are missing: tests/workflow/unpack_slurm.sh fetches them")
    if subprocess.run([*UNSHARE, "true"]).returncode:
        stop("a one-node SLURM needs network and mount namespaces, which this machine refuses")


@contextmanager
def started_slurm(folder):
    log = folder / "daemons.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [*UNSHARE, Path(__file__).with_name("serve_slurm.sh"), PROGRAMS],
            cwd=folder,
            env=_without_slurm(os.environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as server,
    ):
        assert server.stdout.readline() == "ready\n", log.read_text()
        yield Slurm(server.pid, folder)


def _without_slurm(env):
    """The settings of a real cluster around the tests must not reach this one."""
    foreign = ("SLURM_", "SBATCH_", "SQUEUE_", "SINFO_", "SCANCEL_", "SNAKEMAKE_")
    return {name: value for name, value in env.items() if not name.startswith(foreign)}


class Slurm:
    def __init__(self, pid, folder):
        self.enter = ["nsenter", f"--target={pid}", "--net", "--mount", "--uts"]
        self.folder = folder

    def call(self, *words):
        command = [*self.enter, *map(str, words)]
        return subprocess.check_output(command, env=_without_slurm(os.environ), text=True, timeout=PATIENCE)

    def hold(self, partition):
        """Accept jobs in this partition, but start none."""
        self.call("scontrol", "update", f"PartitionName={partition}", "State=DOWN")

    def release(self, partition):
        self.call("scontrol", "update", f"PartitionName={partition}", "State=UP")

    def jobs(self, rule=""):
        """What SLURM knows of each job of a rule, oldest first."""
        lines = self.call("scontrol", "--oneliner", "show", "jobs").splitlines()
        jobs = [dict(re.findall(r"(?:^| )([\w/:]+)=(\S*)", line)) for line in lines]
        ours = [job for job in jobs if job.get("Comment", "").startswith(f"rule_{rule}")]
        return sorted(ours, key=lambda job: int(job["JobId"]))

    @contextmanager
    def running(self, project, *words):
        """`python -m WORDS` in the background, as on a login node."""
        command = [*self.enter, f"--wd={project.folder}", sys.executable, "-c", IMPATIENTLY, *words]
        env = _without_slurm(project.env) | {"XDG_CONFIG_HOME": str(self.folder / "no-profiles")}
        log = self.folder / "run.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)), env=env, stdout=output, stderr=output, preexec_fn=heed_interrupts
            )
        try:
            yield Running(process, log)
        finally:
            process.kill()
            process.wait()


class Running:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.3)
        return found

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)

    def finish(self, ok=True):
        status = self.process.wait(PATIENCE)
        text = self.log.read_text()
        assert (status == 0) == ok and "Traceback" not in text, text
        return text
