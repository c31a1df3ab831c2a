"""Ends a run's local jobs, and all that they have started, if the run dies: `watchdog.py RUN`.

It is a process of its own, since a run that is killed can do nothing, and a job may be deep in compiled code.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress

MARK = "SELFTRAIN_JOB_OF"  # in a job's environment, the name of its run


def start_watchdog(run: str) -> subprocess.Popen[bytes]:
    """It acts when its standard input closes, as it does when this process ends in any way."""
    return subprocess.Popen(
        [sys.executable, "-P", __file__, run],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of the reach of Ctrl-C
    )


def kill_jobs(run: str) -> None:
    import psutil

    doomed = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().real == os.getuid() and process.environ().get(MARK) == run:
                doomed += [process, *process.children(recursive=True)]
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    sys.stdin.read()
    kill_jobs(sys.argv[1])
    time.sleep(0.5)  # for a job that was just being started
    kill_jobs(sys.argv[1])
