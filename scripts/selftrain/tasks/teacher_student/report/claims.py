"""The paper's claims: for each, a number, the region in which the claim is true, and its controls."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from selftrain.stats import cubes, fits
from selftrain.stats.bootstrap import percentile_interval, resampled_means
from selftrain.stats.claims import Claim, Hypothesis
from selftrain.stats.estimates import Estimate, Region
from selftrain.stats.sweeps import scaling_fit
from selftrain.tasks.teacher_student.report import effects
from selftrain.tasks.teacher_student.report.study import DEPTHS, DISTANCES, NEAR, PaperCubes

Measure = Callable[[Any], Estimate]

BETTER = Region(low=effects.NOTICEABLE)
UNCHANGED = Region(-0.1, 0.1)


def near(exponent: float) -> Region:
    """An exponent counts as the claimed one within a quarter of it."""
    return Region(0.75 * exponent, 1.25 * exponent)


def claims(study: PaperCubes) -> list[Claim]:
    parts = (_landscape, _scaling, _spread, _weight, _phase, _theorem, _tensor, _noise, _variants)
    return [claim for part in parts for claim in part(study)]


def _by(study: PaperCubes, role: str, measure: Measure, *axes: str) -> dict[str, Estimate]:
    return {name: measure(cube) for name, cube in study.slices(role, *axes)}


def _with_steps(study: PaperCubes, role: str, measure: Measure) -> dict[str, Estimate]:
    """The effect in a figure's experiment, then at the other step sizes of its sweep."""
    main = {study.step(role): measure(study[role])}
    return main | _by(study, f"{role}-steps", measure, "eta") | main


def _landscape(study: PaperCubes) -> Iterator[Claim]:
    errors = study.landscape
    slopes = fits.line(np.log(DISTANCES[NEAR]), np.log(resampled_means(errors[:, NEAR])))[1]
    estimates = {
        f"depth {depth}": percentile_interval(slope, errors.shape[-1])
        for depth, slope in zip(DEPTHS, slopes, strict=True)
    }
    yield Hypothesis(
        "a-linear-in-distance",
        "Fig. 4",
        "Near W*, the generalization error is linear in the distance to W*.",
        "exponent of the distance, up to 0.1‖W*‖",
        near(1),
    ).judged(estimates, f"Its square root has the exponent {slopes[0, 0] / 2:.2f}.")


def _scaling(study: PaperCubes) -> Iterator[Claim]:
    for letter, source, metric, compared, words in (
        ("b", "Fig. 5", "error", "error", "error"),
        ("c", "Fig. 6", "rate", "speed", "convergence rate"),
    ):
        change = "relative fall in error" if metric == "error" else "relative rise in speed, −ln(rate),"
        yield Hypothesis(
            f"{letter}-{metric}-improves-with-M",
            source,
            f"The {words} improves as M grows.",
            f"{change} from the least M > 0 to the largest",
            BETTER,
        ).judged(_with_steps(study, "scaling", partial(effects.improvement, metric=compared, over="few")))
        yield Hypothesis(
            f"{letter}-{metric}-linear-in-root-M",
            source,
            f"The {words} is linear in 1/√M.",
            "exponent p of the best fit a + b/M^p",
            near(0.5),
        ).judged(
            _with_steps(study, "scaling", partial(effects.exponent_in_M, metric=metric)),
            _fit_quality(study["scaling"], metric),
        )
        yield Hypothesis(
            f"{letter}-{metric}-better-than-M0",
            f"Control for {source}",
            f"The {words} is better with unlabeled data than without, at the same λ and η.",
            f"{change} from M = 0 to the largest M",
            BETTER,
        ).judged(_with_steps(study, "scaling", partial(effects.improvement, metric=compared, over="none")))
    yield Hypothesis(
        "b-error-better-than-supervised",
        "Control for Fig. 5",
        "Self-training gives a lower error than plain supervised training at its best step size.",
        "relative fall in error from supervised training to the largest M",
        BETTER,
    ).judged(_with_steps(study, "scaling", lambda cube: effects.over_supervised(cube, study["supervised"])))


def _fit_quality(cube: xr.Dataset | None, metric: str) -> str:
    if cube is None or (cube["M"] > 0).sum() < 3:
        return ""
    quality = scaling_fit(cube, metric)["r_squared"].to_series().dropna()
    return f"A line in 1/√M has R² = {quality.min():.2f} to {quality.max():.2f}." if len(quality) else ""


def _spread(study: PaperCubes) -> Iterator[Claim]:
    for name, side, claim, region in (
        ("d-wider-inputs-slow", "above", "δ̃ above 1 slows convergence.", BETTER),
        (
            "d-narrower-inputs-harmless",
            "below",
            "δ̃ below 1 leaves the convergence rate almost unchanged.",
            UNCHANGED,
        ),
    ):
        measure = (
            f"relative fall in speed, −ln(rate), from δ̃ = 1 to the furthest δ̃ {side} it that does not diverge"
        )
        estimates = _with_steps(study, "spread", partial(effects.slowdown, side=side))
        yield Hypothesis(name, "Fig. 7", claim, measure, region).judged(estimates)


def _weight(study: PaperCubes) -> Iterator[Claim]:
    def compared(measure: Measure) -> dict[str, Estimate]:
        estimates = _with_steps(study, "weight", lambda cube: measure(cube and cube.isel(M=[-1])))
        for name, cube in study.slices("weight-steps", "eta", "M"):
            if name == f"{study.step('weight')}, M = 0":
                estimates[name] = measure(cube)
        return estimates

    note = "An error above 1, or a diverged trial, counts as 1."
    yield Hypothesis(
        "e-error-falls-with-lam",
        "Fig. 8",
        "The error falls as λ̂ grows, up to a limit.",
        "relative fall in error from the least λ to the best",
        BETTER,
    ).judged(compared(partial(effects.excess_at_lam, end=0)), note)
    yield Hypothesis(
        "e-lam-has-a-limit",
        "Fig. 8",
        "Past that limit, the error rises again.",
        "relative fall in error from the largest λ to the best",
        BETTER,
    ).judged(compared(partial(effects.excess_at_lam, end=-1)), note)
    yield Hypothesis(
        "e-limit-grows-with-N",
        "Fig. 8",
        "The best λ̂ grows with N.",
        "the best λ at the largest N less that at the least",
        Region(low=0),
    ).judged(compared(effects.growth_of_best_lam), note)


def _phase(study: PaperCubes) -> Iterator[Claim]:
    yield Hypothesis(
        "f-labels-linear-in-d",
        "Fig. 9",
        "The number of labels needed to recover W* is linear in d.",
        "exponent of d in the N at which half of the trials succeed",
        near(1),
    ).judged(_with_steps(study, "phase", effects.exponent_in_d))

    plain = dict(study.slices("phase-supervised", "eta"))
    step = study.step("phase")
    phase = study["phase"]
    estimates = {f"{step} against λ = 1": effects.labels_saved(phase, plain.get(step))}
    for name, cube in study.slices("phase-steps", "eta"):
        estimates.setdefault(f"{name} against λ = 1", effects.labels_saved(cube, plain.get(name)))
    estimates[f"{step} against M = 0 with the same λ"] = effects.labels_saved(phase, phase)
    estimates[f"{step} against λ = 1 at its best η"] = effects.labels_saved(phase, study["phase-supervised"])
    yield Hypothesis(
        "f-unlabeled-saves-labels",
        "Fig. 9",
        "Unlabeled data lowers the number of labels needed to recover W*.",
        "relative fall in the N at which half of the trials succeed",
        BETTER,
    ).judged(estimates)


def _theorem(study: PaperCubes) -> Iterator[Claim]:
    def compared(measure: Measure) -> dict[str, Estimate]:
        return _with_steps(study, "scaling", measure) | _by(study, "limit", measure, "relabel", "N")

    note = "These settings lie far outside the theorem's hypotheses, so they can neither prove nor refute it."
    yield Hypothesis(
        "theorem-1-limit",
        "Theorem 1",
        "Training ends near W^[λ̂] = λ̂W* + (1−λ̂)W⁰.",
        "share of the start's distance to W^[λ̂] that training closes",
        Region(low=0.5),
    ).judged(compared(effects.approach_to_limit), note)
    yield Hypothesis(
        "theorem-1-beats-start",
        "Theorem 1",
        "Training ends closer to W* than it started.",
        "relative fall in error from the start",
        BETTER,
    ).judged(compared(effects.over_start), note)


def _tensor(study: PaperCubes) -> Iterator[Claim]:
    yield Hypothesis(
        "tensor-error-falls-with-N",
        "Appendix I, corrected",
        "Tensor initialization gets closer to W* as N grows.",
        "relative fall in its error from the least N to the largest",
        BETTER,
    ).judged(_by(study, "tensor-error", effects.fall_with_N, "init_rounds"))
    yield Hypothesis(
        "tensor-beats-random",
        "Appendix I, corrected",
        "Training recovers W* more often from a tensor start than from a random one.",
        "difference in the share of trials that reach error 0.01",
        BETTER,
    ).judged(dict(reversed(_by(study, "tensor-success", effects.extra_successes, "N", "eta").items())))


def _variants(study: PaperCubes) -> Iterator[Claim]:
    measure = partial(effects.improvement, metric="generalization_error", over="none")
    for name, source, claim, axes in (
        ("noise", "Control", "With noisy labels or frozen pseudo-labels", ("noise", "relabel", "eta")),
        ("sigmoid", "Appendix J", "With a sigmoid, under squared loss or cross-entropy", ("labels", "eta")),
        ("signed", "Appendix K", "With a top layer of signs", ("eta",)),
    ):
        estimates = _by(study, name, measure, *axes)
        yield Hypothesis(
            f"{name}-better-than-M0",
            f"Control for {source}",
            f"{claim}, unlabeled data gives a lower generalization error than none.",
            "relative fall in generalization error from M = 0 to the largest M",
            BETTER,
        ).judged(estimates, _against_start(study[name]))


def _noise(study: PaperCubes) -> Iterator[Claim]:
    plain = dict(study.slices("noise-supervised", "noise"))
    estimates = {
        name: effects.over_supervised(cube, plain.get(name.partition(",")[0]), "generalization_error")
        for name, cube in study.slices("noise", "noise", "relabel", "eta")
    }
    yield Hypothesis(
        "noise-better-than-supervised",
        "Control",
        "With noisy labels or frozen pseudo-labels, self-training generalizes better than "
        "plain supervised training.",
        "relative fall in generalization error from supervised training at its best step size",
        BETTER,
    ).judged(estimates, _against_start(study["noise"]))


def _against_start(cube: xr.Dataset | None) -> str:
    """A gain over M = 0 may only be less harm."""
    if cube is None:
        return ""
    cells = cube.isel(M=-1)
    worse = cubes.measured(cells, "error").mean("trial") > cubes.measured(cells, "initial_error").mean(
        "trial"
    )
    if not worse.any():
        return ""
    return (
        f"In {int(worse.sum())} of {worse.size} settings, self-training ends further from W* than it started."
    )
