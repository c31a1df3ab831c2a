"""`selftrain report`."""

from pathlib import Path

from selftrain.cli.conclusion import lines_on
from selftrain.core.errors import UserError, warn
from selftrain.core.parallel import thread_count
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.results.aggregate import publish_partial_cubes
from selftrain.pipeline.results.manifests import (
    FIGURES,
    REPORT,
    Manifest,
    cube_folders,
    exhibits,
    state_of,
)
from selftrain.pipeline.results.publish import publish_exhibit, publish_figures, publish_report
from selftrain.pipeline.results.published import open_published


def redraw(results: Path, *, partial: bool) -> None:
    if not results.is_dir():
        raise UserError(
            f"{results}: no such folder. Name a results folder, or make one with `selftrain run`."
        )
    if partial and not publish_partial_cubes(results):
        print("No sweep is unfinished, so there is no partial cube to make.")
    folders = cube_folders(results)
    if not folders:
        raise UserError(f"{results}: holds no cubes. For a sweep that has not finished, add --partial.")
    for folder in folders:  # one that cannot be read stops the command before anything is replaced
        open_published(folder).close()
        if outdated := state_of(folder).outdated:
            warn(outdated)
    for folder in results.glob(f"{FIGURES}/*/"):
        Manifest(folder, "study").amend(key="")
    source, cores = Source(), thread_count()
    for folder in folders:
        publish_figures(results, folder, source, cores)
        print(f"{folder}/", *lines_on(folder), sep="\n  ")
    for exhibit, manifest in exhibits(results).items():
        try:
            publish_exhibit(results, exhibit, manifest.read()["spec"], source)
        except UserError as error:
            warn(f"the {exhibit.kind} {exhibit.name} is not redrawn: {error}")
    print(*publish_report(results, source, workers=cores), f"Report: {results / REPORT}", sep="\n")
