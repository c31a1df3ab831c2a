"""The command line: arguments and help."""

import gc
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from selftrain.cli import archive, bounds
from selftrain.core.errors import UserError, explain, warnings_shown_by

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
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override a setting of the config, as in demo.trials=30 or seed=1; repeat for more.",
    ),
]
Decimal = Annotated[Literal["auto", ".", ","], typer.Option(help="The decimal mark of the table.")]
Encoding = Annotated[str, typer.Option(help="The text encoding of the table.")]
Header = Annotated[Literal["auto", "true", "false"], typer.Option(help="Whether the table has a header row.")]
DateOrder = Annotated[
    Literal["auto", "dmy", "mdy", "ymd"], typer.Option(help="The order in the table's dates.")
]
Id = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that names rows in predictions.")]


def _reading(decimal: str, encoding: str, header: str, date_order: str, id: str | None) -> dict[str, Any]:
    headed = {"true": True, "false": False}.get(header, header)
    return {"decimal": decimal, "encoding": encoding, "header": headed, "date_order": date_order, "id": id}


def _kinds(entries: list[str]) -> dict[str, str] | str:
    from selftrain.io.formats import KINDS

    kinds = dict(entry.rpartition("=")[::2] for entry in entries)
    for name, kind in kinds.items():
        if not name or kind not in KINDS:
            raise UserError(f"--types {name}={kind}: should be COLUMN=KIND, with one of: {', '.join(KINDS)}.")
    return kinds or "auto"


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"selftrain {version('selftrain')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    context.with_resource(warnings_shown_by(lambda message: print(f"warning: {message}", file=sys.stderr)))


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    options_metavar="[CONFIG] [OPTIONS] [SNAKEMAKE OPTIONS]",
)
def run(context: typer.Context, recompute: Recompute = None, assignments: Assignments = None) -> None:
    """Compute what is missing, and publish cubes and figures in ./results.

    CONFIG is a file or a shipped study's name; the default is ./config.yaml, else the demo.
    Other options go to Snakemake, for example --cores 4, --profile slurm or -n.
    """
    from selftrain.cli.run import run_pipeline

    raise typer.Exit(run_pipeline(context.args, recompute, assignments or []))


@app.command()
def plan(
    config: Annotated[str | None, typer.Argument(help=CONFIG_HELP)] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the pending units as JSON.")] = False,
    cores: Annotated[
        int | None, typer.Option(min=1, help="Estimate for this many cores. Default: all.")
    ] = None,
    profile: Annotated[
        list[str] | None, typer.Option(help="Plan for this Snakemake profile, such as slurm-gpu.")
    ] = None,
    recompute: Recompute = None,
    assignments: Assignments = None,
) -> None:
    """Show what is stored, what a run would compute, and why. Writes nothing."""
    from selftrain.cli.plan import show_plan

    show_plan(
        config,
        as_json=json,
        cores=cores,
        profiles=profile or [],
        recompute=recompute,
        assignments=assignments or [],
    )


@app.command()
def doctor(json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False) -> None:
    """Say what this machine will compute on and why, and test each kernel against the reference."""
    from selftrain.cli.doctor import examine_machine

    raise typer.Exit(examine_machine(as_json=json))


@app.command()
def init(
    study: Annotated[str, typer.Argument(help="The shipped study to start from.")] = "demo",
    data: Annotated[Path | None, typer.Option(help="Write a sweep for this file or folder instead.")] = None,
    target: Annotated[
        str | None, typer.Option(help="The label column of --data, or a new name if no row has a label yet.")
    ] = None,
    minus_one: Annotated[
        Literal["auto", "unlabeled", "class"], typer.Option(help="What the label −1 means in --data.")
    ] = "auto",
    merge_labels: Annotated[
        bool, typer.Option("--merge-labels", help="Take labels that differ only in case for one class.")
    ] = False,
    groups: Annotated[
        str, typer.Option(metavar="COLUMN", help="Keep a column's groups on one side of a split; or none.")
    ] = "auto",
    decimal: Decimal = "auto",
    encoding: Encoding = "auto",
    header: Header = "auto",
    date_order: DateOrder = "auto",
    types: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=KIND", help="Read a column as number, category, date or text; repeat for more."
        ),
    ] = None,
    id: Id = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out; repeat for more.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite an existing config.yaml.")] = False,
) -> None:
    """Write a commented config.yaml to edit."""
    from selftrain.cli.init import write_config

    settings = _reading(decimal, encoding, header, date_order, id) | {
        "minus_one": minus_one,
        "groups": groups,
    }
    if merge_labels:
        settings["merge_labels"] = True
    settings |= {"types": _kinds(types or []), "ignore": ignore or []}
    write_config(study, data, target, settings, force=force)


@app.command()
def label(
    experiment: Annotated[
        str | None, typer.Argument(help="A classification experiment. Default: the config's only one.")
    ] = None,
    rows: Annotated[int, typer.Option(min=1, max=10_000, help="How many rows to ask for.")] = 20,
    json: Annotated[bool, typer.Option("--json", help="Print the score and the advice as JSON.")] = False,
    configfile: Annotated[Path, typer.Option(help="The config that has the experiment.")] = Path(
        "config.yaml"
    ),
) -> None:
    """Take in the labels that you filled in, say what score to expect, and ask for the next rows."""
    from selftrain.cli.label import label_round

    label_round(experiment, configfile, rows, as_json=json)


@app.command()
def export(
    experiment: Annotated[str, typer.Argument(help="A classification experiment in ./results.")],
    out: Annotated[Path, typer.Argument(help="A new folder for the model and predictions.csv.")],
    at: Annotated[
        list[str] | None, typer.Option(metavar="AXIS=VALUE", help="Choose the cell; repeat for more axes.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(help="Where the config's paths start, if it has moved.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    force: Annotated[bool, typer.Option("--force", help="Overwrite an earlier export in OUT.")] = False,
) -> None:
    """Refit a model on all labels, for use without selftrain, and predict the unlabeled rows."""
    from selftrain.cli.export import export_model

    export_model(experiment, out, at or [], folder=folder, device=device, force=force)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A folder that `selftrain export` wrote.")],
    data: Annotated[Path, typer.Argument(help="A table, an array, an image or a folder of images.")],
    out: Annotated[
        Path | None, typer.Option(help="The CSV or Parquet file to write. Default: print CSV.")
    ] = None,
    decimal: Decimal = "auto",
    encoding: Encoding = "auto",
    header: Header = "auto",
    date_order: DateOrder = "auto",
    id: Id = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an --out that holds no predictions.")
    ] = False,
) -> None:
    """Apply an exported model to raw data, which is read as its training data was."""
    from selftrain.cli.predict import predict_rows
    from selftrain.io.formats import ReadOptions
    from selftrain.pipeline.config.trust import check_path

    check_path(model, f"The model {model} is a pickle, which")
    predict_rows(
        model, data, out, ReadOptions.of(_reading(decimal, encoding, header, date_order, id)), force=force
    )


@app.command()
def report(
    results: Annotated[Path, typer.Argument(help="The results folder.")] = Path("results"),
    partial: Annotated[
        bool, typer.Option("--partial", help="First aggregate what a sweep has finished.")
    ] = False,
) -> None:
    """Redraw figures and the report from the cubes alone. Never trains."""
    from selftrain.cli.report import redraw

    redraw(results, partial=partial)


@app.command()
def prune(
    configs: Annotated[
        list[str] | None, typer.Argument(help="Configs or studies whose parts to keep.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them.")] = False,
) -> None:
    """List the stored files that no cube, no unfinished sweep and no named config uses."""
    from selftrain.cli.prune import prune_store

    prune_store(configs or [], delete=yes)


for command in (archive.archive, archive.verify, archive.restore, archive.merge):
    app.command()(command)
app.add_typer(bounds.app, name="bounds")


def main() -> None:
    os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")
    # Most objects come from imports and last until the end, so looking for garbage is mostly wasted time.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that temporaries go
    try:
        app(prog_name="selftrain")
    except (UserError, OSError) as error:
        sys.exit(f"error: {explain(error)}")
    except MemoryError:
        sys.exit("error: there is not enough memory. Give less data, or more memory.")
    finally:
        gc.freeze()  # or Python would look through all that it has loaded before it exits
