"""A machine with stand-in GPUs: `python tests/standin/machine.py COMMAND…` runs in one."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def listing(folder, free=(2**30,)):
    """Variables under which nvidia-smi lists GPUs, whatever torch makes of them."""
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    rows = "".join(f"echo 'GPU-{gpu}, 580.65, {size // 2**20}, Default'\n" for gpu, size in enumerate(free))
    (folder / "bin" / "nvidia-smi").write_text(f"#!/bin/sh\n{rows}")
    (folder / "bin" / "nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def environment(folder, *, interpreter=True, **gpus):
    """Variables under which torch has them too. Triton has no driver for them, but it has its interpreter."""
    return listing(folder, gpus.get("free", (2**30,))) | {
        "PYTHONPATH": str(Path(__file__).resolve().parent),
        "STANDIN": json.dumps(gpus),
        "TRITON_INTERPRET": str(int(interpreter)),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        variables = environment(Path(scratch), interpreter=os.environ.get("TRITON_INTERPRET") == "1")
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | variables))
