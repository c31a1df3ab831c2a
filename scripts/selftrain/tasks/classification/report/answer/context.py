"""What the rest of a sweep adds to the answer."""

import pandas as pd
import xarray as xr

from selftrain.stats import cubes
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.verdict import Answer, judged, through

OUTCOMES = {
    "gain": "a gain",
    "loss": "a loss",
    "no gain": "no gain",
    "too little evidence": "too little evidence",
}


def context(cube: xr.Dataset, answer: Answer) -> list[str]:
    """The verdicts along N, along M and in the other settings, at the confidence of the answer's own."""
    if answer.cell["M"] == 0:
        return []
    others = [axis for axis in cubes.axes(cube) if axis not in ("M", "N")]
    sentences = []
    if cube.sizes["N"] > 1:
        sentences.append(_along(cube, answer, "N", "By the number of labels"))
    if answer.verdict != "gain":
        sentences.append(_along(cube, answer, "M", "With fewer unlabeled rows"))
    if answer.compared > 1:
        rivals = judged(through(cube, answer.cell, *others), answer.compared)
        sentences += [_tally(rivals[rivals["pairs"] > 0]), _better_baseline(cube, answer, rivals)]
    return [sentence for sentence in sentences if sentence]


def _along(cube: xr.Dataset, answer: Answer, axis: str, opening: str) -> str | None:
    table = judged(through(cube, answer.cell, axis), answer.compared)
    gained = table[table["verdict"] == "gain"]
    if len(table) < 2 or (axis == "M" and gained.empty):
        return None
    clauses = []
    for verdict, words in OUTCOMES.items():
        rows = table[(table["verdict"] == verdict) & (table["pairs"] > 0)].to_dict("records")
        if levels := [f"{row[axis]} ({phrases.points(row['gain'])})" for row in rows]:
            clauses.append(f"{words} at {axis} = {', '.join(levels)}")
    return f"{opening}, in points, there is {'; '.join(clauses)}." if clauses else None


def _tally(rivals: pd.DataFrame) -> str | None:
    counts = rivals["verdict"].value_counts()
    if len(counts) < 2:
        return None
    clauses = [f"{words} in {counts[verdict]}" for verdict, words in OUTCOMES.items() if verdict in counts]
    return f"Of the {len(rivals)} settings at the largest M and N, there is {', '.join(clauses)}."


def _better_baseline(cube: xr.Dataset, answer: Answer, rivals: pd.DataFrame) -> str | None:
    """A gain for one model is no reason to use it if another does better without unlabeled rows."""
    better = rivals[rivals["baseline"] > rivals["self_trained"].max()]
    if answer.verdict != "gain" or better.empty:
        return None
    best = better.nlargest(1, "baseline").to_dict("records")[0]
    return (
        f"Labeled rows alone score higher still at {phrases.setting(cube, best, 'M', 'N')}: "
        f"{phrases.percent(best['baseline'])}."
    )
