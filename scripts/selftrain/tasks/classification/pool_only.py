"""What the pseudo-label paper's algorithms share: their loop, random labels, and the bounds on each fit."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from selftrain.core.status import Status
from selftrain.core.streams import uniform
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet, predicted
from selftrain.tasks.classification.pseudo_labels import label_alike
from selftrain.tasks.classification.rounds import Ending, Setting
from selftrain.tasks.classification.scoring import score
from selftrain.tasks.classification.theory import random_labels as bounds
from selftrain.tasks.classification.trials import Rows

BY_ITERATION = (
    *("risk", "validation_risk", "m", "clean_error", "random_error"),
    *(
        "theorem1_bound",
        "theorem2_bound",
        "theorem1_pseudo",
        "theorem2_pseudo",
        "one_step_bound",
        "certificate",
    ),
)


class Noisy(NamedTuple):
    """A model trained with m random labels, and what it made of its training rows."""

    model: Fitted
    clean: np.ndarray  # (rows,) whether the row kept its label
    predicted: np.ndarray
    clean_error: float
    random_error: float  # NaN if m = 0
    m: int
    n: int


def _fit_noisy(
    setting: Setting, x: np.ndarray, y: np.ndarray, m: int, name: int, stretch: float = 1.0
) -> Noisy:
    """Give m rows, chosen at random, a label drawn uniformly from all k classes, and train."""
    targets, clean = y.copy(), np.ones(len(y), bool)
    if m:
        draws = uniform(setting.stream(f"random labels {name}"), (len(y), 2))
        chosen = np.argpartition(draws[:, 0], m - 1)[:m]
        targets[chosen], clean[chosen] = (setting.k * draws[chosen, 1]).astype(int), False
    model = setting.fit(TrainingSet(x, targets, 0, None, stretch), name)
    guessed = predicted(model, x, model.scores(x, stretch))
    wrong = guessed != targets
    return Noisy(
        model, clean, guessed, wrong[clean].mean(), wrong[~clean].mean() if m else math.nan, m, len(y) - m
    )


def theorems(setting: Setting, noisy: Noisy, clean_error: float, share: float = 1.0) -> tuple[float, float]:
    """Theorems 1 and 2, each allowed `share` of the failure probability."""
    if not noisy.m:
        return math.nan, math.nan
    delta = share * setting.cell["failure_probability"]
    known = clean_error, noisy.random_error, setting.k, noisy.m
    return bounds.theorem1(*known, noisy.n, delta), bounds.theorem2(
        *known, delta
    ) if noisy.m < noisy.n else math.nan


def on_true_labels(setting: Setting, rows: Rows) -> tuple[Noisy, float]:
    """Measure Assumption 2: train with a share r/(1+r) of true labels randomized. Also returns ε."""
    m = max(1, int(bounds.max_random_labels(setting.cell["noise_ratio"], len(rows.y), 0)))
    noisy = _fit_noisy(setting, *rows, m, name=0)
    epsilon = bounds.assumption_error(noisy.clean_error, noisy.random_error, setting.k)
    return noisy, epsilon


def blank_records(setting: Setting, first: Fitted, epsilon: float, rows: int) -> dict[str, Any]:
    cell = setting.cell
    records: dict[str, Any] = {name: np.full(cell["max_iterations"] + 1, np.nan) for name in BY_ITERATION}
    records["risk"][0] = 1 - score(first, setting.trial).accuracy
    known = setting.k, epsilon, cell["noise_ratio"], rows, cell["failure_probability"]
    best = bounds.best_error(*known) if rows else math.nan
    return records | {"epsilon_used": epsilon, "best_error": best, "certified_error": math.nan}


def record(records: dict[str, Any], iteration: int, setting: Setting, noisy: Noisy, **more: float) -> None:
    found = {"m": noisy.m, "clean_error": noisy.clean_error, "random_error": noisy.random_error, **more}
    for name, value in (found | {"risk": 1 - score(noisy.model, setting.trial).accuracy}).items():
        records[name][iteration] = value
    records["certified_error"] = records["certificate"][iteration]


def pool_only(setting: Setting, teacher: Fitted, validation: Rows | None) -> Ending:
    """Algorithm 1: label the pool, and train the next model on the pool alone.

    With `validation` rows, Algorithm 2: estimate the teacher's risk on them, and randomize as many of its
    labels as that risk leaves room for.
    """
    trial, cell = setting.trial, setting.cell
    pool, stretch = setting.stretched_pool()
    truth, r = trial.pool.y[: len(pool)], cell["noise_ratio"]
    records = blank_records(setting, teacher, _epsilon(setting), len(pool))
    model, labels = teacher, np.empty(0, int)
    for done in range(cell["max_iterations"] if len(pool) else 0):
        scores = model.scores(pool, stretch)
        if np.isnan(scores).any():
            return Ending(model, done, Status.DIVERGED, labels, records)
        latest = setting.pseudo_labels(model, pool, scores)
        if (latest < 0).all() or (validation is None and np.array_equal(latest, labels)):
            records["risk"][done:] = records["risk"][done]
            return Ending(model, done, Status.CONVERGED, labels, records)
        labels, kept = latest, slice(None) if latest.min() >= 0 else latest >= 0
        size, risk, m = len(labels[kept]), records["risk"][done], 0
        if validation is not None:
            own, shares = model.scores(validation.x), setting.shares
            guessed = (
                predicted(model, validation.x, own) if shares is None else label_alike(own, scores, shares)
            )
            mistakes = int(np.count_nonzero(guessed != validation.y))
            records["validation_risk"][done] = risk = mistakes / len(validation.y)
            if risk >= bounds.max_teacher_risk(r):
                return Ending(model, done, Status.TEACHER_TOO_WEAK, labels, records)
            m = int(bounds.max_random_labels(r, size, risk))

        noisy = _fit_noisy(setting, pool[kept], labels[kept], m, done + 1, stretch)
        found = dict(
            zip(
                ("theorem1_pseudo", "theorem2_pseudo"),
                theorems(setting, noisy, noisy.clean_error),
                strict=True,
            )
        )
        if risk < bounds.max_teacher_risk(r):
            known = setting.k, records["epsilon_used"], r, size, risk, cell["failure_probability"]
            found["one_step_bound"] = bounds.one_step(*known)
        # Once rows are filtered or stretched, the pool is no sample of the inputs that the risk is about.
        if validation is not None and size == len(pool) and cell["delta_tilde"] == 1:
            disagreement = theorems(setting, noisy, noisy.clean_error, share=0.5)[0]
            found["certificate"] = disagreement + _at_most(
                mistakes, len(validation.y), cell["failure_probability"] / 2
            )
            if truth.min() >= 0:
                true_error = (noisy.predicted != truth)[noisy.clean].mean()
                found["theorem1_bound"], found["theorem2_bound"] = theorems(setting, noisy, true_error)
        record(records, done + 1, setting, noisy, **found)
        model = noisy.model
    status = Status.HIT_MAX_ITERATIONS if len(pool) else Status.CONVERGED
    return Ending(model, cell["max_iterations"] * (len(pool) > 0), status, labels, records)


def _epsilon(setting: Setting) -> float:
    """As configured, or else measured on the rows whose true labels are known. It never steers training."""
    if setting.cell["epsilon"] != "measured":
        return setting.cell["epsilon"]
    (x, y), (pool, hidden) = setting.trial.labeled, (part[: setting.cell["M"]] for part in setting.trial.pool)
    rows = Rows(np.concatenate([x, pool[hidden >= 0]]), np.concatenate([y, hidden[hidden >= 0]]))
    return on_true_labels(setting, rows)[1]


def _at_most(mistakes: int, rows: int, failure_probability: float) -> float:
    """Clopper and Pearson's upper confidence limit for an error rate."""
    return float(betaincinv(mistakes + 1, rows - mistakes, 1 - failure_probability))
