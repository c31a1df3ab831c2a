"""`selftrain bounds`: the papers' formulas as a calculator."""

import json
import math
from collections import Counter
from dataclasses import asdict
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer

from selftrain.errors import UserError

if TYPE_CHECKING:
    from selftrain.experiment import Experiment
    from selftrain.teacher_student.settings import TeacherStudentSettings as Cell

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

PAPER = {"N": 300, "M": 1000, "init": "near_truth"}  # the other defaults are the paper's already
MAX_TEACHERS = 100
MAX_WEIGHTS = 4_000_000
ANSWERS = {True: "met", False: "NOT MET", None: "unknown"}
LABELS = {
    "lam": "λ",
    "lam_hat": "λ̂",
    "rho": "ρ(δ)",
    "rho_tilde": "ρ(δ̃)",
    "mu": "μ",
    "kappa": "κ",
    "gamma": "γ",
    "n_star": "N*",
    "proof_step": "the proofs' step η",
    "proof_momentum": "the proofs' momentum β",
    "eta_used": "the step that a run takes",
    "epsilon": "ε̃",
    "rate": "rate an iteration",
    "error": "final error / initial error",
    "distance": "final distance to W^[p] / initial error",
}


@app.callback()
def bounds() -> None:
    """The papers' formulas as a calculator."""


def _option(name: str, text: str) -> Any:
    return typer.Option(name, help=text, show_default=False)


@app.command()
def hypotheses(
    config: Annotated[
        str | None, typer.Argument(help="A config file or a shipped study, to check all of its cells.")
    ] = None,
    d: Annotated[int | None, _option("--d", "Input size. Default: 50.")] = None,
    K: Annotated[int | None, _option("--K", "Hidden neurons. Default: 10.")] = None,
    N: Annotated[int | None, _option("--N", "Labeled samples. Default: 300.")] = None,
    M: Annotated[int | None, _option("--M", "Unlabeled samples. Default: 1000.")] = None,
    lam: Annotated[str | None, _option("--lam", "λ in (0, 1], proportional, or paper (default).")] = None,
    delta: Annotated[float | None, _option("--delta", "S.d. of labeled inputs. Default: 1.")] = None,
    delta_tilde: Annotated[
        float | None, _option("--delta-tilde", "S.d. of unlabeled inputs. Default: 1.")
    ] = None,
    init_radius: Annotated[float | None, _option("--init-radius", "‖W⁰ − W*‖/‖W*‖. Default: 0.5.")] = None,
    seed: Annotated[int | None, _option("--seed", "The teachers' seed. Default: 0.")] = None,
    kappa: Annotated[float | None, _option("--kappa", "κ of W*. Default: the teachers' median.")] = None,
    gamma: Annotated[float | None, _option("--gamma", "γ of W*. Default: the teachers' median.")] = None,
    c: Annotated[float, typer.Option("--c", help="The unstated constant c(κ).")] = 1.0,
    theta: Annotated[float, typer.Option(help="The unstated factor in Θ(·) and ≳.")] = 1.0,
    log_q: Annotated[float, typer.Option(help="log q; the theorems fail with probability q^−d.")] = 1.0,
    limit: Annotated[int, typer.Option(min=0, help="Cells to list for each experiment.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say which hypotheses of Zhang et al.'s Theorems 1–3 a setting meets."""
    settings = _given(
        d=d, K=K, N=N, M=M, lam=lam, delta=delta, delta_tilde=delta_tilde, init_radius=init_radius
    )
    constants = {"c": c, "theta": theta, "log_q": log_q}
    overrides = constants | _given(kappa=kappa, gamma=gamma)
    for name, value in overrides.items():
        least, most = (1e-30, 1e30) if name in constants else (1, 1e100)
        if not least <= value <= most:
            raise UserError(f"{_flag(name)} {value:g} should be between {least:g} and {most:g}.")
    if seed is not None and seed < 0:
        raise UserError(f"--seed {seed} should be at least 0.")

    if config is None:
        answer = _answer(_cell(settings), seed or 0, MAX_TEACHERS, overrides)
        lines = _cell_lines(answer)
    elif clash := settings | _given(seed=seed):
        raise UserError(
            f"{_flag(next(iter(clash)))} cannot go with {config}, which has its own settings. Drop one."
        )
    else:
        answer = {"experiments": _survey(config, overrides, limit)}
        lines = [line for item in answer["experiments"].items() for line in _survey_lines(*item)]
    note = (
        f"Orders of growth only: the paper states no constants; here c(κ) = {c:g}, "
        f"Θ = {theta:g} and log q = {log_q:g}."
    )
    if as_json:
        print(json.dumps(_finite({"note": note, "constants": constants} | answer), indent=2, allow_nan=False))
    else:
        print("\n".join([*lines, note]))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _cell(settings: dict[str, Any]) -> "Cell":
    from pydantic import ValidationError

    from selftrain.teacher_student.settings import TeacherStudentSettings

    try:
        return TeacherStudentSettings.model_validate(PAPER | settings)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        demands = [
            item["msg"].partition("should be ")[2] for item in error.errors() if item["loc"][0] == name
        ]
        raise UserError(f"{_flag(name)} {settings[name]} should be {', or '.join(demands)}.") from None


@cache
def _teachers(d: int, K: int, seed: int, trials: int) -> dict[str, float]:
    """The median κ and γ of the first trials' teachers. Neither depends on the scale or the signs."""
    import numpy as np

    from selftrain.teacher_student.generate import draw_network
    from selftrain.theory.spectrum import gamma, kappa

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
    from selftrain.theory.assessment import assess
    from selftrain.theory.regime import Regime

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
    numbers: dict[str, Any] = setting | drawn | overrides
    found = assess(Regime(**numbers), model)
    return {
        "setting": setting,
        "assumptions": found.assumptions,
        "theorems": {
            name: vars(finding) | {"hypotheses": [asdict(h) | {"met": h.met} for h in finding.hypotheses]}
            for name, finding in found.theorems.items()
        },
        "quantities": found.quantities | {"eta_used": cell.eta_used()},
        "teachers": teachers,
    }


def _survey(name: str, overrides: dict[str, float], limit: int) -> dict[str, Any]:
    from selftrain.pipeline.config import load_config
    from selftrain.pipeline.locations import find_config

    config = load_config([find_config(name)])
    experiments = [experiment for experiment in config.experiments if experiment.task == "teacher_student"]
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
        answer = _answer(cell, seed, experiment.trials, overrides)
        if len(listed) < limit:
            listed.append({"coordinates": {axis: getattr(cell, axis) for axis in experiment.axes}} | answer)
        broken = [name for name, met in answer["assumptions"].items() if not met]
        for name, finding in answer["theorems"].items():
            counts = theorems.setdefault(name, {"applies": 0, "unknown": 0, "not_met": Counter()})
            counts["applies"] += finding["applies"] is True
            counts["unknown"] += finding["applies"] is None
            counts["not_met"].update(broken + [h["name"] for h in finding["hypotheses"] if h["met"] is False])
    return {"cells": experiment.size, "theorems": theorems, "first_cells": listed}


def _cell_lines(answer: dict[str, Any]) -> list[str]:
    lines = [", ".join(f"{name} = {_shown(value)}" for name, value in answer["setting"].items()), ""]
    lines += [f"{name} {finding['verdict']}" for name, finding in answer["theorems"].items()]
    for name, finding in answer["theorems"].items():
        if not finding["hypotheses"]:
            continue
        lines += ["", f"{name}, at {_listed(finding['choice'])}" if finding["choice"] else name]
        lines.append(f"  eq.  {'needed':>14}  {'have':>12}  {'':7}  hypothesis")
        for h in finding["hypotheses"]:
            needed, have = f"{h['relation']} {_shown(h['needed'])}", _shown(h["have"])
            lines.append(
                f"  {h['equation']:>3}  {needed:>14}  {have:>12}  {ANSWERS[h['met']]:7}  {h['name']}"
            )
        lines.append(f"  {'Bounds' if finding['applies'] else 'If it applied'}: {_listed(finding['bounds'])}")
    lines += ["", "Quantities"]
    for name, value in answer["quantities"].items():
        lines.append(f"  {'undefined' if value is None else _shown(value):>12}  {LABELS[name]}")
    if answer["teachers"]:
        lines.append(f"  Unless given, κ and γ are medians over {answer['teachers']} teachers.")
    return [*lines, ""]


def _survey_lines(name: str, tally: dict[str, Any]) -> list[str]:
    lines = [f"{name}:"]
    for theorem, counts in tally["theorems"].items():
        maybe = f", and may in {counts['unknown']:,} whose start is unknown" if counts["unknown"] else ""
        lines.append(f"  {theorem} applies in {counts['applies']:,} of {tally['cells']:,} cells{maybe}.")
        lines += [f"    not met in {n:,}: {failed}" for failed, n in counts["not_met"].most_common()]
    for cell in tally["first_cells"]:
        where = ", ".join(f"{axis} = {value}" for axis, value in cell["coordinates"].items()) or "The cell"
        quantities = {key: cell["quantities"][key] for key in ("lam_hat", "mu", "n_star")}
        met = [theorem for theorem, finding in cell["theorems"].items() if finding["applies"]]
        lines.append(f"  {where}: {_listed(quantities)}; shown to apply: {', '.join(met) or 'none'}")
    if hidden := tally["cells"] - len(tally["first_cells"]):
        lines.append(f"  Cells not listed: {hidden:,}. Raise --limit to see them.")
    return [*lines, ""]


def _listed(values: dict[str, float | None]) -> str:
    return ", ".join(
        f"{LABELS.get(name, name)} = {'undefined' if value is None else _shown(value)}"
        for name, value in values.items()
    )


def _shown(value: float | None) -> str:
    if value is None:
        return "unknown"
    return str(value) if isinstance(value, int) else f"{value:.5g}"


def _finite(value: Any) -> Any:
    """Strict JSON has no infinity, so it becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
