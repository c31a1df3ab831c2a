"""`selftrain.run`, as a notebook calls it."""

import asyncio
import os
import signal
import threading
from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from project import TINY, Project, units

import selftrain
from selftrain.core.errors import UserError

TRIAL = """
def trial(seed, N):
    if N == 13:
        raise ValueError("unlucky")
    return {"risk": 1 / N}
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_mapping_gives_cubes_and_shares_the_store_with_the_command_line(tmp_path, capsys):
    typed = TINY | {"M": np.array([0, 40]), "N": np.int64(30), "lam": (np.float32(0.3),), "K": range(2, 3)}
    cube = selftrain.run({"experiments": {"a": typed}}, cores=2)["a"]
    printed = capsys.readouterr()
    assert "Computing 3 generate" in printed.err and "Unlabeled data made no clear difference" in printed.out
    project = Project(tmp_path).write({"a": TINY | {"lam": [0.3], "K": [2], "trials": 4}})
    xr.testing.assert_identical(cube, project.cube())
    assert project.pending() == units(1, 1, 2)

    async def cell():  # a notebook's event loop is running
        return selftrain.run(Path("config.yaml"))["a"]

    longer = asyncio.run(cell())
    xr.testing.assert_equal(longer.isel(trial=slice(3)), cube)
    assert selftrain.replay(longer, trial=3, M=40).error == longer.error.sel(trial=3, M=40)
    assert "Nothing to be done" in project.selftrain("run").text


def test_edited_code_is_run_anew_and_a_failure_blocks_nothing(tmp_path):
    (tmp_path / "mine.py").write_text(TRIAL)
    mine, results = {"task": "mine:trial", "N": [2, 4], "trials": 1}, tmp_path / "else/where"
    with pytest.raises(UserError, match=r"(?s)bad failed in train.*unlucky"):
        selftrain.run({"experiments": {"bad": mine | {"N": 13}, "good": mine}}, results=results)
    assert (results / "good/cube.nc").exists() and (results / "report.html").exists()
    (tmp_path / "mine.py").write_text(TRIAL.replace("1 / N", "2 / N"))
    cube = selftrain.run({"experiments": {"good": mine}}, results=results)["good"]
    assert cube.risk.values.ravel().tolist() == [1, 0.5] and not (tmp_path / "results").exists()


def test_an_interrupt_ends_the_jobs_and_frees_the_folder(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import pathlib, time\ndef trial(seed):\n    pathlib.Path('started').touch()\n    time.sleep(600)\n"
    )
    ended = threading.Event()

    def interrupt():
        while not ended.wait(0.05):
            if (tmp_path / "started").exists():
                return os.kill(os.getpid(), signal.SIGINT)

    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            selftrain.run({"experiments": {"a": {"task": "slow:trial", "trials": 1}}})
    finally:
        ended.set()
        signal.signal(signal.SIGINT, former)
    (tmp_path / "mine.py").write_text(TRIAL)
    mine = {"task": "mine:trial", "N": 2, "trials": 1}
    assert selftrain.run({"experiments": {"a": mine}})["a"].risk.item() == 0.5


def test_a_data_frame_gives_what_its_file_gives(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({0: rng.normal(size=90), "mixed": [1, "two", None] * 30})
    frame["label"] = np.where(frame[0] > 0, "up", "down")
    frame.loc[50:, "label"] = None
    frame = frame.sample(frac=1, random_state=0)
    frame.to_csv("rows.csv", index=False)
    common = {"task": "classification", "trials": 2}
    cube = selftrain.run({"experiments": {"a": common | {"dataset": frame}}})["a"]
    xr.testing.assert_allclose(cube, in_process.cube(tmp_path, common | {"dataset": "rows.csv"}))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (TINY, "a mapping such as"),
        ("papre", "Did you mean paper"),
        ({"experiments": {"a": TINY | {"inputs": len}}}, "experiments.a.inputs is of type.*my_code:name"),
        ({"experiments": {"a": TINY | {"M": range(10**12)}}}, "more than 1,000,000 values"),
        ({"experiments": {"a": TINY | {"N": np.zeros((2, 2))}}}, "experiments.a.N is of type ndarray"),
        ({"experiments": {"a": TINY | {"lam": np.nan}}}, "experiments.a.lam = NaN"),
    ],
)
def test_a_wrong_config_is_refused_by_name(tmp_path, config, cause):
    with pytest.raises(UserError, match=cause):
        selftrain.run(config)
    assert not list(tmp_path.iterdir())
