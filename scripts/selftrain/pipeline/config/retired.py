"""Settings that stored cubes and archives name, and that no longer exist."""

from typing import Any

from selftrain.pipeline.config.tasks import built_in


def without_retired(settings: dict[str, Any]) -> dict[str, Any]:
    """Those of a stored experiment, as a config may give them today."""
    task = built_in().get(settings.get("task", ""))
    return {name: value for name, value in settings.items() if task is None or name not in task.retired}
