"""The entry point of every Snakemake job. Its argument is its receipt, results/.work/RUN/JOB.done."""

import faulthandler
import json
import os
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from selftrain.core.errors import SelftrainWarning, UserError, explain, first_line
from selftrain.core.files import fingerprint, read_record, write_bytes
from selftrain.core.parallel import thread_count
from selftrain.core.user_code.loader import user_traceback
from selftrain.pipeline.plan.source import PARSED, Source
from selftrain.pipeline.results.manifests import PENDING

MODULE = "selftrain.pipeline.jobs.job"


def run(receipt: Path, *, own_process: bool = False) -> None:
    """Do what the work list beside `receipt` says."""
    listed, progress = json.loads(receipt.with_suffix(".json").read_text()), receipt.with_suffix(".progress")
    if own_process and listed["yields"]:  # to the card's job
        os.nice(10)
    receipt.with_suffix(".failed").unlink(missing_ok=True)  # of an earlier attempt
    progress.write_text("0")
    try:
        _work(receipt, listed, progress)
    finally:
        progress.unlink(missing_ok=True)
    receipt.touch()


def _work(receipt: Path, listed: dict[str, Any], progress: Path) -> None:
    work, results = receipt.parent, receipt.parents[2]
    rule, _, name = receipt.stem.partition("-")
    if rule in ("aggregate", "plot", "figure", "report"):
        from selftrain.pipeline.results import publish

        if rule == "aggregate":
            return publish.publish_cube(
                results, results / name, json.loads((results / name / PENDING).read_bytes())
            )
        source = Source(known=read_record(results / PARSED))
        if rule == "figure":
            return publish.publish_own_figure(results, name, listed["spec"], source)
        # Its own core, and those that no other job is using now.
        cores = max(thread_count(), listed["cores"] + 1 - len(list(work.glob("*.progress"))))
        if rule == "plot":
            return print(*publish.publish_figures(results, results / name, source, cores), sep="\n")
        return print(*publish.publish_report(results, source, listed["first"], cores), sep="\n")
    from selftrain.pipeline.jobs.worker import compute

    done = 0.0
    for seconds in compute(rule, listed, work, results, lambda opened: progress.write_text(str(opened))):
        done += seconds
        progress.write_text(str(done))


def cause(error: BaseException) -> str:
    """A few lines for the user: what went wrong, where in their own code, and at which unit."""
    expected = isinstance(error, UserError | OSError)
    lines = [
        user_traceback(error)
        or (explain(error) if expected else f"{type(error).__name__}: {first_line(error)}")
    ]
    if error.__cause__ and (theirs := user_traceback(error.__cause__)) and theirs not in lines[0]:
        lines.append(theirs)
    notes = getattr(error, "__notes__", ())
    return "\n".join([*lines, *(note for note in notes if "\n" not in note)])


def main() -> None:
    # Cubes are written once and renamed, and some cluster file systems refuse HDF5's locks.
    os.environ["HDF5_USE_FILE_LOCKING"] = "FALSE"
    faulthandler.enable()
    receipt, show = Path(sys.argv[1]), warnings.showwarning

    def pass_on(message: Any, category: type[Warning], *place: Any) -> None:
        show(message, category, *place)
        if category is SelftrainWarning:  # the run shows each once, however many jobs say it
            write_bytes(
                receipt.with_name(f"{fingerprint(str(message))}.notice"),
                str(message).encode(errors="replace"),
            )

    warnings.showwarning = pass_on  # type: ignore[assignment]
    warnings.simplefilter("always", SelftrainWarning)
    try:
        run(receipt, own_process=True)
    except KeyboardInterrupt:
        sys.exit("interrupted")
    except (Exception, SystemExit) as error:  # the user's code may call sys.exit
        with suppress(OSError):
            receipt.with_suffix(".failed").write_text(cause(error), "utf-8", "replace")
            if not isinstance(error, UserError | OSError):
                traceback.print_exc()
        sys.exit(f"error: {cause(error)}")


if __name__ == "__main__":
    main()
