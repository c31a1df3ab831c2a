"""`task: module:function` and `task: module:Class`."""

import json
import os
import sys
from pathlib import Path
from textwrap import dedent

import in_process
import numpy as np
import pytest
from project import units
from samples import blobs, task

import selftrain
from selftrain.core.errors import UserError
from selftrain.core.user_code import seeds
from selftrain.pipeline.config.objects import plain
from selftrain.pipeline.config.yaml_file import read
from selftrain.pipeline.jobs.job import cause
from selftrain.pipeline.plan.reasons import reasons

TRIAL = """
def trial(seed, N, width=3):
    return {"risk": width / N, "drawn": seed}
"""
STAGES = """
class Study:
    def generate(self, seed, d=2):
        return [seed % 100] * d

    def initialize(self, data, N):
        return sum(data) + N

    def train(self, data, start, M):
        data.append(0)
        return {"risk": start + M, "rows": len(data)}
"""
MINE = {"task": "mine:trial", "N": [1, 2], "trials": 3}


def write(text, name="mine.py"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(dedent(text))


def cube(settings=MINE, **options):
    return in_process.cube(Path.cwd(), settings, **options)


def pending(settings=MINE):
    return in_process.plan(Path.cwd(), {"a": settings}).totals


def test_a_function_fills_a_cube_and_its_seed_depends_on_the_trial_alone():
    write(TRIAL)
    made = cube(MINE | {"width": [3, 6], "higher_is_better": ["drawn"]})
    assert made.risk.dims == ("N", "width", "trial") and made.metrics == "risk drawn"
    assert made.risk.isel(trial=0).to_numpy().tolist() == [[3, 6], [1.5, 3]]
    assert (made.risk.better, made.drawn.better) == ("lower", "higher")
    seeds = made.drawn.to_numpy().reshape(4, 3)
    assert (seeds == seeds[0]).all() and len(set(seeds[0])) == 3
    assert not set(cube(seed=1).drawn.to_numpy().ravel()) & set(seeds[0])
    again = selftrain.replay("results/a/cube.nc", trial=2, N=2)
    assert again == {"risk": 1.5, "drawn": cube(seed=1).drawn[1, 2].item()}


def test_only_an_edit_that_can_change_a_number_computes_anything():
    write(TRIAL)
    cube()
    assert pending(MINE | {"N": [1, 2, 4], "trials": 4}) == units(train=6)
    free = {"metric": "drawn", "higher_is_better": ["risk"], "unit_seconds": 9, "title": "x", "width": 3.0}
    assert pending(MINE | free) == units()
    assert cube(MINE | free).metrics == "drawn risk"
    write(f'"""Words."""\n{TRIAL}# and more')
    assert pending() == units()
    write(TRIAL.replace("width / N", "width * N"))
    assert pending() == units(train=6)
    assert cube().risk[1, 0] == 6


def test_a_class_shares_its_early_stages_and_hands_each_unit_its_own_copy():
    write(STAGES)
    settings = {"task": "mine:Study", "N": [1, 2], "M": [0, 10, 20], "trials": 2}
    assert pending(settings) == units(2, 4, 12)
    made = cube(settings)
    assert (made.rows == 3).all() and (made.risk.diff("M") == 10).all() and (made.risk.diff("N") == 1).all()
    write(STAGES.replace("start + M", "start - M"))
    assert pending(settings) == units(train=12)
    write(STAGES.replace("+ N", "- N"))
    assert pending(settings) == units(0, 4, 12)


def test_global_generators_are_seeded_for_each_unit():
    write("import numpy as np\ndef trial(seed, N):\n    return {'risk': np.random.rand()}")
    risks = cube().risk.to_numpy()
    assert (risks[0] == risks[1]).all() and len(set(risks[0])) == 3


def test_draws_at_import_in_init_and_from_a_library_that_is_imported_late_are_seeded(monkeypatch):
    # This process has torch already, so a new library stands for it.
    library = "import random\nrandom.random()\nown = random.Random()\n"
    write(library + "seed, get, put = own.seed, own.getstate, own.setstate", "site-packages/late.py")
    monkeypatch.syspath_prepend("site-packages")
    monkeypatch.setitem(seeds._FUNCTIONS, "late", ("seed", "get", "put"))
    write("import random\nW = random.random()", "helper.py")
    write(
        """
        import random
        class Study:
            def __init__(self):
                self.drawn = random.random()
            def generate(self):
                return self.drawn
            def train(self, data, N):
                import helper, late
                drawn = {"init": self.drawn, "late": late.own.random(), "after": random.random()}
                return drawn | {"module": helper.W, "shift": data - self.drawn}
        """
    )
    settings = MINE | {"task": "mine:Study"}
    first = cube(settings)
    del sys.modules["late"]
    assert first.equals(cube(settings, recompute="generate")) and not first["shift"].any()
    del sys.modules["late"]
    for name in ("init", "late", "after"):
        assert (first[name].sel(N=1) == first[name].sel(N=2)).all() and len(np.unique(first[name])) == 3
    assert not (first.init == first.after).any()


def test_a_mapping_arrives_as_written_from_a_file_from_python_and_from_the_cube():
    expected = {"b": {2: 0, "1": 0, None: 0, 0.5: [{True: 0}]}, "a": 0}
    write(f"def trial(seed, steps):\n    return {{'same': repr(steps) == {repr(expected)!r}}}")
    write("task: mine:trial\nsteps: {b: {2: 0, '1': 0, null: 0, .5: [{true: 0}]}, a: 0}", "a.yaml")
    made = cube(read(Path("a.yaml")))
    assert made.same.all() and selftrain.replay(made, trial=0) == {"same": 1}
    settings = {"task": "mine:trial", "steps": expected}
    for again in (plain(settings, Path("results")), json.loads(made.config)["experiments"]["a"]):
        assert pending(again) == units()
    reordered = dict(reversed(expected.items()))
    planned = in_process.plan(Path.cwd(), {"a": settings | {"steps": reordered}})
    assert planned.totals == units(train=10) and "a changed setting, steps" in reasons(planned)["a"][0]
    assert sorted(cube(settings | {"steps": [expected, reordered]}).same.sum("trial").values) == [0, 10]


def test_the_options_of_an_own_algorithm_arrive_as_written():
    write(
        "def same(pool, fit, teacher, weights):\n    assert list(weights) == [1, 'a', 0]\n    return teacher"
    )
    np.savez("data.npz", *blobs())
    options = {"algorithm_options": {"weights": {1: 2, "a": 1, 0: 1}}}
    settings = plain(task("data.npz", N=20, trials=1, algorithm="mine:same") | options, Path("results"))
    made = cube(settings)
    assert selftrain.replay(made, trial=0).accuracy == made.accuracy.item()


def test_a_gpu_is_said_to_be_ignored():
    write(TRIAL)
    assert "device = cuda is ignored" in in_process.plan(Path.cwd(), {"a": MINE}, device="cuda").warnings()[0]
    assert not in_process.plan(Path.cwd(), {"a": MINE}).warnings()


@pytest.mark.parametrize(("axis", "result"), [("units", "loss"), ("N", "units")])
def test_a_setting_or_result_may_be_called_units(axis, result):
    write(f"def trial(seed, {axis}):\n    return {{'{result}': 1 / {axis}}}")
    assert cube({"task": "mine:trial", axis: [2, 4]})[result][:, 0].values.tolist() == [0.5, 0.25]
    assert "Nothing to prune" in in_process.command(".", "prune")


def test_a_headline_that_is_not_finite_counts_as_diverged():
    write("def trial(seed, N):\n    return {'risk': [0, float('nan'), 1][N], 'other': float('inf')}")
    assert cube().status[:, 0].to_numpy().tolist() == [2, 0]


@pytest.mark.parametrize(
    "edited", ["in_cwd.py", "conf/lib/in_lib.py", "conf/dynamic.py", "conf/c.json", "t.txt"]
)
def test_an_edit_to_anything_that_the_code_loads_is_seen_even_with_the_same_size_and_date(edited):
    write(
        """
        import json, os, sys, numpy
        from importlib import import_module
        here = os.path.dirname(__file__)
        sys.path.insert(0, os.path.join(here, "lib"))
        import in_cwd, in_lib

        def trial(seed):
            files = json.load(open(f"{here}/c.json")) * numpy.loadtxt("t.txt")
            return {"product": in_cwd.C * in_lib.C * import_module("dynamic").C * files}
        """,
        "conf/selftrain_mine.py",
    )
    for name in ("in_cwd.py", "conf/lib/in_lib.py", "conf/dynamic.py", "conf/c.json", "t.txt"):
        write("C = 1" if name.endswith(".py") else "1", name)
    settings = {"task": "selftrain_mine:trial", "code_folder": "conf", "trials": 1}
    assert cube(settings).product.item() == 1 and pending(settings) == units()
    was = os.stat(edited)
    write(Path(edited).read_text().replace("1", "7"), edited)
    os.utime(edited, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert cube(settings).product.item() == 7


@pytest.mark.parametrize(
    ("code", "settings", "message"),
    [
        ("def trial(N): ...", {}, r"trial\(N\) has no parameter seed"),
        ("def trial(seed, N, /): ...", {}, "by position only"),
        ("def trial(seed, N, d): ...", {}, "experiments.a.d is required"),
        ("def trial(seed, N, trials=2): ...", {}, "parameter trials .* Rename it"),
        ("def trial(seed, N: int): ...", {"N": 1.5}, "N = 1.5 should be"),
        (TRIAL, {"widht": 2}, "Did you mean width"),
        (TRIAL, {"task": "mine:trail"}, "has no attribute 'trail'"),
        (TRIAL, {"task": "mien:trial"}, "mien"),
        (TRIAL, {"task": "mine.py"}, "should be one of"),
        (TRIAL, {"metric": "loss"}, "loss, but the results are: risk, drawn"),
        ("trial = 3", {}, "should be a function"),
        ("class trial: ...", {}, "no method train"),
        ("def trial(seed, N:", {}, "mine.py is not valid Python"),
        ("import absent_library", {}, r'(?s)mine.py", line 1.*absent_library'),
        ("def trial(seed, N): return 0.5", {}, "returned 0.5. It should return a mapping"),
        ("def trial(seed, N): return {'risk': {1, 2}}", {}, r"risk = \{1, 2\}, a set"),
        ("def trial(seed, N): return {'risk': '1'}", {}, "It should be a number"),
        ("def trial(seed, N): return {'a/b': 1}", {}, "the name 'a/b'"),
        ("def trial(seed, N): return {'N': 1}", {}, "N is both a result and a swept setting"),
        ("def trial(seed, N): return {f'risk{N}': 1}", {}, "same names each time"),
    ],
)
def test_a_wrong_signature_or_result_is_refused_by_name(code, settings, message):
    write(code)
    with pytest.raises(UserError, match=message):
        cube(MINE | settings)


def test_an_exception_shows_the_users_frames_alone_and_the_unit():
    write("def half(N):\n    return 1 / (N - 2)\ndef trial(seed, N):\n    return {'risk': half(N)}")
    with pytest.raises(ZeroDivisionError) as raised:
        cube()
    said = cause(raised.value)
    assert said.count("File ") == said.count("mine.py") == 2 and "1 / (N - 2)" in said
    assert "That was at trial 0, N = 2" in said


@pytest.mark.parametrize(
    ("axes", "results"),
    [
        ({}, "{'risk': seed % 7}"),
        ({"mean": [1, 2], "count": ["a", "$b"]}, "{'gain': seed % 7, 'sd': 1}"),
        ({}, "{'risk': 5e-324 * (seed % 3)}"),
        ({"risk_mean": [1, 2], "share_diverged": [1, 2], "x": [1, 2]}, "{'risk': seed % 7}"),
        ({"M": ["few", "many"], "lam": [True, False]}, "{'risk': seed % 7}"),
        ({"M": [0, 1, 5, 9], "lam": [0.1, 1]}, "{'gain': seed % 7 + k['M'], 'trials': 1}"),
        ({"layers": [[8], [8, 8]], "x": [None, 1]}, "{'risk': float('nan')}"),
        ({"eta": [1e-300, 1, 1e300]}, "{'risk': k['eta'] * (1 + seed % 7)}"),
        ({"eta": [0, 5e-324, 1.7e308], "x": [1, 2]}, "{'risk': k['eta']}"),
        ({"eta": [-1.7e308, 1.7e308]}, "{'risk': k['eta']}"),
    ],
)
def test_awkward_names_and_values_are_still_drawn_and_worded(axes, results):
    write(f"def trial(seed, **k):\n    return {results}")
    in_process.run(Path.cwd(), {"a": {"task": "mine:trial", "trials": 3} | axes}, only=in_process.TO_REPORT)
    assert list(Path("results/a/figures").glob("*.png")) and "<img" in Path("results/report.html").read_text()
    assert len(Path("results/a/summary.csv").read_text().splitlines()) == 1 + np.prod(
        [*map(len, axes.values())]
    )
