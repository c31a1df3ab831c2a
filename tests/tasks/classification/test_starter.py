"""The first config for a user's file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from in_process import command

from selftrain.core.errors import UserError
from selftrain.tasks.classification.starter import starter_config


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(labeled, unlabeled=0, name="data.csv", target="Class"):
    labels = [*("abc" * labeled)[:labeled], *[None] * unlabeled]
    x = np.random.default_rng(0).normal(size=len(labels))
    pd.DataFrame({"size": x, "sign": np.where(x > 0, "up", "down"), target: labels}).to_csv(name)
    return Path(name)


def experiment(text):
    (settings,) = yaml.safe_load(text)["experiments"].values()
    return settings


@pytest.mark.parametrize(
    ("labeled", "unlabeled"), [(6, 0), (6, 1), (10, 3), (150, 0), (60, 2000), (1000, 10), (4000, 30_000)]
)
def test_the_sweep_fits_the_rows(labeled, unlabeled):
    settings = experiment(starter_config(table(labeled, unlabeled), None)[0])
    N, M, rest = settings["N"], settings["M"], labeled - round(labeled / 4)
    assert (N == "all") == (labeled == 60)  # so that new labels are used
    N = rest if N == "all" else N
    assert 3 <= N <= rest
    assert M[-1] == min(unlabeled + rest - N, 20_000) > 0
    assert all(2 <= ratio <= 4 for ratio in np.divide(M[1:], M[:-1]))
    assert len(M) == 3 or M[-1] < 27


def test_it_says_how_the_table_was_read():
    said = " ".join(starter_config(table(30, 12), None)[1])
    for fact in (
        "'Class' is taken as",
        "30 labeled",
        "12 unlabeled",
        "a (10)",
        "'sign'",
        "an index",
        "commas",
    ):
        assert fact in said


@pytest.mark.parametrize("target", ["no", "1e3", "a: b # c", 'größe "\\'])
def test_odd_names_survive_yaml(target):
    path = table(30, name="my #1: données.csv", target=target)
    settings = experiment(starter_config(path.absolute(), target)[0])
    assert (settings["dataset"], settings["target"]) == (path.name, target)


def test_images_get_few_trials_even_if_all_are_alike():
    np.savez("store.npz", x=np.zeros((40, 8, 8), np.uint8), y=np.arange(40) % 2)
    text = starter_config(Path("store.npz"), None).text
    assert list(yaml.safe_load(text)["experiments"]) == ["my-data"]
    assert (experiment(text)["algorithm"], experiment(text)["trials"]) == ("auto", 5)


def test_a_setting_that_reading_needed_is_written_down():
    Path("a.csv").write_text("a,label\n" + "0.5,-1\n0.7,0\n0.1,1\n" * 5)
    assert experiment(starter_config(Path("a.csv"), None, minus_one="class")[0])["minus_one"] == "class"


def test_it_asks_for_a_target_and_for_enough_labels():
    with pytest.raises(UserError, match=r"--target.*'churned'"):
        starter_config(table(30, target="churned"), None)
    with pytest.raises(UserError, match="too few"):
        starter_config(table(3), None)
    assert starter_config(table(3, 50), None).needs_labels


def test_init_takes_each_setting_that_a_refusal_may_name_and_plan_accepts_them(tmp_path):
    Path("a.data").write_text(
        "".join(f"r{i},01/02/{2000 + i},0{i % 3},{i}x,{'ab'[i % 2]}\n" for i in range(40))
    )
    with pytest.raises(UserError, match="date_order"):
        command(tmp_path, "init", "--data", "a.data")
    options = "--header false --date-order dmy --types column_3=category --id column_1 --ignore column_4"
    said = command(tmp_path, "init", "--data", "a.data", *options.split())
    assert "1 date column: 'column_2'" in said and "1 categorical column: 'column_3'" in said
    settings = experiment(Path("config.yaml").read_text())
    assert (settings["header"], settings["types"]) == (False, {"column_3": "category"})
    assert "Units to compute" in command(tmp_path, "plan")
