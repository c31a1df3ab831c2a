"""An installed selftrain works without the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
import xarray as xr
import yaml
from project import ROOT, TINY, units

PACKAGED = ("pyproject.toml", "README.md", ".gitignore", "Snakefile", "scripts", "workflow", "envs")


def call(*words, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(
        list(map(str, words)), cwd=cwd, env=env, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(requirement, folder):
    """Install into a new environment, and return its `selftrain` command.

    The libraries are borrowed. Python does not read .pth files in a borrowed folder, so an editable install
    of the checkout stays out of sight.
    """
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = folder / "bin" / "python"
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--ignore-installed")
    call(python, "-m", "pip", "install", *offline, requirement, cwd=folder)
    code = "import sys, selftrain; print(selftrain.__file__, *sys.path, sep='\\n')"
    origin, *searched = call(python, "-c", code, cwd=folder).splitlines()
    assert Path(origin).is_relative_to(packages)
    assert not {str(ROOT), str(ROOT / "scripts")} & set(searched)
    return folder / "bin" / "selftrain"


def check_in_an_empty_folder(selftrain, folder):
    folder.mkdir()
    call(selftrain, "init", cwd=folder)
    assert json.loads(call(selftrain, "plan", "--json", cwd=folder))["total"]["train"] > 0
    (folder / "config.yaml").write_text(
        yaml.safe_dump({"device": "cpu", "experiments": {"a": TINY | {"M": 40}}})
    )
    call(selftrain, "run", "--cores", 1, cwd=folder)
    assert xr.load_dataset(folder / "results/a/cube.nc").error.count() == TINY["trials"]
    assert list(folder.glob("results/a/figures/*.png"))


@pytest.fixture
def sources(tmp_path):
    """A copy of the working tree, which a test deletes once it has installed it."""
    copy = tmp_path / "sources"
    copy.mkdir()
    for path in (ROOT / name for name in PACKAGED):
        if path.is_dir():
            shutil.copytree(path, copy / path.name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(path, copy)
    return copy


def test_a_wheel_runs_and_archives_a_source_that_installs(sources, tmp_path):
    # Without --wheel, `build` makes the wheel from the source distribution, which tests both.
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", cwd=sources)
    (wheel,) = tmp_path.glob("dist/*.whl")
    shipped = {
        f"selftrain/_project/{path.relative_to(sources)}"
        for path in (*sources.glob("workflow/**/*"), *sources.glob("envs/*"))
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as file:
        assert shipped <= set(file.namelist())
    shutil.rmtree(sources)
    selftrain, work = install(wheel, tmp_path / "venv"), tmp_path / "work"
    check_in_an_empty_folder(selftrain, work)

    call(selftrain, "archive", "x.zip", "--store", cwd=work)
    call(selftrain, "restore", "x.zip", "--to", "later", cwd=work)
    (source,) = work.glob("later/results/_archive/source/*")
    archived = install(source, tmp_path / "later-venv")
    assert json.loads(call(archived, "plan", "--json", cwd=work / "later"))["total"] == units()
    assert "Nothing to be done" in call(archived, "run", cwd=work / "later")


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_git_url_installs_and_runs(sources, tmp_path):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Add everything"]):
        call(*git, *command, cwd=sources)
    selftrain = install(f"git+{sources.as_uri()}", tmp_path / "venv")
    shutil.rmtree(sources)
    check_in_an_empty_folder(selftrain, tmp_path / "work")
