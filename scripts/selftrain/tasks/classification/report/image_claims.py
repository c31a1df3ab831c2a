"""The one-hidden-layer paper's claims on CIFAR-10: its Figures 1, 10 and 11."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from selftrain.plots.analyses import scaling_chart
from selftrain.plots.spec import Chart, ChartBuilder
from selftrain.report.studies import Cubes, StudyCubes, Work
from selftrain.report.trends import LEAST_R_SQUARED
from selftrain.stats import cubes, fits, sweeps
from selftrain.stats.claims import Claim, Hypothesis
from selftrain.stats.estimates import NEGATIVE, POSITIVE, Estimate, Region
from selftrain.stats.intervals import t_interval
from selftrain.stats.summary import overlap, summarize

ROLES = ("pool",)
FEWEST_TRIALS = 3  # each of which has a curve of its own, so that all intervals are t intervals
METHODS = {"weighted": "the paper's method", "noisy_student": "noisy_student"}
LINEAR = Region(low=LEAST_R_SQUARED)
HYPOTHESES = (
    Hypothesis("gain", "Fig. 1", "unlabeled images raise the accuracy", "points at the largest M", POSITIVE),
    Hypothesis("trend", "Fig. 10", "the gain grows with M", "slope of the gain in 1/√M", NEGATIVE),
    Hypothesis("linear", "Fig. 10", "the gain is linear in 1/√M", "R² of a trial's line", LINEAR),
    Hypothesis("rate", "Fig. 11", "the loss falls faster as M grows", "slope of the rate in 1/√M", POSITIVE),
    Hypothesis("rate-linear", "Fig. 11", "the rate is linear in 1/√M", "R² of a trial's line", LINEAR),
)
SCALE = "The paper has 50,000 labels, 500,000 further images and a WRN-28-10. This study is far smaller."
NOT_RUN = Estimate(obstacle="it needs this method at three values of M, and no other axis")


def prepare(cubes: Cubes, workers: int) -> Work:
    cube = _in_points(StudyCubes(cubes)["pool"])
    return partial(claims, cube), _figures(cube)


def _in_points(cube: xr.Dataset | None) -> xr.Dataset | None:
    """The cells with M > 0, with `improvement` and `percent_right`. None if they give no curve."""
    if cube is None or "algorithm" not in cube.dims or set(cubes.swept_axes(cube)) - {"algorithm", "M"}:
        return None
    cube = cube.isel(M=cubes.arms(cube)[1])
    if cube.sizes["M"] < 3:
        return None
    improvement = 100 * (cube["accuracy"] - cube["baseline_accuracy"])
    return cube.assign(
        improvement=improvement.drop_attrs(deep=False).assign_attrs(long_name="gain in accuracy (points)"),
        percent_right=(100 * cube["accuracy"]).drop_attrs(deep=False).assign_attrs(long_name="accuracy (%)"),
    )


def _gain(method: xr.Dataset) -> Estimate:
    gain = sweeps.paired_gain(method.isel(M=[-1]), "accuracy").squeeze()
    if not gain["pairs"]:
        return Estimate(obstacle="no trial has a result")
    value, low, high = (100 * gain[name].item() for name in ("gain", "ci_low", "ci_high"))
    return Estimate(value, low, high, int(gain["pairs"]))


def _lines(method: xr.Dataset, metric: str) -> tuple[Estimate, Estimate]:
    """The slope and the R² of a line in 1/√M, as the mean over the trials' own lines."""
    curves = cubes.measured(method, metric).transpose("M", ..., "trial").to_numpy()
    curves = curves.reshape(method.sizes["M"], -1)
    curves = curves[:, ~np.isnan(curves).any(axis=0)]
    trials = curves.shape[1]
    if trials < 2:
        return (Estimate(obstacle="fewer than two trials have a whole curve"),) * 2

    def mean(values: np.ndarray, most: float) -> Estimate:
        interval = t_interval(values.mean(), values.std(ddof=1), trials, overlap(method).max().item())
        return Estimate(float(interval.value), float(interval.low), min(float(interval.high), most), trials)

    _, slope, r_squared = fits.line(method["M"].to_numpy() ** -0.5, curves)
    return mean(slope, np.inf), mean(np.nan_to_num(r_squared), 1.0)


def _effects(method: xr.Dataset) -> dict[str, Estimate]:
    effects = {"gain": _gain(method)}
    effects["trend"], effects["linear"] = _lines(method, "improvement")
    effects["rate"], effects["rate-linear"] = _lines(method, "rate")
    return effects


def claims(cube: xr.Dataset | None) -> list[Claim]:
    judged = []
    for algorithm, words in METHODS.items():
        effects = {}
        if cube is not None and algorithm in cube["algorithm"]:
            effects = _effects(cube.sel(algorithm=[algorithm]))
        for general in HYPOTHESES:
            claim = f"Under {words}, {general.claim}."
            own = replace(general, id=f"{algorithm}-{general.id}", claim=claim, fewest_trials=FEWEST_TRIALS)
            judged.append(own.judged({f"algorithm = {algorithm}": effects.get(general.id, NOT_RUN)}, SCALE))
    return judged


def _figures(cube: xr.Dataset | None) -> Iterator[ChartBuilder]:
    if cube is not None:
        for name, metric in (("fig1", "improvement"), ("fig10", "percent_right"), ("fig11", "rate")):
            yield partial(_figure, cube, name, metric)


def _figure(cube: xr.Dataset, name: str, metric: str) -> Chart | None:
    summary = summarize(cube)
    if not summary[f"{metric}_count"].any():
        return None
    remark = "The paper's method is weighted."
    return scaling_chart(name, cube, summary, metric, sweeps.scaling_fit(cube, metric), remark)
