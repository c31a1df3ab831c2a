"""The command line: arguments and help."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from selftrain.cli import archiving, bounds
from selftrain.errors import UserError
from selftrain.messages import explain

app = typer.Typer(
    help="Find out what unlabeled data does in self-training.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

CONFIG_HELP = "A config file or a shipped study's name. Default: ./config.yaml, else the demo."
Recompute = Annotated[
    str | None,
    typer.Option(
        metavar="STAGE", help="Replace this stage (generate, initialize or train) and those after it."
    ),
]


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    options_metavar="[CONFIG] [OPTIONS] [SNAKEMAKE OPTIONS]",
)
def run(context: typer.Context, recompute: Recompute = None) -> None:
    """Compute what is missing, and publish cubes and figures in ./results.

    CONFIG is a file or a shipped study's name; the default is ./config.yaml, else the demo.
    Other options go to Snakemake, for example --cores 4, --profile slurm or -n.
    """
    from selftrain.cli.running import run_pipeline

    raise typer.Exit(run_pipeline(context.args, recompute))


@app.command()
def plan(
    config: Annotated[str | None, typer.Argument(help=CONFIG_HELP)] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the pending units as JSON.")] = False,
    cores: Annotated[
        int | None, typer.Option(min=1, help="Estimate for this many cores. Default: all.")
    ] = None,
    recompute: Recompute = None,
) -> None:
    """Show what is stored and what a run would compute. Writes nothing."""
    from selftrain.cli.planning import show_plan

    show_plan(config, as_json=json, cores=cores, recompute=recompute)


@app.command()
def init(
    study: Annotated[str, typer.Argument(help="The shipped study to start from.")] = "demo",
    force: Annotated[bool, typer.Option("--force", help="Overwrite an existing config.yaml.")] = False,
) -> None:
    """Write a commented config.yaml to edit."""
    from selftrain.pipeline.files import write_bytes
    from selftrain.pipeline.locations import find_study

    target = Path("config.yaml")
    if target.exists() and not force:
        raise UserError(f"{target}: already exists. Move it away, or pass --force to overwrite it.")
    write_bytes(target, find_study(study).read_bytes())
    print(f"Wrote {target}. Edit it, then: selftrain run")


@app.command()
def report(
    results: Annotated[Path, typer.Argument(help="The results folder.")] = Path("results"),
    partial: Annotated[
        bool, typer.Option("--partial", help="First aggregate what a sweep has finished.")
    ] = False,
) -> None:
    """Redraw figures and the report from the cubes alone. Never trains."""
    from selftrain.cli.reporting import redraw

    redraw(results, partial=partial)


@app.command()
def prune(
    configs: Annotated[
        list[str] | None, typer.Argument(help="Configs or studies whose parts to keep.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them.")] = False,
) -> None:
    """List the stored parts that no published cube and no named config uses."""
    from selftrain.cli.pruning import prune_store

    prune_store(configs or [], delete=yes)


for command in (archiving.archive, archiving.verify, archiving.restore):
    app.command()(command)
app.add_typer(bounds.app, name="bounds")


def main() -> None:
    os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")
    try:
        app(prog_name="selftrain")
    except (UserError, OSError) as error:
        sys.exit(f"error: {explain(error)}")
