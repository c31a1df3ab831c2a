"""Published files as Snakemake's targets, and experiments that do not wait for each other."""

import in_process
import pytest
from project import ROOT, TINY, units

from selftrain.pipeline.plan.jobs import job_table

pytestmark = pytest.mark.usefixtures("blank_figures")

OWN_RULE = """
include: {snakefile!r}

rule size:
    input: "results/a/cube.nc"
    output: "size.txt"
    run:
        shell("cksum {{input}} > {{output}}")
"""


def test_a_target_builds_only_what_it_needs_and_again_only_when_stale(project):
    project.write({"a": TINY, "b": TINY | {"d": 5, "tol": 0, "max_iterations": 100_000, "trials": 50}})
    assert project.computed("results/a/cube.nc")["train"] == 6
    assert "6 train units" in project.last.text
    assert [path.name for path in project.results.glob("[ab]/[!.]*")] == ["cube.nc"]
    assert "Nothing to be done" in project.snakemake("-c1", "results/a/cube.nc").text

    project.write({"a": TINY | {"trials": 4}})
    assert project.computed("results/a/summary.csv") == units(1, 1, 2)
    assert not (project.results / "report.html").exists()
    assert project.computed("results/report.html") == units()
    assert "2 settings × 4 trials" in (project.results / "report.html").read_text()


def test_a_lost_part_that_no_published_file_needs_is_made_again(project):
    project.write().finish(in_process.TO_REPORT)
    project.parts("initialize")[0].unlink()
    assert "a: stored units are missing" in project.command("plan")
    assert project.written(lambda: project.selftrain("run")) == units(initialize=3)


def test_a_rule_of_the_users_own_runs_again_when_its_cube_changes(project):
    (project.write().folder / "Snakefile").write_text(OWN_RULE.format(snakefile=str(ROOT / "Snakefile")))

    def made():
        project.call("snakemake", "-c2", "size.txt")
        return (project.folder / "size.txt").read_text(), (project.folder / "size.txt").stat().st_mtime_ns

    project.finish()
    first = made()
    assert made() == first
    (project.folder / "size.txt").unlink()
    assert made()[0] == first[0]
    project.write({"a": TINY | {"trials": 4}})
    assert made()[0] != first[0]


def test_snakemake_neither_replaces_a_cube_after_a_failure_nor_keeps_it_locked(project):
    project.with_own_code().write().finish()
    cube = project.results / "a/cube.nc"
    before = cube.read_bytes(), cube.stat().st_mtime_ns
    (project.folder / ".snakemake/locks").mkdir(parents=True)
    (project.folder / ".snakemake/locks/0.input.lock").write_text("results/a/cube.nc\n")  # of a killed run
    with (project.checkout / "scripts/selftrain/pipeline/results/cube.py").open("a") as module:
        module.write("\ndef write_cube(*_, **__):\n    raise UserError('on purpose')\n")
    project.snakemake("-c1", "results/a/cube.nc", ok=False)
    assert "on purpose" in max(project.results.glob("logs/*/aggregate-a.log")).read_text()
    assert (cube.read_bytes(), cube.stat().st_mtime_ns) == before


def test_a_quick_experiment_goes_first_and_waits_for_no_slow_ones_jobs(tmp_path):
    slow = TINY | {"M": [0, 40, 50_000], "tol": 0, "max_iterations": 5000, "trials": 100}
    for gpus in (0, 1):
        jobs = job_table(
            in_process.plan(
                tmp_path, {"slow": slow | {"trials": 100 + 20_000 * gpus}, "quick": TINY}, cores=4, gpus=gpus
            )
        )
        own = [jobs[name] for name in jobs["aggregate-quick"].after]
        others = [
            jobs[name] for name in set(jobs["aggregate-slow"].after) - set(jobs["aggregate-quick"].after)
        ]
        assert len(own) == 1 and own[0].seconds < 2 < max(job.seconds for job in others)
        assert own[0].priority > max(job.priority for job in others)
