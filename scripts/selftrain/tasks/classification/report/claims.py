"""The pseudo-label paper's claims: for each, a number, the region in which it is true, and its controls."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from selftrain.plots.spec import Chart, ChartBuilder
from selftrain.report.studies import Cubes, StudyCubes, Work
from selftrain.semi_supervised import algorithms
from selftrain.stats import cubes
from selftrain.stats.bootstrap import percentile_interval, resampled_means
from selftrain.stats.claims import Claim, Hypothesis
from selftrain.stats.estimates import Estimate, Region
from selftrain.stats.intervals import clopper_pearson
from selftrain.stats.summary import summarize
from selftrain.tasks.classification.report.bounds import figures as drawn
from selftrain.tasks.classification.report.bounds import tables

ROLES = ("gaussians", "pool", "teachers", "assumption", "certificate", "digits", "digits-assumption")
NO_BOUND = Estimate(obstacle="no trial has this bound")


def violations(cube: xr.Dataset, bound: str) -> Estimate:
    """The share of trials that violate the bound at its worst iteration, with an exact interval."""
    broken = tables.violated(cube, bound).transpose(..., "trial").to_numpy().reshape(-1, cube.sizes["trial"])
    trials = np.count_nonzero(~np.isnan(broken), axis=1)
    counts = np.nansum(broken, axis=1)
    if not trials.any():
        return NO_BOUND
    # An iteration that few trials reach could be the worst by chance alone.
    worst = np.argmax(np.where(2 * trials >= trials.max(), counts / np.maximum(trials, 1), -1))
    share = clopper_pearson(counts[worst], trials[worst])
    return Estimate(float(share.value), float(share.low), float(share.high), int(trials[worst]))


def _mean(values: xr.DataArray) -> Estimate:
    """Over the trials, and over any other axes."""
    by_cell = values.transpose(..., "trial").to_numpy().reshape(-1, values.sizes["trial"])
    trials = int(np.count_nonzero(~np.isnan(by_cell), axis=1).min())
    return percentile_interval(resampled_means(by_cell).mean(axis=0), trials) if trials else NO_BOUND


def _above_best(cube: xr.Dataset, iteration: int) -> Estimate:
    return _mean(cubes.measured(cube, "risk").isel(iteration=iteration) - cube["best_error"])


def _room(cube: xr.Dataset) -> Estimate:
    least = cubes.measured(cube, "best_error") - tables.guessing_error(cube)
    means = least.mean("trial").fillna(np.inf)
    return _mean(least.isel(means.argmin(...)))


def _across(study: StudyCubes, measure: Callable[[xr.Dataset], Estimate], *roles: str) -> dict[str, Estimate]:
    """The effect in every cell of some experiments, of which the first is the claim's own."""
    estimates = {}
    for role in roles:
        cube = study[role]
        if cube is None or "risk" not in cube:
            estimates[f"the {role} experiment"] = Estimate(obstacle="its experiment has not been run")
            continue
        for name, cell in study.slices(role, *cubes.swept_axes(cube)):
            assert cell is not None
            at = cubes.settings(cube) | {axis: cell[axis].item() for axis in cubes.swept_axes(cube)}
            size = "M" if algorithms.named(at["algorithm"]).uses_pool else "N"
            fixed_size = "" if size in cubes.swept_axes(cube) else f"{size} = {at[size]}"
            place = [str(at["dataset"]), fixed_size, name]
            estimates[", ".join(filter(None, place))] = measure(cell)
    return estimates


def prepare(cubes: Cubes, workers: int) -> Work:
    return partial(claims, StudyCubes(cubes)), figures(StudyCubes(cubes))


def claims(study: StudyCubes) -> list[Claim]:
    return [*_bounds(study), *_convergence(study)]


def _bounds(study: StudyCubes) -> Iterator[Claim]:
    settings = (cubes.settings(cube).get("failure_probability", 0.05) for cube in study.cubes.values())
    allowed = Region(high=float(min(np.min(value) for value in settings)))
    pseudo = ("gaussians", "teachers", "digits")
    true = ("certificate",)
    for name, source, claim, bound, roles in (
        (
            "theorem-1",
            "Theorem 1",
            "On true labels, Theorem 1 bounds the risk.",
            "theorem1_bound",
            true + pseudo,
        ),
        (
            "theorem-2",
            "Theorem 2",
            "On true labels, Theorem 2 bounds the risk.",
            "theorem2_bound",
            true + pseudo,
        ),
        (
            "pseudo-labels",
            "§5",
            "On pseudo-labels, Theorem 1 still bounds the risk.",
            "theorem1_pseudo",
            pseudo,
        ),
        ("one-step", "Eq. 16", "The one-step bound holds for each new model.", "one_step_bound", pseudo),
        (
            "certificate",
            "Our correction",
            "On pseudo-labels, Theorem 1 plus the teacher's error bounds the risk.",
            "certificate",
            pseudo,
        ),
    ):
        measure = "share of trials that violate the bound, at the worst iteration"
        estimates = _across(study, partial(violations, bound=bound), *roles)
        note = (
            "A vacuous bound cannot be violated. On digits the risk is a test error, and trials share rows."
        )
        yield Hypothesis(name, source, claim, measure, allowed, universal=True).judged(estimates, note)


def _convergence(study: StudyCubes) -> Iterator[Claim]:
    for name, source, claim, iteration in (
        ("one-iteration", "Theorem 3", "With a large pool, one iteration brings the risk down to E*.", 1),
        ("convergence", "Theorem 4", "Iterating brings the risk down to E*.", -1),
    ):
        estimates = _across(study, partial(_above_best, iteration=iteration), "gaussians", "teachers")
        when = "one iteration" if iteration == 1 else "the last iteration"
        note = "The theorem compares bounds; this compares the risk. A small pool makes E* easy to meet."
        yield Hypothesis(
            name, source, claim, f"mean risk less E* after {when}", Region(high=0), universal=True
        ).judged(estimates, note)
    estimates = {
        str(cubes.settings(cube)["dataset"]): _room(cube)
        for role in ("assumption", "digits-assumption")
        if (cube := study[role]) is not None and "risk" in cube
    }
    yield Hypothesis(
        "assumption-2",
        "Assumption 2",
        "Some noise ratio has an ε small enough for E* to beat guessing.",
        "mean E* less the error of guessing, at the best noise ratio",
        Region(high=0),
    ).judged(estimates or {"the assumption experiment": Estimate(obstacle="its experiment has not been run")})


def figures(study: StudyCubes) -> Iterator[ChartBuilder]:
    """The leading figures of the study's experiments."""
    for role, name in (
        ("gaussians", "bounds"),
        ("pool", "convergence"),
        ("assumption", "assumption"),
        ("digits", "bounds"),
        ("digits-assumption", "assumption"),
    ):
        cube = study[role]
        if cube is not None and "risk" in cube:
            yield partial(_figure, cube, name, role)


def _figure(cube: xr.Dataset, name: str, role: str) -> Chart | None:
    drawing = drawn.figures(cube, summarize(cube), tables.assumption(cube)).get(name)
    plot = drawing() if drawing else None
    return plot and replace(plot, name=role)
