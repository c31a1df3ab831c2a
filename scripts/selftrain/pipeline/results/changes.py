"""What has changed, of the code and files that a cube was made from."""

import json
from collections.abc import Mapping
from typing import Any

from selftrain.core.files import Digests
from selftrain.core.mappings import texts_in
from selftrain.core.user_code import tracker
from selftrain.pipeline.plan.units import Sweep


def changes(sweep: Sweep, attrs: Mapping[str, Any], digests: Digests) -> list[str]:
    """Short phrases. `sweep` is an experiment as it is now, and `attrs` are those of its cube."""

    def differing(now: dict[str, str], attribute: str) -> list[str]:
        then = json.loads(attrs.get(attribute, "{}"))
        return [
            name
            for name, key in now.items()
            if key
            != then.get(
                name, then.get(name.replace("selftrain.tasks.", "selftrain."), key)
            )  # format 1 had no `tasks`
        ]

    edited = set(differing(sweep.code, "code_keys"))
    code = [
        stage
        for stage, steps in sweep.steps.items()
        if edited and any(edited & {s.recipe.function, *s.recipe.uses.values()} for s in steps.values())
    ]
    code += differing(sweep.own_keys(), "user_code")
    files = differing(sweep.inputs, "inputs")
    files += tracker.changed(json.loads(attrs.get("user_files", "{}")), sweep.experiment.code_folder, digests)
    now, then = (
        {name.removeprefix("./"): digest for name, digest in inputs.items()}
        for inputs in (sweep.own_inputs(), json.loads(attrs.get("user_inputs", "{}")))
    )
    # Other code or settings name other files, and are the better reason.
    (settings,) = json.loads(attrs["config"])["experiments"].values()
    edited_texts = set(texts_in(settings)) ^ set(texts_in(sweep.experiment.resolved()))
    named = now.keys() & then.keys() if code else (now.keys() | then.keys()) - edited_texts
    files += sorted(name for name in named if now.get(name) != then.get(name))
    phrases = [f"changed code: {', '.join(code)}"] if code else []
    for name in dict.fromkeys(name.removeprefix("./") for name in files):
        is_variable = name.startswith("$")
        phrases.append(f"a changed variable: {name[1:]}" if is_variable else f"a changed file: {name}")
    return phrases
