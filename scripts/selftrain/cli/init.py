"""`selftrain init`."""

from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.files import Digests, write_bytes
from selftrain.pipeline.config import yaml_file
from selftrain.pipeline.config.locations import RESULTS, find_study

CONFIG = Path("config.yaml")


def write_config(
    study: str, data: Path | None, target: str | None, settings: dict[str, Any], *, force: bool
) -> None:
    """`settings` say how `data` is to be read."""
    if CONFIG.exists() and not force:
        raise UserError(f"{CONFIG}: already exists. Move it away, or pass --force to overwrite it.")
    step = "run"
    if data is not None:
        from selftrain.tasks.classification.starter import starter_config

        text, reading, needs_labels = starter_config(data, target, **settings)
        print(*reading, *([] if needs_labels else _pool_warnings(text)), sep="\n")
        step = "label" if needs_labels else step
    elif target is not None:
        raise UserError(f"--target {target} names a column, so it needs --data FILE.")
    else:
        text = find_study(study).read_text(encoding="utf-8")
    write_bytes(CONFIG, text.encode())
    print(f"Wrote {CONFIG}. Edit it, then: selftrain {step}")


def _pool_warnings(text: str) -> list[str]:
    """The data is examined as a run of this config would examine it, which the run then finds cached."""
    from selftrain.pipeline.config.parser import parse_config

    config = parse_config(yaml_file.parsed(text, str(CONFIG)), source=str(CONFIG), folder=Path.cwd())
    (experiment,) = config.experiments
    (summary,) = experiment.task.prepare(experiment, Digests(RESULTS)).metadata.data.values()
    return [f"warning: {warning}" for warning in summary.pool_warnings.values()]
