"""Each kind of edit. Units are counted in the parts that a run writes."""

import os
import shutil

import in_process
import pytest
import xarray as xr
from project import NO_FIGURES, TINY, units


@pytest.fixture
def run(project):
    """Runs in this process, or with `words` by the real Snakemake, and holds `plan` to its promise."""

    def run(experiments=None, *words):
        if experiments:
            project.write(experiments)
        promised = project.pending()
        computed = project.computed(*words) if words else project.written(project.finish)
        assert computed == promised
        return computed

    return run


def test_only_new_units_are_computed(project, run):
    assert run({"a": TINY}) == units(3, 3, 6)
    first = project.cube()
    assert run({"a": TINY | {"M": [0, 20, 40]}}) == units(train=3)
    assert run({"a": TINY | {"M": [0, 20, 40], "trials": 5}}, *NO_FIGURES) == units(2, 2, 6)
    assert run({"a": TINY | {"eta": 0.5}}) == units(train=6)
    assert run({"a": TINY | {"init_radius": 0.2}}) == units(initialize=3, train=6)
    assert run({"a": TINY | {"M": [20], "trials": 4}}) == units()
    assert run({"b": dict(reversed(TINY.items())) | {"M": ["4e1", 0.0], "λ": "paper"}}) == units()
    assert run({"a": TINY}) == units()
    xr.testing.assert_identical(project.cube(), first)
    xr.testing.assert_equal(project.cube("b"), first)


def test_a_title_redraws_and_dates_do_not_matter(project, run, tmp_path):
    project.write().finish(in_process.TO_REPORT)
    figure = project.results / "a/figures/error.png"
    before = figure.read_bytes()
    project.write({"a": TINY | {"title": "Costs $5 <script>"}})
    dry = project.snakemake("-n").text
    assert "rule plot" in dry
    assert "rule train" not in dry
    assert run(None, "--quiet", "all") == units()
    assert figure.read_bytes() != before

    for path in project.folder.rglob("*"):
        os.utime(path)
    project.write({"a": TINY | {"title": "Costs $5 <script>"}}, shard_minutes=0.001)
    assert "Nothing to be done" in project.snakemake("--cores", 1).text
    copy = type(project)(tmp_path / "copy")
    shutil.copytree(project.results, copy.results, copy_function=shutil.copy)
    shutil.copy(project.folder / "config.yaml", copy.folder)
    assert "Nothing to be done" in copy.snakemake("-n").text

    figure.unlink()
    assert project.written(lambda: project.finish(in_process.TO_REPORT)) == units()
    assert figure.exists()


def test_an_edit_to_code_reruns_its_stage_and_those_after_it(project, run):
    package = project.with_own_code().checkout / "scripts/selftrain"

    def append(module, text):
        (package / module).write_text(f"{(package / module).read_text()}\n{text}\n")

    project.write().finish()
    append("core/streams.py", '# A comment.\n"""And a string."""')
    assert project.pending() == units()
    append("tasks/teacher_student/tensor/relu.py", "UNUSED_BY_NEAR_TRUTH = 1")
    assert project.pending() == units()
    append("tasks/teacher_student/metrics.py", "EDITED = 1")
    assert run(None, *NO_FIGURES) == units(train=6)
    append("tasks/teacher_student/starts/drawn.py", "EDITED = 1")
    assert project.pending() == units(initialize=3, train=6)
    append("core/streams.py", "EDITED = 1")
    assert project.pending() == units(3, 3, 6)


def test_recompute_replaces_a_stage_and_those_after_it(project, run):
    run({"a": TINY, "b": TINY | {"M": 20}})
    before = project.cube()
    project.write({"a": TINY})
    assert project.pending("--recompute", "initialize") == units(0, 3, 6)
    project.written(lambda: project.selftrain("run", "--recompute", "initialize", *NO_FIGURES))
    assert "0 generate, 3 initialize, 6 train" in project.last.text
    assert len(list(project.results.glob("logs/*/train-*.log"))) == 1
    xr.testing.assert_identical(project.cube(), before)
    assert project.write({"a": TINY, "b": TINY | {"M": 20}}).pending() == units()
    assert "not a stage" in project.selftrain("run", "--recompute", "all", ok=False).stderr


def test_a_configfile_runs_only_its_own_experiments(project):
    project.write({"mine": TINY})
    text = (project.folder / "config.yaml").read_text()
    (project.folder / "mine.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    project.write({"other": TINY})
    project.computed("--configfile", "mine.yaml", "--config", "experiments={mine: {M: [2e1]}}", *NO_FIGURES)
    assert [path.parent.name for path in project.results.glob("*/cube.nc")] == ["mine"]
    assert project.cube("mine").M.values.tolist() == [20]


def test_prune_frees_what_is_unused_and_nothing_else(project, run):
    run({"a": TINY | {"M": [0, 20, 40], "trials": 5}})
    shutil.copy(project.folder / "config.yaml", project.folder / "old.yaml")
    run({"a": TINY})
    assert "Nothing to prune" in project.command("prune", "old.yaml")
    parts = project.parts()
    assert "--yes" in project.command("prune")
    assert project.parts() == parts
    before = project.cube()
    project.command("prune", "--yes")
    assert project.pending() == units()
    assert project.pending("old.yaml") == units(2, 2, 9)
    shutil.rmtree(project.results / "a")
    assert run() == units()
    xr.testing.assert_identical(project.cube(), before)
    shutil.rmtree(project.results / "a")
    project.command("prune", "--yes")
    assert [path for path in (project.results / "store").rglob("*") if path.is_file()] == []
