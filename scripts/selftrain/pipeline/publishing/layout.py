"""Describes a sweep's cube in plain JSON, so that aggregation needs neither the config nor the task."""

import json
from typing import Any

from selftrain.core.experiment import coordinate_labels
from selftrain.core.task import STAGES, Variable
from selftrain.pipeline.planning.units import Sweep

AXES = {
    "M": Variable("unlabeled samples M", "$M$"),
    "N": Variable("labeled samples N", "$N$"),
    "lam": Variable("weight of the labeled term λ", r"$\lambda$"),
    "delta_tilde": Variable("scale of the unlabeled inputs δ̃", r"$\tilde{\delta}$"),
}


def cube_layout(sweep: Sweep, key: str, source_digest: str, folder: str) -> dict[str, Any]:
    task, experiment = sweep.task, sweep.experiment
    described = AXES | task.described

    def entry(name: str, **content: Any) -> dict[str, Any]:
        return {"attrs": described.get(name, Variable(name)).attributes(), **content}

    constants = [task.constants(cell, experiment) for cell in sweep.cells]
    return {
        "key": key,
        "trials": experiment.trials,
        "cells": sweep.keys,
        "units": {stage: list(sweep.steps[stage]) for stage in STAGES},
        "axes": {name: entry(name, values=coordinate_labels(v)) for name, v in experiment.dimensions.items()},
        "labels": {name: entry(name, values=values) for name, values in task.labels(experiment).items()},
        "variables": {
            name: entry(name, dims=described[name].dims, dtype=described[name].dtype)
            for name in task.variables(experiment)
        },
        "constants": {name: entry(name, values=[cell[name] for cell in constants]) for name in constants[0]},
        "notes": sweep.cautions,
        "attrs": {
            "name": experiment.name,
            "title": experiment.title,
            "task": experiment.task,
            "config": json.dumps(sweep.config()),
            "code_keys": json.dumps(sweep.code, sort_keys=True),
            "inputs": json.dumps(sweep.inputs, sort_keys=True),
            "source": source_digest,
            **({"config_folder": folder} if experiment.facts else {}),
            **({"user_code": json.dumps(experiment.code, sort_keys=True)} if experiment.code else {}),
            **task.attributes(experiment),
        },
    }
