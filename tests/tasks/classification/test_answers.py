"""Scores that hold in use."""

import json
import shutil
from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import pytest
from project import ROOT

from selftrain.core.errors import UserError
from selftrain.core.streams import stream_key
from selftrain.io import groups
from selftrain.io.dataset import Dataset
from selftrain.io.formats import ReadOptions
from selftrain.io.loader import load_dataset
from selftrain.io.schema import Schema
from selftrain.io.split import split_of
from selftrain.pipeline.config.yaml_file import read as read_config
from selftrain.semi_supervised import drift
from selftrain.tasks.classification.scores import gain_error

pytestmark = pytest.mark.usefixtures("blank_figures", "rough_shares")

CASES = ROOT / "tests/fixtures/answers"


def answered(folder, settings):
    in_process.run(folder, {"a": settings}, only=in_process.TO_FIGURES)
    return json.loads((folder / "results/a/answer.json").read_text())


def started(folder, case):
    shutil.copy(CASES / f"{case}.csv", folder / "t.csv")
    in_process.command(folder, "init", "--data", "t.csv")
    settings = read_config(folder / "config.yaml")["experiments"]["t"]
    return settings | {"M": settings["M"][-1], "trials": 4}


@pytest.mark.usefixtures("one_fold")
def test_init_finds_the_groups_and_the_score_falls_to_chance(tmp_path):
    settings = started(tmp_path, "groups")
    assert (settings["groups"], settings["algorithm"]) == ("patient_id", "auto")
    answer = answered(tmp_path, settings)
    assert answer["score"] < 0.75 and answer["warnings"] == []
    del settings["groups"]
    found = in_process.plan(tmp_path, {"a": settings})
    assert "looks like a group" in " ".join(found.warnings()) and not any(found.pending["a"].values())
    for off in (None, "none"):
        assert in_process.plan(tmp_path, {"a": settings | {"groups": off}}).pending["a"]["train"]


def test_a_shifted_column_is_named():
    assert "most in 'x0'." in drift.difference(load_dataset(ReadOptions(dataset=CASES / "shift.csv")))


def test_a_pool_with_classes_of_its_own_is_said_to_differ(tmp_path):
    answer = answered(tmp_path, started(tmp_path, "new-classes") | {"trials": 2})
    assert answer["warnings"] == ["pool_differs"] and "on rows like the labeled" in answer["findings"][0]


def test_pools_that_do_not_differ_are_seldom_flagged():
    flagged = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.integers(3 if seed % 2 else 1000, size=(250, 4)).astype(np.float32)
        y = np.where(np.arange(250) < 50, x[:, 0] > x[:, 1], -1)
        flagged += drift.PoolComparison(
            Dataset(Schema("vectors"), x, y, [0, 1], [], np.zeros(250, bool), y)
        ).differ()
    assert flagged == 0


def visits(folder, **columns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(150, size=200) / 7, "who": rng.integers(25, size=200)})
    table["day"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=200), "D")).strftime(
        "%d/%m/%Y"
    )
    table = table.assign(label=np.where(np.arange(200) < 120, rng.choice(["a", "b"], 200), "")).assign(
        **columns
    )
    table.to_csv(folder / "t.csv", index=False)
    return table


@pytest.mark.parametrize("trial", range(3))
@pytest.mark.parametrize(
    "setting", [{"groups": "who", "ignore": ()}, {"time": "day"}, {"ignore": ("who", "day")}]
)
def test_no_group_duplicate_or_later_row_is_trained_on(tmp_path, setting, trial):
    table = visits(tmp_path)
    data = load_dataset(ReadOptions(dataset=tmp_path / "t.csv", **{"ignore": ("who",)} | setting))
    rows = split_of(data, stream_key(0, trial, ""), held_out=30, N=60)
    assert 20 <= len(rows.test) <= 30 and len(rows.labeled) == 60 and "who" not in data.x
    seen, prints = np.concatenate([rows.labeled, rows.pool]), groups.fingerprints(data.x)
    assert not set(prints[seen]) & set(prints[rows.test])
    if "groups" in setting:
        assert not set(table.who[seen]) & set(table.who[rows.test])
    if "time" in setting:
        days = pd.to_datetime(table.day, dayfirst=True)
        assert days[seen[seen < 120]].max() < days[rows.test].min()


def test_repeated_coin_flips_score_chance_under_the_default_algorithm(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 60))).add_prefix("f").assign(label=rng.choice(["a", "b"], 60))
    pd.concat([table] * 4).to_csv(tmp_path / "t.csv", index=False)
    settings = {"task": "classification", "dataset": "t.csv", "N": 160, "M": 0, "trials": 4}
    assert in_process.cube(tmp_path, settings).accuracy.mean() < 0.7


def test_a_split_by_time_is_the_same_in_every_trial(tmp_path):
    visits(tmp_path)
    settings = {"task": "classification", "dataset": "t.csv", "time": "day", "trials": 2}
    assert in_process.cube(tmp_path, settings).fixed_test.item() == 1


@pytest.mark.parametrize(
    ("settings", "copies"), [({}, 4), ({}, 1.2), ({"ignore": ("patient_id",)}, 4), ({"id": "patient_id"}, 4)]
)
def test_a_group_is_found_wherever_its_column_went_and_however_it_is_spelled(tmp_path, settings, copies):
    rng, who = np.random.default_rng(0), (np.arange(120) / copies).astype(int)
    spellings = ["P-{:03}", "p{}", " P {} ", "P{:03}"]
    names = [spellings[row % 4].format(number) for row, number in enumerate(who)]
    table = pd.DataFrame({"x": rng.normal(size=120), "patient_id": names, "label": rng.integers(2, size=120)})
    table.to_csv(tmp_path / "t.csv", index=False)
    data = load_dataset(ReadOptions(dataset=tmp_path / "t.csv", groups="auto", **settings))
    assert data.groups.tolist() == who.tolist() and list(data.x) == ["x"]


def test_rows_that_err_together_widen_the_error():
    hits, y = np.repeat([True, False] * 5, 20), np.arange(200) % 2
    alone, together = (gain_error(hits * 1.0, y, blocks) for blocks in (None, np.arange(200) // 20))
    assert (alone, together) == pytest.approx((0.5 / 199**0.5, 0.5 / 3))


@pytest.mark.parametrize(
    ("settings", "columns", "cause"),
    [
        ({"groups": "whom"}, {}, "`groups` is 'whom'.*Did you mean 'who'"),
        ({"groups": "label"}, {}, "is the `target`"),
        ({"groups": "who"}, {"who": 1}, "cannot be split"),
        ({"time": "day"}, {"day": "2024-01-31"}, "cannot be split"),
        ({"time": "day"}, {"day": "soon"}, "should hold dates"),
        ({"groups": "who", "dataset": "digits"}, {}, "no table"),
        ({"labels_file": "none.csv"}, {}, "there is no file"),
        ({"previous_export": "."}, {}, "`selftrain label` takes its place"),
    ],
)
def test_what_cannot_be_split_or_found_is_refused(tmp_path, settings, columns, cause):
    visits(tmp_path, **columns)
    with pytest.raises(UserError, match=cause):
        in_process.plan(Path(tmp_path), {"a": {"task": "classification", "dataset": "t.csv"} | settings})


def test_a_measurement_or_a_plain_category_is_no_group(tmp_path):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 60, 300)
    table = pd.DataFrame({"age": age, "city": rng.choice(list("abcdefghijkl"), 300), "label": age > 40})
    table.to_csv(tmp_path / "t.csv", index=False)
    assert load_dataset(ReadOptions(dataset=tmp_path / "t.csv", groups="auto")).groups is None
    table.assign(batch=rng.permutation(40)[age - 20] * 3).to_csv(tmp_path / "t.csv", index=False)
    assert load_dataset(ReadOptions(dataset=tmp_path / "t.csv", groups="auto")).groups_name == "batch"
