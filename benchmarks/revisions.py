"""Runs commands with this checkout's code, or with that of another commit."""

import compileall
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def checkouts(against: str | None, scratch: Path) -> dict[str, Path]:
    """This checkout, and a copy of the commit `against` if there is one. Each is compiled, as by pip."""
    compileall.compile_dir(ROOT / "scripts", quiet=1)
    if against is None:
        return {"this checkout": ROOT}
    (scratch / "against").mkdir()
    packed = subprocess.check_output(["git", "archive", against], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=packed, cwd=scratch / "against", check=True)
    compileall.compile_dir(scratch / "against" / "scripts", quiet=1)
    return {against: scratch / "against", "this checkout": ROOT}


def timed(checkout: Path, folder: Path, *command: str, **variables: str) -> tuple[float, str]:
    """The seconds that a command takes in `folder`, and what it prints."""
    paths = filter(None, [str(checkout / "scripts"), variables.pop("PYTHONPATH", None)])
    env = os.environ | variables | {"PYTHONPATH": os.pathsep.join(paths)}
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    return time.perf_counter() - start, done.stdout
