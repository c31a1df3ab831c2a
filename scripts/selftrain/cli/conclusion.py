"""What is printed at the end of a run."""

from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.plan.planner import REPORT_JOB
from selftrain.pipeline.results.manifests import FIGURES, REPORT, Manifest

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
    behind = [name for name in titles if launch.is_due(f"plot-{name}")]
    has_report = not launch.is_due(REPORT_JOB)
    for study in Manifest(plan.results, "report").read().get("studies", {}).values() if has_report else ():
        members = titles.keys() & study["experiments"]
        if members and not members & set(behind):
            print("", *study["lines"], f"  Effects and controls: {plan.results}/claims.csv", sep="\n")
            titles = {name: title for name, title in titles.items() if name not in members}
    for name in (name for name in titles if name not in behind):
        folder = plan.results / name
        manifest = Manifest(folder, "figures").read()
        notes = [f"Note: {note}" for note in manifest.get("notes", []) if note not in announced]
        files = f"Results: {folder}/cube.nc, {folder}/summary.csv, {folder}/figures/"
        print(f"\n{titles[name]}", *manifest.get("findings", []), *notes, files, sep="\n  ")
    if behind:
        print(f"\nNot up to date, so no findings are shown: {', '.join(behind)}.")
    for name in plan.config.figures:
        if not launch.is_due(f"figure-{name}"):
            print(f"\nFigure: {plan.results / FIGURES / name}.pdf, with .png, .csv and .tex")
    if has_report:
        print(f"\nReport: {plan.results / REPORT}")
