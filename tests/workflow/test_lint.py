import re
import tomllib

import yaml
from project import ROOT


def test_snakemake_finds_nothing_to_lint(project):
    assert "good condition" in project.write().snakemake("--lint").text


def test_the_conda_environment_has_every_library_that_jobs_may_import():
    def names(requirements):
        return {re.match(r"[\w-]+", requirement)[0].lower() for requirement in requirements}

    required = names(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    outside_jobs = {"bagit", "filelock", "rich", "snakemake", "snakemake-executor-plugin-slurm", "typer"}
    on_conda_forge = {"matplotlib": "matplotlib-base", "torch": "pytorch"}
    offered = names(yaml.safe_load((ROOT / "envs/selftrain.yaml").read_text())["dependencies"])
    assert {on_conda_forge.get(name, name) for name in required - outside_jobs} <= offered
