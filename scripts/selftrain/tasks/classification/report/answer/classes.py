"""Each class's recall beside the baseline's, and the classes that are lost."""

import pandas as pd
import xarray as xr

from selftrain.core.text import as_typed, counted
from selftrain.stats import baselines, cubes
from selftrain.stats.summary import statistics
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.datasets import pool_of
from selftrain.tasks.classification.report.answer.verdict import Answer, through

NEVER_FOUND = 0.01  # a mean recall below this
MOST_NAMED = 4
FEWEST_JUDGED = 5  # random rows of a class, before anything is said of its recall


def recalls(cube: xr.Dataset) -> pd.DataFrame:
    """One row for each cell and class that has test rows: the mean `baseline_recall` and `recall`.

    A class has `collapsed` if it keeps at most half of the baseline's recall.
    """
    before, after = (statistics(values)["mean"] for values in baselines.scores(cube, "recall"))
    means = xr.Dataset({"baseline_recall": before, "recall": after})
    table = means.to_dataframe(dim_order=[*cubes.axes(cube), "class"]).dropna(subset="recall").reset_index()
    is_ever_found = table["baseline_recall"] >= NEVER_FOUND
    return table.assign(collapsed=is_ever_found & (table["recall"] <= table["baseline_recall"] / 2))


def class_warnings(cube: xr.Dataset, answer: Answer, *, self_trained: bool) -> dict[str, str]:
    """`self_trained` says which model is advised."""
    if not baselines.has_baseline(cube, "recall"):
        return {}
    if scoring := pool_of(cube)["scoring"]:  # the same few rows in every trial
        cube = cube.isel({"class": [rows >= FEWEST_JUDGED for rows in scoring]})
    own = recalls(through(cube, answer.cell))
    everywhere = recalls(cube)
    sentences = {}
    collapsed = own[own["collapsed"]]
    if len(collapsed):
        sentences["recall_collapses"] = f"Under self-training, recall collapses for {_listed(collapsed)}."
    missed = own[
        (own["baseline_recall"] < NEVER_FOUND) & ((own["recall"] < NEVER_FOUND) | (not self_trained))
    ]
    if len(missed):
        sentences["class_never_found"] = (
            f"The model all but never finds {_listed(missed)}. More labels are the likeliest remedy."
        )
    elsewhere = everywhere[everywhere["collapsed"] & ~everywhere["class"].isin(collapsed["class"])]
    if len(elsewhere):
        worst = elsewhere.loc[[(elsewhere["baseline_recall"] - elsewhere["recall"]).idxmax()]]
        cells = len(elsewhere.drop_duplicates(cubes.axes(cube)))
        sentences["recall_collapses_elsewhere"] = (
            f"Recall collapses in {counted(cells, 'other setting')}, most for "
            f"{_listed(worst)} at {phrases.setting(cube, worst.to_dict('records')[0])}."
        )
    return sentences


def collapse(cube: xr.Dataset) -> dict[str, str]:
    """A warning if some fits give one class to nearly every test row."""
    if "recall" not in cube:
        return {}
    recall = cubes.measured(cube, "recall")
    is_found = recall >= NEVER_FOUND
    has_collapsed = (is_found.sum("class") == 1) & (recall > 1 - NEVER_FOUND).any("class")
    counts = (has_collapsed & (recall.count("class") > 1)).sum("trial")
    if not counts.any():
        return {}
    worst = counts.argmax(...)
    setting = phrases.setting(
        cube, {str(axis): cube[axis][position].item() for axis, position in worst.items()}
    )
    others = int((counts > 0).sum()) - 1
    sentence = (
        f"The fit collapsed to one class in {int(counts.max())} of {counted(cube.sizes['trial'], 'trial')}"
        f"{f' at {setting}' if setting else ''}: it gives that class to nearly every test row."
    )
    return {
        "one_class": sentence
        + (f" That also happens in {counted(others, 'other setting')}." if others else "")
    }


def _listed(table: pd.DataFrame) -> str:
    names = [
        f"class “{as_typed(row['class'])}” (labeled-only {phrases.percent(row['baseline_recall'])}, "
        f"self-trained {phrases.percent(row['recall'])})"
        for row in table.sort_values("recall", kind="stable").head(MOST_NAMED).to_dict("records")
    ]
    return ", ".join(names) + (f" and {len(table) - MOST_NAMED} more" if len(table) > MOST_NAMED else "")


def confusions(cube: xr.Dataset, answer: Answer, *, self_trained: bool) -> pd.DataFrame:
    """For each true `class` that has test rows, the `share` of them that is `predicted` as each class.

    It is empty if the cube has no confusion matrix.
    """
    name = "confusion" if self_trained else "baseline_confusion"
    if name not in cube:
        return pd.DataFrame(columns=["class", "predicted", "rows", "share"])
    counts = cubes.measured(through(cube, answer.cell), name).sum([*cubes.axes(cube), "trial"])
    table = counts.rename("rows").to_dataframe(dim_order=["class", "predicted"]).reset_index()
    tested = table.groupby("class")["rows"].transform("sum")
    return table.assign(share=table["rows"] / tested)[tested > 0]


def commonest_mistake(table: pd.DataFrame) -> list[str]:
    """From `confusions`."""
    mistakes = table[(table["class"] != table["predicted"]) & (table["rows"] > 0)]
    return [
        f"The commonest mistake is to take “{as_typed(row['class'])}” for “{as_typed(row['predicted'])}”, "
        f"in {phrases.percent(row['share'])} of that class's test rows."
        for row in mistakes.sort_values("rows", ascending=False, kind="stable").head(1).to_dict("records")
    ]
