"""The entry point of every Snakemake job: `python -m selftrain.job results/.work/RUN/JOB.done`."""

import json
import os
import sys
from pathlib import Path

from selftrain.errors import UserError
from selftrain.messages import explain
from selftrain.pipeline.source import Source
from selftrain.pipeline.store import scan


def run(receipt: Path) -> None:
    """Do what the work list beside `receipt` says."""
    work, results = receipt.parent, receipt.parents[2]
    rule, _, name = receipt.stem.partition("-")
    listed = json.loads(receipt.with_suffix(".json").read_text())
    if rule == "aggregate":
        from selftrain.pipeline.publishing import publish_cube

        publish_cube(results / name, listed, scan(results / "store", "train"))
    elif rule == "plot":
        from selftrain.pipeline.publishing import publish_figures

        print(*publish_figures(results / name, Source()), sep="\n")
    elif rule == "report":
        from selftrain.pipeline.publishing import publish_report

        print(*publish_report(results, Source(), listed["first"]), sep="\n")
    else:
        from selftrain.pipeline.computing import compute

        done = 0.0
        for seconds in compute(rule, listed, work, results):
            done += seconds
            receipt.with_suffix(".progress").write_text(str(done))
    receipt.touch()


def main() -> None:
    # Cubes are written once and renamed, and some cluster file systems refuse HDF5's locks.
    os.environ["HDF5_USE_FILE_LOCKING"] = "FALSE"
    try:
        run(Path(sys.argv[1]))
    except (UserError, OSError) as error:
        sys.exit(f"error: {explain(error)}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


if __name__ == "__main__":
    main()
