"""Planning, a no-op run and aggregation at 5,000 cells × 1,000 trials, and at a tenth of that.

    python -m benchmarks.scale

The store is filled with random numbers in the planner's own parts, since training is not what is measured.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import yaml

from selftrain.pipeline.config import load_config
from selftrain.pipeline.locations import PROJECT
from selftrain.pipeline.parts import write_part
from selftrain.pipeline.plan import make_plan
from selftrain.pipeline.site import local_site

REPEATS = 5
SNAKEMAKE = ("snakemake", "--cores", "2", "--snakefile")
PIPELINE = (*SNAKEMAKE, str(PROJECT / "Snakefile"))
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", *sys.argv[1:]], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(*words: str, repeats: int = REPEATS) -> tuple[float, float]:
    """The least seconds of some runs of a module, and the peak megabytes of its largest process."""
    command = [sys.executable, "-c", LAUNCHER, *words]
    runs = [subprocess.check_output(command, text=True).split() for _ in range(repeats)]
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return min(float(seconds) for seconds, _ in runs), max(float(peak) for _, peak in runs) / unit


def fill_store() -> None:
    plan = make_plan(load_config([Path("config.yaml")]), Path("results"), local_site("cpu", 2))
    rng = np.random.default_rng(0)
    record = {"labels": {}, "backend": "none", "notes": [], "device": "cpu", "versions": {}}
    names = plan.sweeps[0].task.variables(plan.sweeps[0].experiment)
    for shard in plan.shards:
        for chunk in shard.chunks:
            keys = [unit.key for unit in chunk.bundle.members]
            shape = len(keys), len(chunk.trials)
            arrays = {name: 1 + rng.random(shape) for name in names} | {"status": np.zeros(shape, np.int8)}
            write_part(Path("results/store", shard.stage), keys, chunk.trials, arrays, record)


def sweep(values_of_M: int) -> dict[str, tuple[float, float]]:
    experiment = {
        "M": [100 * (i + 1) for i in range(values_of_M)],
        "N": list(range(200, 700, 50)),
        "lam": [0.3, 0.5, 0.7, 0.8, 0.9],
        "delta_tilde": [0.5, 1.0],
        "init": "near_truth",
        "trials": 1000,
    }
    Path("config.yaml").write_text(yaml.safe_dump({"device": "cpu", "experiments": {"large": experiment}}))
    Path("empty.smk").write_text("rule all:\n    input: 'config.yaml'\n")
    found = {
        "Empty Snakemake run": measure(*SNAKEMAKE, "empty.smk"),
        "`selftrain plan`, nothing stored": measure("selftrain", "plan"),
        "`snakemake -n`, nothing stored": measure(*PIPELINE, "-n"),
    }
    fill_store()
    time.sleep(2)  # the checksums of newer files are not remembered
    found["A run that only aggregates"] = measure(*PIPELINE, "--until", "aggregate", repeats=1)
    found["A run that only plots"] = measure(*PIPELINE, repeats=1)
    found["`selftrain plan`, all stored"] = measure("selftrain", "plan")
    found["No-op `snakemake`"] = measure(*PIPELINE)
    found["No-op `selftrain run`"] = measure("selftrain", "run")
    shutil.rmtree("results")
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        small, large = sweep(5), sweep(50)
    empty = large["Empty Snakemake run"][0]
    print(
        f"{os.cpu_count()} cores, 1,000 trials; best of {REPEATS} runs, but one to aggregate and to plot.\n"
    )
    print("| | 500 cells | 5,000 cells | Against the empty run |\n|---|---|---|---|")
    for name, (seconds, megabytes) in large.items():
        before = "{:.2f} s, {:.0f} MB".format(*small[name])
        print(f"| {name} | {before} | {seconds:.2f} s, {megabytes:.0f} MB | {seconds / empty:.2f}× |")


if __name__ == "__main__":
    main()
