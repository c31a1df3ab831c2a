"""Runs Snakemake in this process, with the defaults that a results folder needs."""

import gc
import os
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from selftrain.core.errors import UserError
from selftrain.core.files import check_writable
from selftrain.core.parallel import available_cores
from selftrain.pipeline.config import yaml_file
from selftrain.pipeline.config.locations import PROJECT, SNAKEFILE

# With these Snakemake computes nothing, or its own output is what the user wants.
_VERBATIM = """
    dryrun touch lint dag rulegraph filegraph d3dag summary detailed_summary list_rules list_target_rules
    list_changes list_input_changes list_params_changes list_untracked report reporter archive unlock
    delete_all_output delete_temp_output cleanup_metadata cleanup_shadow containerize generate_unit_tests
    print_compilation conda_create_envs_only conda_cleanup_envs list_conda_envs verbose printshellcmds
""".split()  # noqa: SIM905


def parsed(words: list[str]) -> tuple[ArgumentParser, Namespace]:
    """Snakemake's options, with its profiles applied. A shipped one stands in where the user has none."""
    gc.disable()  # imports make no garbage, and looking for it takes time
    from snakemake.cli import get_profile_dir, parse_args

    gc.freeze()
    gc.enable()

    words = [
        part for word in words for part in (word.split("=", 1) if word.startswith("--profile=") else [word])
    ]
    for place, name in enumerate(words[1:], 1):
        if words[place - 1] == "--profile" and name != "none" and get_profile_dir(name) is None:
            shipped = PROJECT / "workflow" / "profiles" / name
            if not shipped.is_dir():
                raise UserError(
                    f"--profile {name}: no such profile. The shipped ones are slurm and slurm-gpu."
                )
            words[place] = str(shipped)
    parser, options = parse_args(["--snakefile", SNAKEFILE, *words])
    # The results folder has a lock of its own, and the store, not Snakemake's records, says what is done.
    options.nolock = options.drop_metadata = options.keep_going = True
    if not options.profile:
        options.scheduler = "greedy" if options.scheduler == "ilp" else options.scheduler
        options.max_jobs_per_timespan = None  # its timer would keep the process for a second at the end
        options.cores = options.cores or (None if options.jobs else available_cores())
    for path in options.configfile or ():  # Snakemake's own reader has no limits, and ends in a traceback
        yaml_file.read(Path(path))
    return parser, options


def has_default_profile() -> bool:
    """Whether Snakemake may apply a profile that the command line does not name."""
    places = ("default", "profiles/default", f"{PROJECT}/profiles/default")
    return "SNAKEMAKE_PROFILE" in os.environ or any(map(os.path.exists, places))


def config_overrides(options: Namespace) -> dict[str, Any]:
    """What `--config`, or a profile's `config`, sets."""
    from snakemake.cli import parse_config

    try:
        return parse_config(options.config)
    except ValueError as error:
        raise UserError(f"config = {' '.join(options.config)}: {error}") from None


def is_verbatim(options: Namespace) -> bool:
    return any(getattr(options, name) for name in _VERBATIM)


def find_a_cache(folder: Path) -> None:
    """Snakemake insists on a cache that it can write, and compiled kernels are slow to make without one."""
    try:
        check_writable(Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "snakemake").expanduser())
    except (OSError, RuntimeError):
        os.environ["XDG_CACHE_HOME"] = str(folder.absolute() / ".snakemake" / "cache")


def execute(parser: ArgumentParser, options: Namespace) -> bool:
    """Whether Snakemake succeeded."""
    from snakemake.cli import args_to_api
    from snakemake.exceptions import print_exception

    check_writable(Path(options.directory or ".", ".snakemake"))
    find_a_cache(Path(options.directory or "."))
    try:
        return bool(args_to_api(options, parser))
    except OSError:
        raise
    except Exception as error:
        print_exception(error)
        return False


@contextmanager
def silenced() -> Iterator[tuple[IO[str], IO[str]]]:
    """Send this process's output, and its children's, to a log. Yields the former standard error, and it."""
    saved = [os.dup(1), os.dup(2)]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        open(saved[1], "w", errors="replace") as terminal,
    ):
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
        try:
            yield terminal, log
        finally:
            for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                with suppress(OSError):
                    stream.flush()
                os.dup2(saved[descriptor - 1], descriptor)
