"""Does one job. Its flag file, results/.work/RUN/JOB.done, lies beside its work list and marks its end."""

import faulthandler
import json
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError, explain, first_line, warnings_shown_by
from selftrain.core.files import fingerprint, read_record, write_bytes
from selftrain.core.parallel import thread_count
from selftrain.core.task import STAGES
from selftrain.core.user_code.loader import user_traceback
from selftrain.pipeline.jobs.watchdog import MARK
from selftrain.pipeline.plan.planner import REPORT_JOB
from selftrain.pipeline.plan.source import PARSED, Source
from selftrain.pipeline.results.manifests import EXHIBITS, PENDING, Exhibit


def run(flag_file: Path, *, own_process: bool = False) -> None:
    """Do what the work list beside `flag_file` says."""
    work_list = json.loads(flag_file.with_suffix(".json").read_text())
    progress = flag_file.with_suffix(".progress")
    if own_process and work_list["yields"]:  # to the GPU's job
        os.nice(10)
    flag_file.with_suffix(".failed").unlink(missing_ok=True)  # of an earlier attempt
    progress.write_text("0")
    try:
        _work(flag_file, work_list, progress)
    finally:
        progress.unlink(missing_ok=True)
    flag_file.touch()


def _work(flag_file: Path, work_list: dict[str, Any], progress: Path) -> None:
    work, results = flag_file.parent, flag_file.parents[2]
    rule, _, name = flag_file.stem.partition("-")
    if rule not in STAGES:
        _publish(rule, name, work_list, work, results)
        return
    from selftrain.pipeline.jobs.worker import compute

    done = 0.0
    for seconds in compute(rule, work_list, work, results, lambda opened: progress.write_text(str(opened))):
        done += seconds
        progress.write_text(str(done))


def _publish(rule: str, name: str, work_list: dict[str, Any], work: Path, results: Path) -> None:
    from selftrain.pipeline.results.aggregate import publish_cube

    if rule == "aggregate":
        publish_cube(results, results / name, json.loads((results / name / PENDING).read_bytes()))
        return
    from selftrain.pipeline.results import publish  # with matplotlib, which a cube does not need

    source = Source(known=read_record(results / PARSED))
    # Its own core, and those that no other job is using now.
    cores = max(thread_count(), work_list["cores"] + 1 - len(list(work.glob("*.progress"))))
    if rule in EXHIBITS:
        publish.publish_exhibit(results, Exhibit(rule, name), work_list["spec"], source)
    elif rule == "plot":
        print(*publish.publish_figures(results, results / name, source, cores).sentences, sep="\n")
    else:
        print(*publish.publish_report(results, source, work_list["first"], cores), sep="\n")


def flag_file_of(rule: str, file: Path, run: str) -> Path:
    """For the job whose command names this file: a cube, an exhibit, the report, or a shard's flag."""
    if rule in STAGES:
        return file
    if rule == "report":
        return file.parent / ".work" / run / f"{REPORT_JOB}.done"
    name = file.stem if rule in EXHIBITS else file.parent.name
    return file.parents[1] / ".work" / run / f"{rule}-{name}.done"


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
    flag_file = flag_file_of(sys.argv[1], Path(sys.argv[2]), os.environ.get(MARK, ""))

    def pass_on(message: str) -> None:
        """The run shows each once, however many jobs give it."""
        print(f"warning: {message}", file=sys.stderr)
        write_bytes(flag_file.with_name(f"{fingerprint(message)}.warning"), message.encode(errors="replace"))

    try:
        with warnings_shown_by(pass_on):
            run(flag_file, own_process=True)
    except KeyboardInterrupt:
        sys.exit("interrupted")
    except (Exception, SystemExit) as error:  # the user's code may call sys.exit
        with suppress(OSError):
            flag_file.with_suffix(".failed").write_text(cause(error), "utf-8", "replace")
            if not isinstance(error, UserError | OSError):
                traceback.print_exc()
        sys.exit(f"error: {cause(error)}")
