"""Runs `python -m MODULE` in a process that has already imported Snakemake, which saves seconds a command.

It has imported nothing of selftrain, and the jobs that it starts are started as they always are.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    ["numpy", "pandas", "pydantic.main", "snakemake.cli", "snakemake.workflow", "typer"]
)


def run(words, cwd, env):
    """As `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as scratch:
        outputs = Path(scratch, "stdout"), Path(scratch, "stderr")
        process = SERVER.Process(target=_main, args=(words, cwd, dict(env), outputs))
        process.start()
        process.join(timeout=600)
        process.kill()
        process.join()
        stdout, stderr = (path.read_text(errors="replace") for path in outputs)
    return subprocess.CompletedProcess(words, process.exitcode, stdout, stderr)


def _main(words, cwd, env, outputs):
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = env["PYTHONPATH"].split(os.pathsep)
    sys.argv[:] = words
    runpy.run_module(words[0], run_name="__main__", alter_sys=True)
