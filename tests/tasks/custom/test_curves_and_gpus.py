"""A task of one's own that returns curves, or asks for GPUs."""

import os
from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import pytest

from selftrain import replay
from selftrain.core.errors import UserError
from selftrain.core.gpus import Gpu, Survey
from selftrain.pipeline.config.parser import parse_config
from selftrain.pipeline.plan.jobs import job_table
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import Site, cluster_site

pytestmark = pytest.mark.usefixtures("blank_figures")
SETTINGS = {"task": "mine:trial", "N": [2, 4], "trials": 2}
THREE = Survey(tuple(Gpu(index, "H100", 90, 8e10) for index in (2, 0, 1)))


def returning(result, parameters="seed, N"):
    Path("mine.py").write_text(f"import os, numpy as np\ndef trial({parameters}):\n    return {result}\n")


@pytest.mark.parametrize("shard_minutes", ["auto", 1e-6])
def test_a_list_becomes_a_variable_with_its_own_steps(tmp_path, shard_minutes):
    returning("{'loss': [N / (i + 1) for i in range(N)], 'last': 1, 'pair': np.array([N, 7])}")
    figures = {"f": {"x": "loss_step", "y": "loss", "hue": "N"}}
    cube = in_process.cube(
        tmp_path, SETTINGS, shard_minutes=shard_minutes, figures=figures, only=in_process.TO_REPORT
    )
    assert cube.loss.dims == ("N", "trial", "loss_step") and cube.metrics == "last"
    np.testing.assert_allclose(cube.loss[:, 0], [[2, 1, np.nan, np.nan], [4, 2, 4 / 3, 1]])
    assert cube.pair.sel(pair_step=0).values.tolist() == [[2, 2], [4, 4]]
    assert pd.read_csv("results/_figures/f.csv").centre.dropna().size == 6
    assert pd.read_csv("results/a/figures/loss.csv")["mean"].size == 6
    assert replay("results/a/cube.nc", trial=0, N=2) == {"loss": [2, 1], "last": 1, "pair": [2, 7]}
    assert in_process.cube(tmp_path, SETTINGS | {"N": 2}).sizes["loss_step"] == 2


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("{'loss': [1, 2]}", "only lists"),
        ("{'a': 1, 'loss': [[1], [2]]}", "a list of numbers"),
        ("{'a': 1, 'loss': ['1']}", "a list of numbers"),
        ("{'a': 1, 'loss': [1] if N == 2 else 1}", "loss as a list"),
        ("{'loss_step': 1, 'loss': [1]}", "Rename the other loss_step"),
        ("{'a': 1, 'loss': np.zeros(10**7)}", "The limit is 100,000"),
    ],
)
def test_a_bad_curve_is_named(tmp_path, result, message):
    returning(result)
    with pytest.raises(UserError, match=message):
        in_process.cube(tmp_path, SETTINGS)


@pytest.mark.parametrize(
    ("site", "given", "is_warned"),
    [
        (Site(4, 3, 1e10, survey=THREE), 2, False),
        (Site(4, 1, 1e10, survey=THREE), 1, True),
        (Site(4, 0, 1e10), 0, True),
        (cluster_site("auto", 10, None), 2, False),
        (cluster_site("auto", 10, 8), 2, False),
        (cluster_site("cpu", 10, 8), 0, False),
    ],
)
def test_each_job_gets_the_gpus_that_it_asks_for_and_no_other_job_does(tmp_path, site, given, is_warned):
    returning("{'a': 1}")
    experiments = {"a": SETTINGS | {"gpus": 2}, "b": SETTINGS | {"N": 9}}
    config = parse_config({"experiments": experiments, "device": site.device}, source="c", folder=tmp_path)
    plan = make_plan(config, tmp_path / "results", site)
    jobs = {(*job.experiments, job.gpu) for name, job in job_table(plan).items() if name.startswith("train")}
    assert jobs == {("a", given), ("b", 0)}
    assert any("gpus = 2" in line for line in plan.warnings()) == is_warned


def test_a_job_sees_only_its_own_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    monkeypatch.setenv("OMP_NUM_THREADS", os.environ["OMP_NUM_THREADS"])
    monkeypatch.setattr(in_process, "Site", lambda *_, **__: Site(1, 3, 1e10, survey=THREE))
    returning("{'seen': int(os.environ['CUDA_VISIBLE_DEVICES'].replace(',', ''))}")
    cube = in_process.cube(tmp_path, SETTINGS | {"gpus": 2, "N": 2, "trials": 1})
    assert cube.seen.item() == 64 and cube.devices == "cuda"
    assert in_process.plan(tmp_path, {"a": SETTINGS | {"N": 2, "trials": 1}}).totals["train"] == 0


def test_a_parameter_called_gpus_stays_the_users(tmp_path):
    returning("{'count': gpus}", "seed, N, gpus=1")
    assert in_process.cube(tmp_path, SETTINGS | {"gpus": [3, 5]})["count"].max() == 5
