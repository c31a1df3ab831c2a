"""Planning, a no-op run and aggregation at 5,000 cells × 1,000 trials, and at a tenth of that.

    python -m benchmarks.scale

The store is filled with random numbers in the planner's own parts, since training is not what is measured.
"""

import os
import shutil
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from benchmarks.processes import measure
from selftrain.pipeline.config.locations import PROJECT
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import local_site
from selftrain.pipeline.store.parts import write_part

REPEATS = 5
SNAKEMAKE = ("snakemake", "--cores", "2", "--snakefile")
PIPELINE = (*SNAKEMAKE, str(PROJECT / "Snakefile"))


def fill_store() -> None:
    plan = make_plan(load_config([Path("config.yaml")]), Path("results"), local_site("cpu", 2))
    rng = np.random.default_rng(0)
    record = {"labels": {}, "backend": "none", "notes": [], "device": "cpu", "versions": {}}
    (only,) = plan.sweeps
    names = only.experiment.task.contents(only.experiment, only.cells).variables or []
    for shard in plan.shards:
        for chunk in shard.chunks:
            keys = [unit.key for unit in chunk.bundle.members]
            shape = len(keys), len(chunk.trials)
            arrays = {name: 1 + rng.random(shape) for name in names} | {"status": np.zeros(shape, np.int8)}
            write_part(Path("results/store", shard.stage), keys, chunk.trials, arrays, record)


def sweep(values_of_M: int) -> dict[str, tuple[float, float]]:
    best = partial(measure, repeats=REPEATS)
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
        "Empty Snakemake run": best(*SNAKEMAKE, "empty.smk"),
        "`selftrain plan`, nothing stored": best("selftrain", "plan"),
        "`snakemake -n`, nothing stored": best(*PIPELINE, "-n"),
    }
    fill_store()
    time.sleep(2)  # the checksums of newer files are not remembered
    found["A run that only aggregates"] = measure(*PIPELINE, "--until", "aggregate")
    found["A run that only plots"] = measure(*PIPELINE)
    found["`selftrain plan`, all stored"] = best("selftrain", "plan")
    found["No-op `snakemake`"] = best(*PIPELINE)
    found["No-op `selftrain run`"] = best("selftrain", "run")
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
