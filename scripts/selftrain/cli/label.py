"""`selftrain label`."""

import json
import math
import os
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError, suggestion, warn
from selftrain.core.experiment import Experiment
from selftrain.core.files import Digests
from selftrain.core.text import counted
from selftrain.io.parts import Log
from selftrain.pipeline.config.locations import RESULTS
from selftrain.pipeline.config.parser import Config, load_config
from selftrain.pipeline.store.index import KEPT
from selftrain.stats.estimates import Estimate
from selftrain.tasks.classification.labeling.advice import Outcome
from selftrain.tasks.classification.labeling.loop import Round
from selftrain.tasks.classification.labeling.setup import RoundSetup

_START = "`selftrain init --data FILE --target NAME` writes a config."


def label_round(name: str | None, config_file: Path, rows: int, *, as_json: bool) -> None:
    if not config_file.is_file():
        raise UserError(f"There is no {config_file} here. {_START}")
    config = load_config([config_file])
    experiment = _experiment(config, name)
    setup = RoundSetup(
        experiment,
        seed=config.seed,
        device=config.device,
        digests=Digests(RESULTS),
        embeddings=RESULTS / "store" / KEPT,
        pixels=RESULTS / ".work" / "pixels",
    )
    labels, to_label, page, _ = map(os.path.relpath, setup.paths)
    log = Log()
    try:
        current = Round(setup, log)
        if current.intake.moved and not as_json:
            print(f"Moved {counted(current.intake.moved, 'label')} to {labels}.", flush=True)
        outcome = current.finish(rows)
    finally:
        for warning in dict.fromkeys(log.warnings):
            warn(warning.replace(f"{Path.cwd()}{os.sep}", ""))
    if setup.digests.bytes_read:  # an encoder's weights, which the next round need not read again
        setup.digests.save()
    if outcome.findings and experiment.values("algorithm") != ["auto"]:
        warn("The score is that of `algorithm: auto`. `selftrain run` measures the config's own.")

    if as_json:
        print(json.dumps(_record(outcome) | {"to_label": to_label}, indent=2))
        return
    print(*outcome.findings, *outcome.advice, sep="\n")
    if outcome.asked:
        print(f"Next: fill in `label` in the {counted(outcome.asked, 'row')} of {to_label}, and run again.")
    if outcome.asked and current.data.kind == "images":
        print(f"{page} shows the pictures.")
    if outcome.findings:
        print(
            f"For a report and the model: `selftrain run`, then `selftrain export {experiment.name} FOLDER`."
        )


def _experiment(config: Config, name: str | None) -> Experiment[Any]:
    """Without a name, the only one that classifies."""
    by_name = {each.name: each for each in config.experiments if each.task.name == "classification"}
    if not by_name:
        raise UserError(f"{config.source} has no experiment with task: classification. {_START}")
    if name is None and len(by_name) == 1:
        (name,) = by_name
    if name not in by_name:
        near = suggestion(name or "", {other: other for other in by_name})
        raise UserError(f"Name the experiment to label, one of: {', '.join(by_name)}.{near}")
    return by_name[name]


def _record(outcome: Outcome) -> dict[str, Any]:
    score, interval = _numbers(outcome.score)
    gain, gain_interval = _numbers(outcome.gain)
    return {
        "labels": int(outcome.counts.sum()),
        "metric": outcome.metric,
        "score": score,
        "interval": interval,
        "advice": " ".join(outcome.advice),
        "gain": gain,
        "gain_interval": gain_interval,
        "asked": outcome.asked,
    }


def _numbers(estimate: Estimate) -> tuple[float | None, list[float] | None]:
    if math.isnan(estimate.value):
        return None, None
    return float(estimate.value), [float(estimate.low), float(estimate.high)]
