"""What a sweep shows, in a few plain sentences."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.report import cubes
from selftrain.report.summary import as_table


@dataclass(frozen=True)
class Effect:
    """A metric's mean at each level of `axis`, averaged over the same `matched` settings of the others."""

    axis: str
    means: pd.Series
    matched: int

    @property
    def size(self) -> float:
        return float(self.means.max() - self.means.min())


def findings(cube: xr.Dataset, summary: xr.Dataset) -> list[str]:
    """At most five sentences."""
    table = as_table(summary)
    sentences = [progress(table)]
    for metric in cubes.metrics(cube)[:1]:
        sentences += [_strongest_axis(cube, summary, metric), _extremes(cube, table, metric)]
    sentences += [divergence(cube, table), _capped(table)]
    return [sentence for sentence in sentences if sentence]


def _effect(means: xr.DataArray, axis: str) -> Effect | None:
    """Compare the levels that have results, over the settings that all of them share, if any."""
    by_level = means.transpose(..., axis).to_numpy().reshape(-1, means.sizes[axis])
    matched = pd.DataFrame(by_level, columns=means[axis].to_numpy()).dropna(axis=1, how="all").dropna()
    return Effect(axis, matched.mean(), len(matched)) if len(matched) and matched.shape[1] > 1 else None


def progress(table: pd.DataFrame) -> str | None:
    computed, total = table["trials_computed"].sum(), table["trials"].sum()
    if computed == total:
        return None
    return f"These results are partial: {computed:,} of {total:,} trials are computed."


def _strongest_axis(cube: xr.Dataset, summary: xr.Dataset, metric: str) -> str | None:
    swept = cubes.swept_axes(cube)
    effects = [found for axis in swept if (found := _effect(summary[f"{metric}_mean"], axis))]
    if not effects or (strongest := max(effects, key=lambda found: found.size)).size == 0:
        return None
    axis, means = strongest.axis, strongest.means

    def at(position: int) -> str:
        mean = cubes.number(means.iloc[position], _digits(means))
        return f"{mean} at {cubes.cell_name({axis: means.index[position]})}"

    first, last = sorted((int(means.argmin()), int(means.argmax())))
    verb = "ranges"
    if cubes.is_numeric(cube, axis) and (means.is_monotonic_increasing or means.is_monotonic_decreasing):
        verb = "rises" if means.is_monotonic_increasing else "falls"
    text = f"mean {cubes.words(cube, metric)} {verb} from {at(first)} to {at(last)}"
    if len(swept) == 1:
        text = f"The {text}"
    else:
        rivals = "swept settings" if len(effects) == len(swept) else "settings that can be compared"
        text = f"Of the {rivals}, {axis} matters most: the {text}"
        if strongest.matched > 1:
            text += f", averaged over {strongest.matched:,} combinations of the others"
        elif summary["trials"].size > cube.sizes[axis]:
            text += ", in the one combination of the others that allows it"
    if confounded := _also_changing(cube, summary, axis, [means.index[first], means.index[last]]):
        verb = "changes" if len(confounded) == 1 else "change"
        text += f" (note that {' and '.join(confounded)} also {verb} with {axis})"
    return f"{text}."


def _also_changing(cube: xr.Dataset, summary: xr.Dataset, axis: str, levels: list[object]) -> list[str]:
    """Settings that a rule derives from `axis`, such as an automatic step size, which may be the cause."""
    positions = [list(cube[axis].to_numpy()).index(value) for value in levels]
    changing = []
    for name in cubes.cell_variables(cube):
        if name.endswith("_used") and name != f"{axis}_used" and axis in summary[name].dims:
            one, other = (summary[name].isel({axis: position}, drop=True) for position in positions)
            if (abs(one - other) > 1e-6 * abs(one)).any():
                changing.append(name)
    return changing


def _extremes(cube: xr.Dataset, table: pd.DataFrame, metric: str) -> str | None:
    words = cubes.words(cube, metric)
    cells = table.dropna(subset=f"{metric}_mean")
    if cells.empty:
        return None
    means = cells[f"{metric}_mean"]
    # Records keep each column's type; a row of a numeric table would turn them all into floats.
    low, high = cells.loc[[means.idxmin(), means.idxmax()]].to_dict("records")

    def describe(cell: dict[str, float]) -> str:
        text = cubes.number(cell[f"{metric}_mean"], _digits(means))
        if place := cubes.cell_name({axis: cell[axis] for axis in cubes.swept_axes(cube)}):
            text += f" at {place}"
        if cell["trials_diverged"] and len(cells) > 1:
            text += f" (without {_trials(int(cell['trials_diverged']))} that diverged)"
        return text

    if len(cells) == 1:
        text = f"The mean {words} is {describe(low)}, over {_trials(low[f'{metric}_count'])}"
        if low[f"{metric}_count"] > 1:
            ends = [cubes.number(low[f"{metric}_ci_{end}"]) for end in ("low", "high")]
            text += f" (95% interval {ends[0]} to {ends[1]})"
        return f"{text}."
    if means.min() == means.max():
        return f"The mean {words} is {cubes.number(means.min())} in every cell that has results."
    better = cube[metric].attrs.get("better")
    good, bad = ("best", "worst") if better else ("lowest", "highest")
    first, second = (high, low) if better == "higher" else (low, high)
    text = f"The {good} mean {words} is {describe(first)}; the {bad} is {describe(second)}"
    if low[f"{metric}_ci_high"] >= high[f"{metric}_ci_low"]:
        text += "; their 95% intervals overlap"
    return f"{text}."


def divergence(cube: xr.Dataset, table: pd.DataFrame) -> str | None:
    diverged, computed = table["trials_diverged"], table["trials_computed"]
    if not diverged.any():
        return None
    if diverged.sum() == computed.sum():
        return "Every computed trial diverged, so there are no means."
    text = f"{share(diverged.sum(), computed.sum())} diverged"
    if cubes.swept_axes(cube):
        text += f", in {np.count_nonzero(diverged):,} of {len(table):,} cells"
        if lost := np.count_nonzero((diverged == computed) & (computed > 0)):
            text += f" (every trial in {lost:,} of them)"
    return f"{text}; the means leave them out."


def _capped(table: pd.DataFrame) -> str | None:
    count = round((table["share_hit_max_iterations"] * table["trials"]).sum())
    return f"{share(count, table['trials_computed'].sum())} stopped at max_iterations." if count else None


def _digits(means: pd.Series) -> int:
    """Enough significant digits to tell the lowest mean from the highest."""
    return next((n for n in range(3, 9) if cubes.number(means.min(), n) != cubes.number(means.max(), n)), 3)


def share(count: int, total: int) -> str:
    return f"{count:,} of {_trials(total)} ({cubes.percent(count / total)})"


def _trials(count: int) -> str:
    return f"{count:,} trial{'' if count == 1 else 's'}"
