"""What more unlabeled data would bring, if the gain stayed linear in 1/√M."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.report.trends import LEAST_R_SQUARED
from selftrain.stats import baselines, cubes, fits
from selftrain.stats.estimates import NEGATIVE, POSITIVE, Estimate
from selftrain.stats.sweeps import dependable
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.verdict import Answer, through

FACTORS = (2, 10, np.inf)


@dataclass(frozen=True)
class Trend:
    """The least-squares line in 1/√M through the gains of the answer's setting.

    `cube` holds the cells that are fitted, and `gains` (M, trial) the trials that have a value in them all.
    """

    cube: xr.Dataset
    metric: str
    gains: xr.DataArray
    comparisons: int

    @property
    def M(self) -> np.ndarray:
        return self.gains["M"].to_numpy().astype(float)

    @property
    def r_squared(self) -> float:
        return float(fits.line(self.M**-0.5, self.gains.mean("trial").to_numpy()[:, None])[2][0])

    @property
    def is_clear(self) -> bool:
        """Whether the line's ends differ."""
        ends = self._weights(self.M[-1:]) - self._weights(self.M[:1])
        rise = Estimate.from_columns(self._combined(ends).iloc[0], "gain")
        return bool(rise.lies_in(POSITIVE) or rise.lies_in(NEGATIVE))

    def gain_at(self, M: np.ndarray) -> pd.DataFrame:
        """The line's `gain`, `ci_low` and `ci_high`. No gain can exceed the baseline's errors."""
        gains = self._combined(self._weights(M))
        before = baselines.scores(self.cube, self.metric)[0].isel(M=-1).mean().item()
        return gains.clip(upper=1 - before)

    def further_gain_at(self, M: np.ndarray) -> pd.DataFrame:
        """How far the line rises beyond the largest M that was run."""
        after = baselines.scores(self.cube, self.metric)[1].isel(M=-1).mean().item()
        return self._combined(self._weights(M) - self._weights(self.M[-1:])).clip(upper=1 - after)

    def _weights(self, M: np.ndarray) -> np.ndarray:
        """(new M, fitted M): the line's value is this weighted sum of the gains, in each trial too."""
        return np.vander(M**-0.5, 2) @ np.linalg.pinv(np.vander(self.M**-0.5, 2))

    def _combined(self, weights: np.ndarray) -> pd.DataFrame:
        means = self.gains.mean("trial").to_numpy()
        size = np.linalg.norm(weights, axis=1)
        sums = xr.DataArray(weights @ self.gains.to_numpy(), dims=("point", "trial"))
        # The test rows' error is partly common to every M and partly each one's own; this covers any mix.
        error = baselines.row_error(self.cube, self.metric).max(skipna=False).item()
        errors = xr.DataArray(error * np.maximum(size, abs(weights.sum(axis=1))), dims="point")
        largest = self.cube.isel(M=-1, drop=True).squeeze(drop=True)
        interval = baselines.gain_interval(largest, sums, errors, self.comparisons)
        misfit = np.linalg.norm(means - self._weights(self.M) @ means) / np.sqrt(len(means) - 2)
        gain = interval["mean"].to_numpy()
        margin = np.hypot(interval["ci_high"].to_numpy() - gain, 1.96 * misfit * size)
        return pd.DataFrame({"gain": gain, "ci_low": gain - margin, "ci_high": gain + margin})


@dataclass(frozen=True)
class Outlook:
    trend: Trend
    table: pd.DataFrame
    sentence: str


def outlook(cube: xr.Dataset, answer: Answer) -> Outlook | None:
    """None unless there is a gain that clearly changes with M, along a line through three values or more."""
    trend = _trend(cube, answer) if answer.verdict == "gain" else None
    if trend is None or not trend.r_squared >= LEAST_R_SQUARED or not trend.is_clear:
        return None

    M = trend.M[-1] * np.array(FACTORS)
    further = trend.further_gain_at(M).add_prefix("further_")
    table = pd.DataFrame({"kind": "extrapolation", **answer.cell, "M": M, "times_largest_M": FACTORS})
    table = table.join([trend.gain_at(M), further]).assign(metric=answer.metric, r_squared=trend.r_squared)
    clauses = [
        f"{phrases.points(row['gain'])} ({phrases.span(row['ci_low'], row['ci_high'])}) with "
        + (f"{factor}× the unlabeled rows" if np.isfinite(factor) else "no limit on them")
        for factor, row in zip(FACTORS, table.to_dict("records"), strict=True)
    ]
    sentence = (
        f"Extrapolation, not a measurement: if the gain stays linear in 1/√M (R² = {trend.r_squared:.2f} "
        f"over {len(trend.M)} values of M), it would be, in points with 95% intervals, {clauses[0]}, "
        f"{clauses[1]}, and {clauses[2]}; the last is {phrases.points(further['further_gain'].iloc[-1])} "
        f"beyond the line at M = {answer.cell['M']:,}."
    )
    return Outlook(trend, table, sentence)


def _trend(cube: xr.Dataset, answer: Answer) -> Trend | None:
    curve = through(cube, answer.cell, "M")
    others = [axis for axis in cubes.axes(cube) if axis != "M"]
    before, _ = baselines.scores(curve, answer.metric)
    gains = (dependable(curve, answer.metric) - before).squeeze(others, drop=True).transpose("M", "trial")
    usable = {"M": ((gains["M"] > 0) & (gains.count("trial") > 1)).to_numpy()}
    gains = gains.isel(usable).dropna("trial").compute()
    if gains.sizes["M"] < 3 or gains.sizes["trial"] < 2:
        return None
    return Trend(curve.isel(usable), answer.metric, gains, answer.compared)
