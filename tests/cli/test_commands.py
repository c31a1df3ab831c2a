import json
import subprocess
import sys
from importlib.metadata import version

import pytest
from project import TINY


def test_init_writes_a_config_and_overwrites_none(project):
    demo = project.pending()
    assert demo["train"] and list(project.folder.iterdir()) == []
    project.command("init")
    assert project.pending() == demo
    (project.folder / "config.yaml").write_text("mine")
    assert "already exists" in project.selftrain("init", ok=False).stderr
    assert (project.folder / "config.yaml").read_text() == "mine"


@pytest.mark.parametrize("command", ["run", "plan", "snakemake"])
def test_a_mistake_gives_a_message_and_no_results(project, command):
    project.write({"a": TINY | {"lam": 1.5}})
    done = (
        project.snakemake("-c1", ok=False) if command == "snakemake" else project.selftrain(command, ok=False)
    )
    assert "config.yaml: experiments.a.lam = 1.5" in done.stderr
    assert not project.results.exists()


def test_an_unknown_study_gets_the_nearest_name(project):
    assert "Did you mean demo?" in project.selftrain("run", "demoo", ok=False).stderr


def test_cuda_without_a_gpu_is_a_clear_error(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "no CUDA GPU" in project.write(device="cuda").selftrain("run", ok=False).stderr


@pytest.mark.parametrize("words", [["--help"], ["plan"], ["run", "-n"]])
def test_planning_and_help_import_neither_torch_nor_numba(project, words):
    command = [sys.executable, "-X", "importtime", "-m", "selftrain", *words]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numba", "matplotlib", "xarray"}


def test_the_version_and_the_doctor_on_a_machine_without_a_gpu(project, monkeypatch):
    assert project.selftrain("--version").stdout == f"selftrain {version('selftrain')}\n"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    report = json.loads(project.selftrain("doctor", "--json").stdout)
    assert report["device"] == "cpu" and report["reason"]
    assert [check["result"] for check in report["checks"]] == ["agrees"]
