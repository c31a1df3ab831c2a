"""What Snakemake's own options do once the results exist."""

import re
import shutil
import zipfile
from itertools import pairwise

import in_process
import pytest
from project import NO_FIGURES, Project, units

CHAIN = ["generate", "initialize", "train", "aggregate", "plot", "report", "all"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("finished")).write()
    project.snakemake("--cores", 2)
    return project


@pytest.fixture
def finished(original, project):
    shutil.copytree(original.folder, project.folder, dirs_exist_ok=True)
    return project


def due(project, *options):
    """The rules of which a dry run would start a job."""
    return set(re.findall(r"^(?:local)?rule (\w+):", project.snakemake("-n", *options).text, re.M)) - {"all"}


@pytest.mark.parametrize("option", ["--dag", "--rulegraph"])
def test_the_graph_is_the_whole_chain(finished, option):
    graph = finished.snakemake(option).stdout
    names = dict(re.findall(r'(\d+)\[label = "(\w+)', graph))
    edges = {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}
    assert set(pairwise(CHAIN)) <= edges


def test_the_summary_lists_the_published_files_as_up_to_date(finished):
    rows = {line.split("\t")[0]: line for line in finished.snakemake("--summary").stdout.splitlines()}
    for file in ("results/a/cube.nc", "results/a/summary.csv", "results/report.html"):
        assert rows[file].endswith("no update")


def test_snakemakes_report_holds_the_figures(finished):
    finished.snakemake("--report", "all.zip")
    with zipfile.ZipFile(finished.folder / "all.zip") as report:
        names = {name.rpartition("/")[2] for name in report.namelist()}
    assert {"error.png", "summary.csv"} <= names


def test_each_rule_shows_its_command_and_forcing_all_runs_them_all(finished):
    shown = finished.snakemake("-n", "-p", "-F").text
    assert set(re.findall(r"-m selftrain.pipeline.jobs (\w+) results/", shown)) == set(CHAIN[:-1])


@pytest.mark.parametrize(
    ("options", "rules"),
    [(["-R", "plot"], {"plot", "report"}), (["-f", "results/a/cube.nc"], {"aggregate"})],
)
def test_forcing_a_published_file_computes_no_unit(finished, options, rules):
    assert due(finished, *options) == rules


def test_forcing_a_stage_computes_it_and_those_after_it(finished):
    assert finished.computed(*NO_FIGURES, "-R", "initialize") == units(initialize=3, train=6)
    assert in_process.pending(finished.folder) == units()


def test_an_edited_rule_runs_again(finished):
    rule = finished.with_own_code().checkout / "workflow/rules/plot.smk"
    rule.write_text(rule.read_text().replace('"{params.python}', '"nice {params.python}'))
    assert due(finished) == {"plot", "report"}
