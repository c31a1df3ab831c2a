"""`selftrain run`: Snakemake in this process, behind a progress bar and plain messages."""

import os
import re
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rich.console import Console

from selftrain.cli.conclusion import conclude
from selftrain.cli.progress import Watcher
from selftrain.core.parallel import available_cores
from selftrain.pipeline.config.locations import RESULTS, find_config, studies
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.jobs import warm
from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import local_site
from selftrain.pipeline.snakemake import driver
from selftrain.pipeline.snakemake.events import Events
from selftrain.pipeline.snakemake.workflow import Request, Run


def run_pipeline(arguments: list[str], recompute: str | None, assignments: list[str]) -> int:
    """Run the workflow, and return the exit status."""
    config, words = _split(arguments)
    Run.request = request = Request(config, recompute, assignments)
    request.launch = _launched_early(request, words)
    if request.launch and not request.launch.jobs:
        conclude(request.launch)
        return 0
    parser, options = driver.parsed(words)
    request.options = options
    if not (config or options.configfile or request.launch):
        config = find_config(None, Path(options.directory or "."))
    request.config = config.absolute() if config and options.directory else config
    if driver.is_verbatim(options):
        return int(not driver.execute(parser, options))

    interrupted = []

    def interrupt(*arguments: Any) -> None:
        interrupted.append(True)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    with driver.silenced() as (terminal, log), ExitStack() as stack:
        console = Console(file=terminal, markup=False, highlight=False, emoji=False, soft_wrap=True)

        def watch(launch: Launch, events: Events) -> None:
            launch.say = console.print
            if options.quiet is None:
                stack.callback(Watcher(launch, set(events.scheduled.values()), events.finished, console).stop)

        request.on_start = watch
        succeeded = driver.execute(parser, options)
        log.seek(0)
        snakemakes_words = log.read().strip().splitlines()[-40:]
    os.chdir(options.directory or ".")
    launch = request.launch
    if launch and (succeeded or request.failures) and not interrupted:
        conclude(launch)
    if not succeeded:
        lines = ["Interrupted."] if interrupted else request.failures or snakemakes_words
        if launch and launch.held:
            lines.append(
                "The run did not finish. Finished parts are kept, and the same command carries on from them."
            )
        sys.stdout.flush()
        print(*lines, sep="\n", file=sys.stderr)
    return int(not succeeded)


def _launched_early(request: Request, words: list[str]) -> Launch | None:
    """Plan a plain local run before Snakemake has loaded, so that the jobs' libraries load beside it."""
    plain = re.fullmatch(r"((--cores[ =]|-c ?)(all|(?P<cores>[1-9]\d*)))?", " ".join(words))
    if not plain or driver.has_default_profile():
        return None
    loaded = load_config([request.config or find_config(None)], assignments=request.assignments)
    site = local_site(loaded.device, int(plain["cores"] or available_cores()), warm=warm.AVAILABLE)
    launch = Launch(make_plan(loaded, RESULTS, site, request.recompute))
    if launch.jobs:
        driver.find_a_cache(Path())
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
