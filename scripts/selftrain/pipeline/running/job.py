"""The entry point of every Snakemake job: `python -m selftrain.pipeline.running.job results/.work/RUN/JOB.done`."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.files import read_record
from selftrain.core.messages import explain
from selftrain.core.threads import thread_count
from selftrain.pipeline.planning.source import PARSED, Source
from selftrain.pipeline.store.index import scan


def run(receipt: Path, *, own_process: bool = False) -> None:
    """Do what the work list beside `receipt` says."""
    listed, progress = json.loads(receipt.with_suffix(".json").read_text()), receipt.with_suffix(".progress")
    if own_process and listed["yields"]:  # to the card's job
        os.nice(10)
    progress.write_text("0")
    try:
        _work(receipt, listed, progress)
    finally:
        progress.unlink(missing_ok=True)
    receipt.touch()


def _work(receipt: Path, listed: dict[str, Any], progress: Path) -> None:
    work, results = receipt.parent, receipt.parents[2]
    rule, _, name = receipt.stem.partition("-")
    if rule in ("aggregate", "plot", "report"):
        from selftrain.pipeline.publishing import products as publishing

        if rule == "aggregate":
            return publishing.publish_cube(results / name, listed, scan(results / "store", "train"))
        source = Source(known=read_record(results / PARSED))
        # Its own core, and those that no other job is using now.
        cores = max(thread_count(), listed["cores"] + 1 - len(list(work.glob("*.progress"))))
        if rule == "plot":
            return print(*publishing.publish_figures(results, results / name, source, cores), sep="\n")
        return print(*publishing.publish_report(results, source, listed["first"], cores), sep="\n")
    from selftrain.pipeline.running.computing import compute

    done = 0.0
    for seconds in compute(rule, listed, work, results):
        done += seconds
        progress.write_text(str(done))


def main() -> None:
    # Cubes are written once and renamed, and some cluster file systems refuse HDF5's locks.
    os.environ["HDF5_USE_FILE_LOCKING"] = "FALSE"
    try:
        run(Path(sys.argv[1]), own_process=True)
    except (UserError, OSError) as error:
        sys.exit(f"error: {explain(error)}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


if __name__ == "__main__":
    main()
