"""Describes a sweep's cube in plain JSON, so that aggregation needs neither the config nor the task."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment, coordinate_labels
from selftrain.core.task import Variable
from selftrain.pipeline.config.locations import find_study
from selftrain.pipeline.config.parser import Config
from selftrain.pipeline.config.yaml_file import read
from selftrain.pipeline.plan.units import Sweep


def cube_layout(sweep: Sweep, config: Config, project: Path) -> dict[str, Any]:
    experiment = sweep.experiment
    contents = experiment.task.contents(experiment, sweep.cells)

    def entry(name: str, **content: Any) -> dict[str, Any]:
        return {"attrs": contents.described.get(name, Variable(name)).attributes(), **content}

    # Where the task cannot name its variables, these are the ones that the config says something about.
    variables = {name: contents.described[name] for name in contents.variables or contents.described}
    metric = experiment.common.get("metric")
    numbers = [name for name, v in variables.items() if not v.dims]
    if metric and contents.variables and metric not in numbers:
        raise UserError(
            f"{config.source}: experiments.{experiment.name}.metric = {metric} should be one of: "
            f"{', '.join(numbers)}."
        )
    constants = contents.constants
    return {
        "trials": experiment.trials,
        "cells": sweep.keys,
        "units": {stage: list(steps) for stage, steps in sweep.steps.items() if steps},
        "axes": {name: entry(name, values=coordinate_labels(v)) for name, v in experiment.dimensions.items()},
        "labels": {name: entry(name, values=values) for name, values in contents.labels.items()},
        "variables": {
            name: entry(name, dims=v.dims, dtype=v.dtype, note=v.note) for name, v in variables.items()
        },
        "open": contents.variables is None,
        "metrics": [metric, *contents.metrics] if metric else contents.metrics,
        "constants": {
            name: entry(name, values=[c[name] for c in constants]) for name in next(iter(constants), ())
        },
        "fixed": {name: entry(name, values=value) for name, value in contents.fixed.items()},
        "later": contents.later,
        "notes": list(sweep.warnings),
        "code_folder": os.path.relpath(experiment.code_folder, project) if sweep.own else ".",
        "attrs": {
            "name": experiment.name,
            "title": experiment.title,
            "task": experiment.task.name,
            "study": _study(experiment, config),
            "config": json.dumps(sweep.config()),
            "config_folder": os.path.relpath(experiment.folder, project)
            if sweep.inputs or sweep.own
            else ".",
            "code_keys": json.dumps(sweep.code, sort_keys=True),
            "user_code": json.dumps(sweep.own_keys(), sort_keys=True),
            "user_inputs": json.dumps(sweep.own_inputs(), sort_keys=True),
            "inputs": json.dumps(sweep.inputs, sort_keys=True),
            **contents.attrs,
        },
    }


def _study(experiment: Experiment[Any], config: Config) -> str:
    """The shipped study, if any, that an experiment comes from. Its name alone could be the user's own."""
    for study in experiment.task.studies:
        shipped = _experiments_of(study) if experiment.name.startswith(f"{study}-") else {}
        if experiment.name in shipped:
            siblings = sum(other.name in shipped for other in config.experiments)
            if siblings >= 3 or experiment.title == shipped[experiment.name]["title"]:
                return study
    return ""


@cache
def _experiments_of(study: str) -> dict[str, Any]:
    return read(find_study(study))["experiments"]
