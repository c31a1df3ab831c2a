"""pyproject.toml, the conda environment and the pinned versions agree."""

import shlex
import tomllib
from itertools import chain

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from project import ROOT

from selftrain.semi_supervised.encoders.lookup import INSTALL

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
CONDA_NAMES = {"matplotlib-base": "matplotlib", "pytorch": "torch", "seaborn-base": "seaborn"}
NOT_IN_JOBS = {"bagit", "filelock", "pooch", "snakemake", "snakemake-executor-plugin-slurm", "typer"}


def bounds(lines):
    return {canonicalize_name(each.name): each.specifier for each in map(Requirement, lines)}


def test_the_conda_environment_has_the_projects_bounds():
    listed = bounds(yaml.safe_load((ROOT / "envs/selftrain.yaml").read_text())["dependencies"])
    assert PROJECT["requires-python"] in map(str, listed.pop("python"))
    wanted = {
        name: bound for name, bound in bounds(PROJECT["dependencies"]).items() if name not in NOT_IN_JOBS
    }
    assert {CONDA_NAMES.get(name, name): bound for name, bound in listed.items()} == wanted


def test_the_pinned_versions_lie_within_the_bounds():
    lines = (ROOT / "envs/constraints.txt").read_text().splitlines()
    pins = bounds(line for line in lines if not line.startswith("#"))
    versions = {name: str(pin).removeprefix("==") for name, pin in pins.items()}
    for name, bound in bounds(chain(PROJECT["dependencies"], *EXTRAS.values())).items():
        assert name not in versions or versions[name] in bound, name
    # A CUDA build of torch demands one Triton. A bound in pyproject.toml would keep out other builds.
    assert versions["triton"] == {"2.13.0": "3.7.1"}[versions["torch"]]
    assert not bounds(EXTRAS["test"])["triton"]


def test_messages_name_the_packages_of_the_encoder_extra():
    assert shlex.split(INSTALL) == ["pip", "install", *EXTRAS["encoder"]]
    assert set(EXTRAS["encoder"]) <= set(EXTRAS["test"]) & set(EXTRAS["benchmark"])
