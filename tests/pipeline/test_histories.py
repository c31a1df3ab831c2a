"""Whatever has happened to a folder, its cubes equal those of a run from scratch."""

import itertools
import json
import os
import sys
import tempfile
from contextlib import chdir, suppress
from functools import cache
from pathlib import Path

import in_process
import pandas as pd
import pytest
import xarray as xr
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_histories

from selftrain.core.errors import UserError

pytestmark = pytest.mark.usefixtures("blank_figures")

MODULE = """
import importlib, json

class Study:
    def generate(self, seed, N):
        return seed % 97 + N * {generate}

    def initialize(self, data):
        return data * importlib.import_module("helper").FACTOR

    def train(self, start, M):
        return {{"risk": start + M * {train} + json.load(open("offset.json"))}}
"""
OWN = {"task": "study:Study", "N": [1, 2], "M": [3], "trials": 2}
BUILT_IN = {"d": 4, "K": 2, "N": [20], "M": [0, 20], "init": "random", "max_iterations": 3, "trials": 2}
CHOICES = {"N": [[20], [20, 30], [30]], "M": [[0], [0, 20], [20, 40]], "trials": [1, 2, 4], "title": "xy"}
KILLS = st.none() | st.integers(1, 60)


def write_code(folder, code):
    """Each version has the same size and date, so that only its content tells."""
    texts = {"study.py": MODULE.format(**code), "helper.py": f"FACTOR = {code['helper']}"}
    for name, text in (texts | {"offset.json": str(code["offset"])}).items():
        if not (folder / name).exists() or (folder / name).read_text() != text:
            (folder / name).write_text(text)
            os.utime(folder / name, (1e9, 1e9))


@cache
def from_scratch(state):
    experiment, code, seed = json.loads(state)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_code(Path(folder), code)
        return in_process.cube(folder, experiment, seed=seed)


def killed_at(changes, action):
    """Do `action` in a process that dies, with no clean-up, before its n-th rename or deletion."""
    if changes is None:
        return action()
    if (child := os.fork()) == 0:
        count = itertools.count(1)
        sys.addaudithook(
            lambda event, _: event in ("os.rename", "os.remove") and next(count) == changes and os._exit(0)
        )
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


class Folder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        os.chdir(self.folder)
        self.experiments = {"own": dict(OWN), "twin": dict(OWN), "built-in": dict(BUILT_IN)}
        self.code, self.seed = dict.fromkeys(("generate", "helper", "train", "offset"), 1), 0
        write_code(self.folder, self.code)

    @initialize()
    def first_run(self):
        self.run(None, None, None)
        self.archive(store=True)

    @rule(name=st.sampled_from(["own", "twin", "built-in"]), data=st.data())
    def edit_config(self, name, data):
        setting = data.draw(st.sampled_from(list(CHOICES)))
        self.experiments[name][setting] = data.draw(st.sampled_from(CHOICES[setting]))

    @rule(part=st.sampled_from(["generate", "helper", "train", "offset"]))
    def edit_code(self, part):
        self.code[part] = 3 - self.code[part]
        write_code(self.folder, self.code)

    @rule()
    def edit_seed(self):
        self.seed = 1 - self.seed

    @rule(kill=KILLS, only=st.sampled_from([None, "own"]), recompute=st.sampled_from([None, "initialize"]))
    def run(self, kill, only, recompute):
        experiments = {only: self.experiments[only]} if only else self.experiments
        options = {"only": in_process.TO_FIGURES, "seed": self.seed, "recompute": recompute}
        killed_at(kill, lambda: in_process.run(self.folder, experiments, **options))
        if kill is None:
            assert not in_process.plan(self.folder, experiments, seed=self.seed).figures

    @rule(kill=KILLS)
    def prune(self, kill):
        def prune():
            with suppress(UserError):  # a kill has left a cube beside its old stamp
                in_process.command(self.folder, "prune", "--yes")

        before = in_process.plan(self.folder, self.experiments, seed=self.seed)
        killed_at(kill, prune)
        after = in_process.plan(self.folder, self.experiments, seed=self.seed)
        assert kill or after.cubes.keys() <= before.cubes.keys()

    @precondition(lambda self: any(self.folder.glob("results/*/cube.nc")))
    @rule(store=st.booleans())
    def archive(self, store):
        in_process.command(self.folder, "archive", "kept.zip", "--force", *["--store"] * store)

    @rule(kill=KILLS)
    def restore(self, kill):
        killed_at(kill, lambda: in_process.command(self.folder, "restore", "kept.zip", "--force"))

    @invariant()
    def what_counts_as_current_is_right(self):
        plan = in_process.plan(self.folder, self.experiments, seed=self.seed)
        for name in self.experiments.keys() - plan.cubes:
            expected = from_scratch(json.dumps([self.experiments[name], self.code, self.seed]))
            xr.testing.assert_equal(xr.load_dataset(f"results/{name}/cube.nc"), expected)
            if name not in plan.figures:
                metric = expected.metrics.split()[0]
                means = pd.read_csv(f"results/{name}/summary.csv")[f"{metric}_mean"]
                assert means.to_numpy() == pytest.approx(expected[metric].mean("trial").to_numpy().ravel())

    def teardown(self):
        with self.scratch:
            self.run(None, None, None)
            self.what_counts_as_current_is_right()
            os.chdir("/")


@pytest.mark.filterwarnings("ignore::selftrain.core.errors.SelftrainWarning")
def test_after_any_edits_kills_prunes_and_restores_the_cubes_equal_those_from_scratch(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    histories = int(os.environ.get("SELFTRAIN_HISTORIES", 3))
    options = {"derandomize": True, "deadline": None, "suppress_health_check": list(HealthCheck)}
    run_histories(Folder, settings=settings(max_examples=histories, stateful_step_count=15, **options))
