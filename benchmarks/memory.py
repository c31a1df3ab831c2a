"""The peak memory of one training job, at 1,000 trials and at 10,000.

python -m benchmarks.memory
"""

import tempfile
from pathlib import Path

from benchmarks.processes import measure
from benchmarks.support import listed_jobs

# Few iterations make batches as large as they get: memory, and not time, then limits them.
EXPERIMENT = {"N": 300, "M": [0, 1000], "init": "near_truth", "max_iterations": 2}


def peak(trials: int, folder: Path) -> float:
    document = {"shard_minutes": 1000, "experiments": {"a": EXPERIMENT | {"trials": trials}}}
    plan, flag_files = listed_jobs(folder, document)
    peaks = {
        shard.name: measure("selftrain.pipeline.jobs", shard.stage, str(flag_files[shard.name]))[1]
        for shard in plan.shards
    }
    assert "train-1" not in peaks
    return peaks["train-0"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # The first job may compile the kernel, which takes memory of its own.
        _, small, large = (peak(trials, Path(scratch, str(trials))) for trials in (1, 1000, 10_000))
    print(f"One job: {small:.0f} MB for 1,000 trials, {large:.0f} MB for 10,000 ({large / small:.2f}×).")


if __name__ == "__main__":
    main()
