"""What has changed, of the code and files that a cube was made from."""

import json
from collections.abc import Mapping
from typing import Any

from selftrain.core import watching
from selftrain.core.files import Digests
from selftrain.pipeline.planning.units import Sweep


def changes(sweep: Sweep, attrs: Mapping[str, Any], digests: Digests) -> list[str]:
    """Short phrases. `sweep` is an experiment as it is now, and `attrs` are those of its cube."""

    def differing(now: dict[str, str], attribute: str) -> list[str]:
        # Release 0.1.0 had no `tasks` package.
        then = json.loads(attrs.get(attribute, "{}"))
        return [
            name
            for name, key in now.items()
            if key != then.get(name, then.get(name.replace("selftrain.tasks.", "selftrain."), key))
        ]

    edited = set(differing(sweep.code, "code_keys"))
    code = [
        stage
        for stage, steps in sweep.steps.items()
        if edited and any(edited & {s.recipe.function, *s.recipe.uses.values()} for s in steps.values())
    ]
    code += differing(sweep.own_keys(), "user_code")
    files = differing(sweep.inputs, "inputs")
    files += watching.changed(
        json.loads(attrs.get("user_files", "{}")), sweep.experiment.code_folder, digests
    )
    phrases = [f"changed code: {', '.join(code)}"] if code else []
    return phrases + [f"a changed file: {name.removeprefix('./')}" for name in files]
