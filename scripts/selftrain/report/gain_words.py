"""Says in which settings unlabeled data helped, hurt or made no clear difference."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.text import listed, percent, rounded
from selftrain.report.sections import place
from selftrain.stats import cubes
from selftrain.stats.estimates import NEGATIVE, POSITIVE, Estimate

MOST_NAMED = 3  # levels of an axis


@dataclass(frozen=True)
class Comparison:
    """`cells` has each one's gain, and whether it is clearly `_better` or `_worse` than its control."""

    cube: xr.Dataset
    metric: str
    cells: pd.DataFrame

    @property
    def better(self) -> pd.DataFrame:
        return self.cells[self.cells["_better"]]

    @property
    def worse(self) -> pd.DataFrame:
        return self.cells[self.cells["_worse"]]

    @property
    def alike(self) -> pd.DataFrame:
        return self.cells[~self.cells["_better"] & ~self.cells["_worse"]]

    def verdict(self, subject: str = "Unlabeled data") -> str:
        """One sentence."""
        verbs = {"helped": self.better, "hurt": self.worse, "made no clear difference": self.alike}
        groups = {verb: cells for verb, cells in verbs.items() if len(cells)}
        count = len(self.cells)
        if count == 1:
            (row,) = self.cells.to_dict("records")
            gain = Estimate.from_columns(row, "gain")
            is_at_floor = len(self.alike) and (gain.lies_in(POSITIVE) or gain.lies_in(NEGATIVE))
            return f"{subject} {next(iter(groups))}" + ("." if is_at_floor else f": {self._size(row)}.")
        if len(groups) == 1:
            every = "any of the" if len(self.alike) else "all"
            clauses = [f"{next(iter(groups))} in {every} {count:,} settings"]
        else:
            tally = [f"{verb} in {len(cells):,}" for verb, cells in groups.items()]
            tally[0] += f" of the {count:,} settings"
            clauses = self._by_one_axis(groups) or tally
        if len(self.better):
            clauses[0] += self._at_best(_largest(self.better, 1))
        if len(clauses) > 1:
            clauses[-1] = f"and {clauses[-1]}"
        return f"{subject} {', '.join(clauses)}."

    def _at_best(self, row: dict[Any, Any]) -> str:
        words = cubes.words(self.cube, self.metric)
        if "control_mean" in row:
            return f", at best taking the {words} {self._change(row)}"
        if _failures(row):
            return ""
        return f", improving the {words} by up to {self._number(row['gain'])}{self._unit}"

    @property
    def _unit(self) -> str:
        """Of a difference."""
        return " points" if cubes.is_share(self.cube, self.metric) else ""

    def _by_one_axis(self, groups: dict[str, pd.DataFrame]) -> list[str]:
        """A clause for each outcome, if the value of one axis alone decides it."""
        for axis in self.cells.columns.intersection(cubes.swept_axes(self.cube)):
            levels = {verb: cells[axis].unique().tolist() for verb, cells in groups.items()}
            sizes = [len(values) for values in levels.values()]
            if sum(sizes) == self.cells[axis].nunique() and max(sizes) <= MOST_NAMED:
                return [
                    f"{verb} {listed([place(self.cube, {axis: level}).strip() for level in values])}"
                    for verb, values in levels.items()
                ]
        return []

    def sizes(self) -> list[str]:
        """The largest gain and the largest loss, among several cells."""
        sentences = []
        for verb, cells, sign in (("helped", self.better, 1), ("hurt", self.worse, -1)):
            if len(cells) and len(self.cells) > 1:
                row = _largest(cells, sign)
                sentences.append(f"It {verb} most{place(self.cube, row)}: {self._size(row)}.")
        if sentences and len(self.better) + len(self.worse) <= len(self.cells) / 5:
            sentences[-1] += " Among so many settings, one in twenty may seem to differ by chance."
        return sentences

    def _size(self, row: dict[Any, Any]) -> str:
        if share := _failures(row):
            arm = "with" if row["_failing"] > 0 else "without"
            return f"{percent(share)} of the trials diverge or blow up only {arm} unlabeled data"
        if pd.isna(row["ci_low"]):
            return "too many trials diverge to tell"
        gain = Estimate.from_columns(row, "gain")
        noun = "gain"
        if gain.value < 0:
            noun, gain = "loss", -gain
        value, low, high = map(self._number, (gain.value, gain.low, gain.high))
        size = f"a {noun} of {value}{self._unit} (95% interval {low} to {high})"
        words = cubes.words(self.cube, self.metric)
        return (
            f"the {words} went {self._change(row)}, {size}" if "control_mean" in row else f"{size} in {words}"
        )

    def _change(self, row: dict[Any, Any]) -> str:
        unit = "%" if cubes.is_share(self.cube, self.metric) else ""
        before, after = self._number(row["control_mean"]), self._number(row["self_trained_mean"])
        return f"from {before}{unit} to {after}{unit}"

    def _number(self, value: float) -> str:
        """A share is in percent, to a tenth unless it is smaller."""
        if not cubes.is_share(self.cube, self.metric):
            return rounded(value)
        return f"{100 * value:.1f}" if abs(value) >= 0.01 else rounded(100 * value, 2)


def _largest(cells: pd.DataFrame, sign: int) -> dict[Any, Any]:
    return max(cells.to_dict("records"), key=lambda row: (_failures(row), sign * row["gain"]))


def _failures(row: dict[Any, Any]) -> float:
    return abs(row["_failing"]) if row.get("_decided") else 0.0
