"""What is printed at the end of a run."""

from collections.abc import Collection
from pathlib import Path

from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.plan.planner import REPORT_JOB
from selftrain.pipeline.results.manifests import CUBE, REPORT, Manifest

_REREAD_BYTES = 64e6


def conclude(launch: Launch) -> None:
    """Print the answers that are current, and no others."""
    plan = launch.plan
    if not launch.held:
        print(f"Nothing to be done{' for these targets' if launch.jobs else ': everything is up to date'}.")
        if plan.digests.bytes_read > _REREAD_BYTES:  # as after a copy; spare the next plan the same work
            plan.digests.save()
    announced = {warning for sweep in plan.sweeps for warning in sweep.announced} | launch.shown
    titles = {sweep.experiment.name: sweep.experiment.title for sweep in plan.sweeps}
    undrawn = [name for name in titles if launch.is_due(f"plot-{name}")]
    has_report = not launch.is_due(REPORT_JOB)
    for study in Manifest(plan.results, "report").read().get("studies", {}).values() if has_report else ():
        members = titles.keys() & study["experiments"]
        if members and not members & set(undrawn):
            print("", *study["lines"], f"  Effects and controls: {plan.results}/claims.csv", sep="\n")
            titles = {name: title for name, title in titles.items() if name not in members}
    for name in (name for name in titles if name not in undrawn):
        print(f"\n{titles[name]}", *lines_on(plan.results / name, announced), sep="\n  ")
    if behind := [name for name in undrawn if launch.is_due(f"aggregate-{name}")]:
        print(f"\nStill to be computed: {', '.join(behind)}.")
    for name in (name for name in undrawn if name not in behind):
        print(
            f"\n{plan.results / name / CUBE} is up to date. `selftrain run` draws its figures and findings."
        )
    for exhibit in (each for each in plan.config.exhibits if not launch.is_due(each.job)):
        file = plan.results / exhibit.file
        if exhibit.kind == "figure":
            print(f"\nFigure: {file}, with .png, .csv and .tex")
        else:
            print(f"\n{file.with_suffix('.md').read_text('utf-8')}Table: {file}, with .md and .csv")
    if has_report:
        print(f"\nReport: {plan.results / REPORT}")


def lines_on(folder: Path, announced: Collection[str] = ()) -> list[str]:
    """An experiment's one sentence, its warnings but for those `announced`, and where to look."""
    manifest = Manifest(folder, "figures").read()
    warnings = [*manifest.get("warnings", ()), *manifest.get("notes", ())]
    lines = manifest.get("findings", [])[:1]
    lines += [f"warning: {warning}" for warning in warnings if warning not in announced]
    lines += [
        *manifest.get("steps", ()),
        f"Results: {folder / CUBE}, {folder}/summary.csv, {folder}/figures/",
    ]
    return lines
