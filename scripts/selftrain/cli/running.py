"""`selftrain run`: Snakemake in this process, behind a progress bar and plain messages."""

import gc
import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from rich.console import Console

from selftrain.cli.progress import Watcher
from selftrain.core.threads import available_cores
from selftrain.pipeline.config.locations import PROJECT, RESULTS, find_config, studies
from selftrain.pipeline.config.parsing import load_config
from selftrain.pipeline.planning.plan import make_plan
from selftrain.pipeline.planning.site import local_site
from selftrain.pipeline.publishing.stamps import REPORT, Stamp
from selftrain.pipeline.running import warm
from selftrain.pipeline.running.launch import Launch
from selftrain.pipeline.snakemake.deferring import deferred
from selftrain.pipeline.snakemake.workflow import Request, Run

# With these, Snakemake's own output is what the user wants.
_VERBATIM = (
    "dryrun",
    "lint",
    "dag",
    "rulegraph",
    "filegraph",
    "summary",
    "list_rules",
    "verbose",
    "printshellcmds",
    "conda_create_envs_only",
    "conda_cleanup_envs",
    "list_conda_envs",
)
_DEFAULT_PROFILES = ("default", "profiles/default", f"{PROJECT}/profiles/default")
_REREAD_BYTES = 64e6


def run_pipeline(arguments: list[str], recompute: str | None) -> int:
    """Run the workflow, and return the exit status."""
    config, options = _split(arguments)
    Run.request = request = Request(config, recompute, _launched_early(config, options, recompute))
    if request.launch and not request.launch.jobs:
        _conclude(request.launch)
        return 0
    gc.disable()  # imports make no garbage, and looking for it takes time
    with deferred("pandas", "numpy"):  # a third of Snakemake's start, for one report of its SLURM plugin
        from snakemake.cli import get_argument_parser

    gc.freeze()
    gc.enable()

    options = ["--snakefile", str(PROJECT / "Snakefile"), *with_shipped_profiles(options)]
    parsed = get_argument_parser().parse_args(options)
    if parsed.configfile:
        _check_before_snakemake_reads(parsed.configfile)
    if parsed.directory:  # the config was named from here
        request.config = config and config.absolute()
    options += _defaults(parsed)
    if any(getattr(parsed, name, None) for name in _VERBATIM):
        return _snakemake(options)

    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with _redirected(log) as terminal, ExitStack() as stack:
            console = Console(file=terminal, markup=False, highlight=False, emoji=False, soft_wrap=True)

            def watch(launch: Launch, scheduled: dict[int, str]) -> None:
                launch.say = console.print
                if parsed.quiet is None:  # which silences the events that the bar follows
                    stack.callback(Watcher(launch, scheduled, console).stop)

            request.on_start = watch
            status = _snakemake(options)
        log.seek(0)
        if parsed.directory and os.path.isdir(parsed.directory):
            os.chdir(parsed.directory)
        if status or request.run is None or request.run.launch is None:
            print(_failure(request.run, log.read()), file=sys.stderr)
        else:
            _conclude(request.run.launch)
    return status


def _launched_early(config: Path | None, options: list[str], recompute: str | None) -> Launch | None:
    """Plan a plain local run before Snakemake has loaded, so that the jobs' libraries load beside it."""
    plain = re.fullmatch(r"((--cores[ =]|-c ?)(all|(?P<cores>[1-9]\d*)))?", " ".join(options))
    if not plain or "SNAKEMAKE_PROFILE" in os.environ or any(map(os.path.exists, _DEFAULT_PROFILES)):
        return None
    loaded = load_config([config or find_config(None)])
    site = local_site(loaded.device, int(plain["cores"] or available_cores()), warm=warm.AVAILABLE)
    launch = Launch(make_plan(loaded, RESULTS, site, recompute))
    if launch.jobs:
        launch.open(launch.jobs)
    return launch


def _split(arguments: list[str]) -> tuple[Path | None, list[str]]:
    """CONFIG comes first. It is also recognised last, where it cannot be an option's value."""
    if arguments and not arguments[0].startswith("-"):
        return find_config(arguments[0]), arguments[1:]
    if len(arguments) > 1 and not any(word.startswith("--configfile") for word in arguments):
        last, before = arguments[-1], arguments[-2]
        is_config = last in studies() or (last.endswith((".yaml", ".yml", ".json")) and "=" not in last)
        if is_config and before not in ("--profile", "--workflow-profile", "--directory", "-d"):
            return find_config(last), arguments[:-1]
    return None, arguments


def _check_before_snakemake_reads(paths: list[str]) -> None:
    """Snakemake's own reader has no limits, and answers a mistake with a traceback."""
    from selftrain.pipeline.config import reading as strict_yaml

    for path in paths:
        strict_yaml.read(Path(path))


def with_shipped_profiles(options: list[str]) -> list[str]:
    """A shipped profile stands in where the user has none of that name."""
    from snakemake.cli import get_profile_dir

    words = [
        part for word in options for part in (word.split("=", 1) if word.startswith("--profile=") else [word])
    ]
    for i, name in enumerate(words[1:], 1):
        shipped = PROJECT / "workflow" / "profiles" / name
        if words[i - 1] == "--profile" and shipped.is_dir() and get_profile_dir(name) is None:
            words[i] = str(shipped)
    return words


def _defaults(parsed: Any) -> list[str]:
    # The results folder has a lock of its own, and the store, not Snakemake's records, says what is done.
    options = ["--nolock", "--drop-metadata"]
    if not parsed.profile:
        options += ["--scheduler", "greedy"] * (parsed.scheduler == "ilp")
        options += ["--cores", "all"] * (parsed.cores is None and parsed.jobs is None)
    return options


def _snakemake(options: list[str]) -> int:
    from snakemake.cli import main

    try:
        main(options)
    except SystemExit as stop:
        if isinstance(stop.code, str):  # a message for the user
            raise
        return int(stop.code or 0)
    finally:
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):  # the scheduler's, for which the exit would wait a second
                thread.cancel()
    return 0


@contextmanager
def _redirected(log: IO[str]) -> Iterator[IO[str]]:
    """Send this process's output, and its children's, to `log`. Yields the former standard error."""
    saved = [os.dup(1), os.dup(2)]
    for descriptor in (1, 2):
        os.dup2(log.fileno(), descriptor)
    with open(saved[1], "w", errors="replace", closefd=False) as terminal:
        try:
            yield terminal
        finally:
            for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                with suppress(OSError):
                    stream.flush()
                os.dup2(saved[descriptor - 1], descriptor)


def _failure(run: Run | None, snakemake_log: str) -> str:
    """The failed jobs' own words, or else Snakemake's."""
    if run is None or not run.scheduled:
        return snakemake_log.strip()
    reasons: dict[str, Path] = {}
    for name in run.jobs:
        log = run.logs / f"{name}.log"
        if log.is_file() and not (run.work / f"{name}.done").exists():
            text = log.read_text(errors="replace").strip()
            if "error: " in text and "Traceback" not in text:
                reasons.setdefault(text[text.index("error: ") :], log)
            elif "Traceback" in text and "KeyboardInterrupt" not in text:
                # The exception's first line: the last of a long one is seldom its cause.
                raised = re.search(r"^\S.*", text.rpartition("Traceback")[2].partition("\n")[2], re.M)
                reasons.setdefault(f"error: {raised[0] if raised else 'see the log'}", log)
    lines = [f"{reason}\n(log: {log})" for reason, log in list(reasons.items())[:3]]
    lines += _slurm_failures(run, snakemake_log)
    if "on user request" in snakemake_log or "Will exit after finishing" in snakemake_log:
        lines = ["Interrupted."]
    ending = "The run did not finish. Finished parts are kept, and the same command carries on from them."
    return "\n".join([*(lines or snakemake_log.strip().splitlines()[-40:]), ending])


def _slurm_failures(run: Run, snakemake_log: str) -> list[str]:
    """Why SLURM refused or ended jobs, which their own logs cannot say."""
    refusals = re.findall(r"SLURM sbatch failed\. The error message was '(.*?)'\.\n", snakemake_log, re.S)
    lines = [f"error: SLURM refused a job:\n{reason}" for reason in list(dict.fromkeys(refusals))[:3]]
    pattern = r"SLURM status is: '(\w+)'.*?^\s*log: \S+?/([\w-]+)\.log"
    last_states = {name: state for state, name in re.findall(pattern, snakemake_log, re.S | re.M)}
    ended = [
        f"error: SLURM ended job {name} as {state}."
        for name, state in last_states.items()
        if state != "FAILED" and not (run.work / f"{name}.done").exists()
    ]
    return lines + ended[:3]


def _conclude(launch: Launch) -> None:
    plan = launch.plan
    if not launch.lock:
        print(f"Nothing to be done{' for these targets' if launch.jobs else ': everything is up to date'}.")
        if plan.digests.bytes_read > _REREAD_BYTES:  # as after a copy; spare the next plan the same work
            plan.digests.save()
    announced = {caution for sweep in plan.sweeps for caution in sweep.cautions} | launch.said
    alone = {sweep.experiment.name: sweep for sweep in plan.sweeps}
    for study in Stamp(RESULTS, "report").read().get("studies", {}).values():
        if [alone.pop(name) for name in study["experiments"] if name in alone]:
            print("", *study["lines"], f"  Effects and controls: {RESULTS}/claims.csv", sep="\n")
    for sweep in alone.values():
        folder = RESULTS / sweep.experiment.name
        stamp = Stamp(folder, "figures").read()
        print(f"\n{sweep.experiment.title}")
        for finding in stamp.get("findings", []):
            print(f"  {finding}")
        for note in stamp.get("notes", []):
            if note not in announced:
                print(f"  Note: {note}")
        print(f"  Results: {folder}/cube.nc, {folder}/summary.csv, {folder}/figures/")
    if (RESULTS / REPORT).exists():
        print(f"\nReport: {RESULTS / REPORT}")
