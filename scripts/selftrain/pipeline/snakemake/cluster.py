"""What a run needs to know of Snakemake's cluster options. Some of it is not public, so tests pin it."""

import io
import shlex
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from typing import Any

from selftrain.core.errors import UserError

# A resource of the SLURM plugin, and the default resource that sets it for GPU jobs.
_FOR_GPU_JOBS = {"slurm_partition": "gpu_partition", "slurm_account": "gpu_account", "gpu_model": "gpu_model"}


def command_line() -> Namespace | None:
    """The options of a plain `snakemake`. A workflow learns its executor only after the Snakefile is read."""
    from snakemake.cli import parse_args

    with redirect_stderr(io.StringIO()), suppress(SystemExit):  # it may have been called through its API
        return parse_args(sys.argv[1:])[1]
    return None


def is_cluster(jobs: int | None, options: Namespace | None) -> bool:
    """Whether jobs go to a cluster. A local run can have `--jobs` too, so that alone does not tell."""
    return bool(jobs) and (options is None or options.executor not in (None, "local"))


def check_submission(options: Namespace | None) -> None:
    """Refuse now what would otherwise fail in every job."""
    if options is None or options.executor != "slurm" or options.dryrun:
        return
    if shutil.which("sbatch") is None:
        raise UserError(
            "The profile submits jobs to SLURM, but there is no sbatch on the PATH.\n"
            "Run this on a cluster's login node, or leave out --profile to use this machine."
        )
    if shlex.quote(sys.executable.encode("ascii", "ignore").decode()).startswith("'"):
        raise UserError(
            f"{sys.executable}: Snakemake starts SLURM jobs with this path unquoted, so it cannot hold "
            "spaces or brackets.\nInstall selftrain in an environment with a plainer path."
        )


def placement(workflow: Any, uses_gpu: Callable[[Any], Any]) -> dict[str, Callable[..., Any]]:
    """Resources that differ for GPU jobs. `--set-resources` goes by rule, but one rule has both kinds."""
    defaults = dict((workflow.resource_settings.default_resources or {}).items())

    def chooser(on_gpu: Any, otherwise: Any) -> Callable[..., Any]:
        def choose(
            wildcards: Any, input: Any, attempt: int, threads: int, rulename: str, async_run: Any
        ) -> Any:
            chosen = on_gpu if uses_gpu(wildcards) else otherwise
            if not hasattr(chosen, "evaluate"):
                return chosen
            return chosen.evaluate(
                wildcards,
                input=input,
                attempt=attempt,
                threads=threads,
                rulename=rulename,
                async_run=async_run,
            ).value

        return choose

    # The plugin gives a GPU to every job that has a gpu_model, so CPU jobs must have none.
    return {
        name: chooser(defaults[special], None if name == special else defaults.get(name))
        for name, special in _FOR_GPU_JOBS.items()
        if special in defaults
    }
