"""Settings that stored cubes and archives name, and that no longer exist."""

from typing import Any

# By task and setting: what takes its place.
RETIRED = {
    ("classification", "previous_export"): (
        "`selftrain label` takes its place. Remove it, and move the labels that the export asked for to the "
        "labels file, as the changelog says."
    )
}


def retired_in(settings: dict[str, Any]) -> dict[str, str]:
    """Those that an experiment names, each with what takes its place."""
    return {
        name: step
        for (task, name), step in RETIRED.items()
        if settings.get("task") == task and name in settings
    }


def without_retired(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in retired_in(settings)}
