"""Finds the workflow, the shipped studies and the user's config."""

import sys
from pathlib import Path

from selftrain.core.errors import UserError, suggestion

RESULTS = Path("results")
PACKAGE = Path(__file__).resolve().parents[2]
# A wheel carries the top level of the checkout inside the package.
PROJECT = PACKAGE / "_project" if (PACKAGE / "_project").is_dir() else PACKAGE.parents[1]
SNAKEFILE = str(PROJECT / "Snakefile")  # for a user's `include:`


def workflow_files() -> dict[str, bytes]:
    """The Snakefile, rules, profiles, studies and environments, under their names in a wheel."""
    paths = [
        PROJECT / "Snakefile",
        *(PROJECT / "workflow").rglob("[!.]*"),
        *(PROJECT / "envs").rglob("[!.]*"),
    ]
    return {
        f"selftrain/_project/{p.relative_to(PROJECT).as_posix()}": p.read_bytes()
        for p in paths
        if p.is_file()
    }


def studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted((PROJECT / "workflow" / "studies").glob("*.yaml"))}


def find_study(name: str) -> Path:
    shipped = studies()
    if name not in shipped:
        near = suggestion(name, {study: study for study in shipped})
        raise UserError(f"{name}: no such config file or study.{near} The studies are: {', '.join(shipped)}.")
    return shipped[name]


def find_config(name: str | None, *folders: Path) -> Path:
    """A file, or else a shipped study. The default is config.yaml in `folders` or here, or else the demo."""
    if name is not None:
        return Path(name) if Path(name).is_file() else find_study(name)
    for folder in (*folders, Path()):
        if (folder / "config.yaml").exists():
            return folder / "config.yaml"
    print("There is no config.yaml here, so this is the demo.", file=sys.stderr)
    return find_study("demo")
