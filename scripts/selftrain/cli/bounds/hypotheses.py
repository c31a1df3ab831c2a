"""`selftrain bounds hypotheses`: which of Zhang et al.'s theorems cover a setting or a config."""

import math
from collections import Counter
from dataclasses import asdict
from functools import cache
from typing import TYPE_CHECKING, Any

from selftrain.cli.bounds.hypotheses_text import cell_lines, survey_lines
from selftrain.cli.bounds.output import flag, print_json
from selftrain.core.errors import UserError

if TYPE_CHECKING:
    from selftrain.core.experiment import Experiment
    from selftrain.tasks.teacher_student.settings import TeacherStudentSettings as Cell

PAPER = {"N": 300, "M": 1000, "init": "near_truth"}  # the other defaults are the paper's already
MAX_TEACHERS = 100
MAX_WEIGHTS = 4_000_000


def show_hypotheses(
    config: str | None,
    settings: dict[str, Any],
    *,
    constants: dict[str, float],
    spectrum: dict[str, float],
    seed: int | None,
    limit: int,
    as_json: bool,
) -> None:
    overrides = constants | spectrum
    for name, value in overrides.items():
        least, most = (1e-30, 1e30) if name in constants else (1, 1e100)
        if not least <= value <= most:
            raise UserError(f"{flag(name)} {value:g} should be between {least:g} and {most:g}.")
    if seed is not None and seed < 0:
        raise UserError(f"--seed {seed} should be at least 0.")

    if config is None:
        answer = _answer(_cell(settings), seed or 0, MAX_TEACHERS, overrides)
        lines = cell_lines(answer)
    elif clash := settings | ({} if seed is None else {"seed": seed}):
        raise UserError(
            f"{flag(next(iter(clash)))} cannot go with {config}, which has its own settings. Drop one."
        )
    else:
        answer = {"experiments": _survey(config, overrides, limit)}
        lines = [line for item in answer["experiments"].items() for line in survey_lines(*item)]
    note = (
        f"Orders of growth only: the paper states no constants; here c(κ) = {constants['c']:g}, "
        f"Θ = {constants['theta']:g} and log q = {constants['log_q']:g}."
    )
    if as_json:
        print_json({"note": note, "constants": constants} | answer)
    else:
        print("\n".join([*lines, note]))


def _cell(settings: dict[str, Any]) -> "Cell":
    from pydantic import ValidationError

    from selftrain.tasks.teacher_student.settings import TeacherStudentSettings

    try:
        return TeacherStudentSettings.model_validate(PAPER | settings)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        demands = [
            item["msg"].partition("should be ")[2] for item in error.errors() if item["loc"][0] == name
        ]
        raise UserError(f"{flag(name)} {settings[name]} should be {', or '.join(demands)}.") from None


@cache
def _teachers(d: int, K: int, seed: int, trials: int) -> dict[str, float]:
    """The median κ and γ of the first trials' teachers. Neither depends on the scale or the signs."""
    import numpy as np

    from selftrain.tasks.teacher_student.generate import draw_network
    from selftrain.tasks.teacher_student.theory.spectrum import gamma, kappa

    if d < K:
        return {"kappa": math.inf, "gamma": math.inf, "teachers": 0}
    count = min(trials, MAX_TEACHERS, MAX_WEIGHTS // (d * K))
    if not count:
        raise UserError(f"d = {d} and K = {K} make a teacher too large to draw. Give --kappa and --gamma.")
    network = {"d": d, "K": K, "weight_bound": 2.5, "signed": False}
    weights = np.stack([draw_network(seed, trial, "teacher", network)[0] for trial in range(count)])
    return {
        "kappa": float(np.median(kappa(weights))),
        "gamma": float(np.median(gamma(weights))),
        "teachers": count,
    }


def _answer(cell: "Cell", seed: int, trials: int, overrides: dict[str, float]) -> dict[str, Any]:
    from selftrain.tasks.teacher_student.theory.assessment import assess
    from selftrain.tasks.teacher_student.theory.regime import Regime

    setting = {name: getattr(cell, name) for name in ("d", "K", "N", "M", "delta", "delta_tilde")}
    setting |= {
        "lam": cell.lam_used(),
        "init_radius": cell.init_radius if cell.init == "near_truth" else None,
    }
    drawn = {} if {"kappa", "gamma"} <= set(overrides) else dict(_teachers(cell.d, cell.K, seed, trials))
    teachers = drawn.pop("teachers", 0)
    model = {
        "ReLU": cell.activation == "relu",
        "top layer of ones": not cell.signed,
        "exact labels": cell.labels == "real" and not cell.noise,
        "relabeling": cell.relabel,
        "disjoint batches": cell.batches == "disjoint",
    }
    departures = {
        "isotropic inputs": cell.inputs != "isotropic" or cell.shift,
        "soft pseudo-labels": cell.pseudo_labels != "soft" or cell.threshold > 0.5,
        "no weight decay": cell.weight_decay,
        "no warm-up": cell.warmup,
        "equal widths": cell.width != cell.K,
    }
    model |= {assumption: False for assumption, departs in departures.items() if departs}
    numbers: dict[str, Any] = setting | drawn | overrides
    assessment = assess(Regime(**numbers), model)
    return {
        "setting": setting,
        "assumptions": assessment.assumptions,
        "theorems": {
            name: vars(finding) | {"hypotheses": [asdict(h) | {"met": h.met} for h in finding.hypotheses]}
            for name, finding in assessment.theorems.items()
        },
        "quantities": assessment.quantities | {"eta_used": cell.eta_used(cell.largest_variance())},
        "teachers": teachers,
    }


def _survey(name: str, overrides: dict[str, float], limit: int) -> dict[str, Any]:
    from selftrain.pipeline.config.locations import find_config
    from selftrain.pipeline.config.parser import load_config

    config = load_config([find_config(name)])
    experiments = [
        experiment for experiment in config.experiments if experiment.task.name == "teacher_student"
    ]
    if not experiments:
        raise UserError(f"{config.source}: no experiment has task: teacher_student, which the theorems need.")
    return {experiment.name: _tally(experiment, config.seed, overrides, limit) for experiment in experiments}


def _tally(
    experiment: "Experiment[Cell]", seed: int, overrides: dict[str, float], limit: int
) -> dict[str, Any]:
    """Counts over every cell, and the first `limit` cells in full."""
    theorems: dict[str, Any] = {}
    listed: list[dict[str, Any]] = []
    for cell in experiment.cells():
        answer = _answer(cell.counted(), seed, experiment.trials, overrides)
        if len(listed) < limit:
            listed.append({"coordinates": {axis: getattr(cell, axis) for axis in experiment.axes}} | answer)
        broken = [name for name, met in answer["assumptions"].items() if not met]
        for name, finding in answer["theorems"].items():
            counts = theorems.setdefault(name, {"applies": 0, "unknown": 0, "not_met": Counter()})
            counts["applies"] += finding["applies"] is True
            counts["unknown"] += finding["applies"] is None
            counts["not_met"].update(broken + [h["name"] for h in finding["hypotheses"] if h["met"] is False])
    return {"cells": experiment.size, "theorems": theorems, "first_cells": listed}
