"""Runs a plan's jobs on this machine, for a caller whose process cannot be handed to Snakemake.

Snakemake takes over the working folder, signals, logging and the event loop, which a notebook needs itself.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress

from selftrain.core.task import STAGES
from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.plan.jobs import published_file
from selftrain.pipeline.plan.planner import REPORT_JOB

_POOLS = ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")


def run_jobs(launch: Launch, finished: list[str]) -> list[str]:
    """Run an open launch's jobs that no failure blocks, adding them to `finished`. Returns the failed."""
    jobs, site = launch.jobs, launch.plan.site
    waiting = sorted(jobs, key=lambda name: -jobs[name].priority)
    running: dict[str, subprocess.Popen[bytes]] = {}
    failed: list[str] = []
    launch.logs.mkdir(parents=True, exist_ok=True)
    try:
        while True:
            done = set(finished)
            for name in [name for name in waiting if done.issuperset(jobs[name].after)]:
                together = [jobs[other] for other in (*running, name)]
                cores, gpu_jobs = sum(job.threads for job in together), sum(job.gpu for job in together)
                if not running or (
                    cores <= site.workers and gpu_jobs <= site.gpus * launch.plan.jobs_per_gpu
                ):
                    waiting.remove(name)
                    running[name] = _started(launch, name)
            if not running:
                break
            while not (ended := [name for name, process in running.items() if process.poll() is not None]):
                time.sleep(0.01)
            for name in ended:
                (failed if running.pop(name).returncode else finished).append(name)
        if REPORT_JOB in waiting and any(name.startswith("plot-") for name in finished):
            running[REPORT_JOB] = _started(launch, REPORT_JOB)  # on the experiments that did finish
            running[REPORT_JOB].wait()
    finally:
        for process in running.values():
            with suppress(OSError):
                process.terminate()
            process.wait()
    return failed


def _started(launch: Launch, name: str) -> subprocess.Popen[bytes]:
    job = launch.jobs[name]
    code = str(launch.work.absolute() / "code")
    rule = name.partition("-")[0]
    results = launch.plan.results
    file = launch.work / f"{name}.done" if rule in STAGES else results / published_file(name)
    environment = {f"{pool}_NUM_THREADS": str(max(job.threads, 1)) for pool in _POOLS}
    environment |= launch.environment(name)
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [code, os.environ.get("PYTHONPATH")]))
    with (launch.logs / f"{name}.log").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "selftrain.pipeline.jobs", rule, file],
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
