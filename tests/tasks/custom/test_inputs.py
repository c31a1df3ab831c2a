"""The files and variables that a user's code reads are in its keys, and those that it writes are not."""

import os
import shutil
from pathlib import Path
from textwrap import dedent

import in_process
import numpy as np
import pytest
import xarray as xr
from project import TINY, units
from samples import blobs, task

from selftrain.core.errors import SelftrainWarning, UserError
from selftrain.pipeline.plan import named_inputs
from selftrain.pipeline.plan.reasons import reasons

pytestmark = pytest.mark.usefixtures("blank_figures")

# Other processes stand for libraries that open files from C, where Python does not see it.
UNSEEN = """
import os
def read(path):
    return float(os.popen(f"cat {path}").read())
def write(path, text):
    os.system(f"echo {text} > {path}")
"""
MINE = {"task": "mine:trial", "trials": 2}


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(dedent(str(text)))


def trial(*lines, parameters="seed"):
    """Write mine.py. The last line is the value that its function returns."""
    body = "".join(f"    {line}\n" for line in lines[:-1])
    put("mine.py", f"{UNSEEN}\ndef trial({parameters}):\n{body}    return {{'value': {lines[-1]}}}\n")


def values(settings=MINE):
    return set(in_process.cube(Path.cwd(), settings).value.values.ravel())


def plan(settings=MINE, **options):
    return in_process.plan(Path.cwd(), {"a": settings}, **options)


@pytest.mark.parametrize(
    ("value", "settings"),
    [
        ("read('data/1.txt')", {}),
        ("read(os.path.join('data', f'{1}.txt'))", {}),
        ("read(f'data/{1}.txt')", {}),
        ("read('data/%d.txt' % 1)", {}),
        ("read(os.path.dirname(__file__) + '/data/1.txt')", {}),
        ("read(given + '/1.txt')", {"given": "data"}),
        ("read(given['train'][0])", {"given": {"train": ["data/1.txt"]}}),
        ("read('atad'[::-1] + '/1.txt')", {"depends_on": "data"}),
        ("__import__('helper').value()", {}),
    ],
)
def test_a_file_that_anything_names_is_in_the_keys_by_its_content(value, settings):
    put("helper.py", UNSEEN + "def value():\n    return read('data/1.txt')")
    trial(value, parameters="seed, given=None")
    keys = []
    for content in (1, 2, 1):
        put("data/1.txt", content)
        keys += plan(MINE | settings).sweeps[0].keys
    assert keys[0] == keys[2] != keys[1]


def test_a_file_in_a_hidden_folder_and_one_that_appears_are_seen():
    put(".cache/1.txt", 1)
    trial("float(open('ehcac.'[::-1] + '/1.txt').read()) + os.path.exists('extra.txt')")
    assert values() == {1}
    put(".cache/1.txt", 2)
    assert values() == {2}
    put("extra.txt", "here")
    assert values() == {3}


def test_only_the_cell_that_names_an_edited_file_is_computed_again():
    put("a.txt", 1), put("b.txt", 2)
    trial("read(path)", parameters="seed, path")
    settings = MINE | {"path": ["a.txt", "b.txt"]}
    values(settings)
    put("b.txt", 3)
    assert reasons(plan(settings))["a"] == ["a changed file: b.txt"]
    assert plan(settings).totals == units(train=2) and values(settings) == {1, 3}


def test_models_algorithms_and_samplers_are_keyed_on_the_files_that_they_name():
    code = """
        from sklearn.naive_bayes import GaussianNB
        def model(prior): return GaussianNB()
        def algorithm(pool, fit, teacher, table): return teacher
        def sampler(rng, rows, teacher, scale="scale.txt"): return rng.normal(size=(rows, len(teacher)))
    """
    put("mine.py", code)
    np.savez("data.npz", *blobs())
    options = {"model_options": {"prior": "prior.txt"}, "algorithm_options": {"table": ["table.txt"]}}
    experiments = {
        "a": task("data.npz", N=20, model="mine:model", algorithm="mine:algorithm", **options),
        "b": TINY | {"inputs": "mine:sampler"},
    }

    def keys():
        return [
            set(steps)
            for sweep in in_process.plan(Path.cwd(), experiments).sweeps
            for steps in sweep.steps.values()
        ]

    changed = {}
    for name in ("prior.txt", "table.txt", "scale.txt"):
        before = keys()
        put(name, 1)
        changed[name] = [int(old != new) for old, new in zip(before, keys(), strict=True)]
    assert changed == {  # the three stages of a, then of b
        "prior.txt": [0, 1, 1, 0, 0, 0],
        "table.txt": [0, 0, 1, 0, 0, 0],
        "scale.txt": [0, 1, 1, 0, 0, 1],
    }


def test_wide_folders_our_results_and_a_main_block_are_in_no_key(monkeypatch):
    walked = []
    monkeypatch.setattr(named_inputs, "walk", lambda path: walked.append(path) or [])
    trial("len(['/', '~', '.', '..', '/tmp', '/usr', '/dev/urandom', 'results', 'results/a/cube.nc', ''])")
    put("mine.py", Path("mine.py").read_text() + "if __name__ == '__main__':\n    write('plot.png', 1)")
    values()
    put("plot.png", 1)
    assert not plan().cubes and walked == []


def test_a_large_folder_is_known_by_its_dates_and_a_vast_one_is_named(monkeypatch):
    put("data/1.txt", 1), put("data/2.txt", 2)
    trial("read(f'data/{1}.txt')")
    monkeypatch.setattr(named_inputs, "MOST_BYTES", 1)
    before = plan()
    put("data/1.txt", 10)
    assert before.digests.bytes_read == 0 and plan().sweeps[0].keys != before.sweeps[0].keys
    monkeypatch.setattr(named_inputs, "MOST_FILES", 1)
    assert "name it in `depends_on`" in plan().warnings()[0]


def test_depends_on_must_exist_and_a_parameter_of_that_name_stays_the_users():
    trial("1")
    with pytest.raises(UserError, match=r"a\.depends_on = gone\.csv: there is no file"):
        plan(MINE | {"depends_on": ["gone.csv"]})
    with pytest.raises(UserError, match=r"a\.depends_on = \. holds the results"):
        plan(MINE | {"depends_on": "."})
    trial("depends_on", parameters="seed, depends_on")
    assert values(MINE | {"depends_on": [3, 4]}) == {3, 4}


@pytest.mark.filterwarnings("ignore:.*taken for an output")
@pytest.mark.parametrize(
    ("writing", "is_there"),
    [
        ("open('data/log.txt', 'a').write('.')", True),
        ("write(os.path.join('data', 'log.txt'), seed)", False),
        ("write(f'data/out/{seed}.txt', seed)", True),
    ],
)
def test_what_the_code_writes_outdates_nothing_and_hides_no_input_beside_it(writing, is_there):
    put("data/1.txt", 1)
    os.mkdir("data/out")
    if is_there:
        put("data/log.txt", "old"), put("data/out/old.txt", "old")
    code = f"""
class Study:
    def generate(self):
        return FOLDERS
    def train(self, seed, data):
        {writing}
        return {{"value": read(f"data/{{1}}.txt")}}
def other(seed):
    return {{"value": 0}}
FOLDERS = ["data", "data/log.txt", "data/out"]
"""
    put("mine.py", UNSEEN + code)
    experiments = {"a": {"task": "mine:Study", "trials": 2}, "b": {"task": "mine:other", "trials": 1}}
    in_process.run(Path.cwd(), experiments)
    assert not in_process.plan(Path.cwd(), experiments).cubes
    put("mine.py", UNSEEN + code.replace('"value": read', '"value": 2 * read'))
    assert in_process.run(Path.cwd(), experiments).pending["a"] == units(train=2)
    if "log.txt" in writing:
        os.unlink("data/log.txt")
    assert not in_process.plan(Path.cwd(), experiments).cubes
    put("data/1.txt", 5)
    assert values(experiments["a"]) == {10}


def test_a_former_output_counts_again_once_the_code_only_reads_it():
    put("x.txt", 0)
    trial("write('x.txt', 1)", "1")
    with pytest.warns(SelftrainWarning, match="x.txt changes whenever your code runs"):
        values()
    trial("read('x.txt')")
    assert values() == {1}
    put("x.txt", 2)
    assert values() == {2}


@pytest.mark.parametrize("is_undone_in_time", [False, True])
@pytest.mark.parametrize(
    ("reading", "settings"),
    [
        ("read('1.txt')", {}),
        ("float(open(f'{1}.txt').read())", {}),
        ("read(f'{1}.txt')", {"depends_on": "1.txt"}),
    ],
)
def test_no_number_of_a_file_that_was_edited_under_a_job_is_stored(reading, settings, is_undone_in_time):
    put("1.txt", 1), put("edits/1", 9)
    if is_undone_in_time:
        put("edits/2", 1)
    edit = "os.system('for e in edits/*; do [ -e $e ] && mv $e e && cat e > 1.txt; break; done')"
    trial(f"value = {reading}", edit, "value")
    if not is_undone_in_time:
        with pytest.raises(UserError, match=r"1\.txt: has changed since this run was planned"):
            values(MINE | settings)
        put("1.txt", 1)
    assert values(MINE | settings) == {1}


@pytest.mark.parametrize(
    "reading",
    [
        "os.getenv('MY_LEVEL', 0)",
        "dict(os.environ).get('MY_LEVEL', 0)",
        "os.environ.get('my_level'.upper(), 0)",
    ],
)
def test_a_variable_that_the_code_reads_is_keyed_by_its_digest(reading, monkeypatch):
    trial("os.getenv('SLURM_JOB_ID'), os.getenv('tmpdir'.upper()), {**os.environ}", f"float({reading}) % 10")
    assert values() == {0}
    for level in ("87654321", "87654322"):
        monkeypatch.setenv("MY_LEVEL", level)
        assert reasons(plan())["a"] == ["a changed variable: MY_LEVEL"]
        assert values() == {int(level[-1])}
    for name in ("SLURM_JOB_ID", "TMPDIR", "UNREAD"):
        monkeypatch.setenv(name, os.getcwd())
    assert not plan().cubes
    assert not any(b"8765432" in path.read_bytes() for path in Path("results").rglob("*.*") if path.is_file())


def test_a_merge_keeps_our_unit_whatever_else_their_job_read(monkeypatch):
    for who, sizes, factor in (("them", [1, 2, 3], 100), ("us", [1], 1)):
        os.mkdir(who)
        with monkeypatch.context() as patch:
            patch.chdir(who)
            patch.setenv("LIBRARY", str(factor))
            for N in (1, 2, 3):
                put(f"{N}.txt", N)
            trial(
                "float(open(f'{N}.txt').read()) * float(os.popen('echo $LIBRARY').read())",
                parameters="seed, N",
            )
            values(MINE | {"N": sizes})
    monkeypatch.chdir("us")
    assert "2 trained units" in in_process.command(".", "merge", "../them")
    shutil.rmtree("results/a")
    assert in_process.run(Path.cwd(), {"a": MINE | {"N": [1, 2]}}).totals == units()
    assert xr.load_dataset("results/a/cube.nc").value.values.tolist() == [[1, 1], [200, 200]]
