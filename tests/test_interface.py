"""The documented keys and studies exist, and the general layers know no task."""

import re

import pytest

from selftrain.pipeline.config.locations import PACKAGE, studies
from selftrain.pipeline.config.parser import parse_config


def test_the_top_level_keys_and_studies_remain(tmp_path):
    experiment = {"task": "teacher_student", "title": "T", "trials": 2, "M": 0, "N": 20, "λ": 0.5}
    document = {"seed": 4, "device": "cpu", "shard_minutes": 2, "experiments": {"a": experiment}}
    config = parse_config(document, source="", folder=tmp_path)
    assert (config.seed, config.device, config.shard_minutes, config.experiments[0].base.lam) == (
        4,
        "cpu",
        2,
        0.5,
    )
    documented = "demo paper paper-quick pseudo-label digits fashion-mnist cifar10 cifar10-small cifar10-500k"
    assert set(documented.split()) <= set(studies())


@pytest.mark.parametrize("layer", ["pipeline", "report", "plots", "stats"])
def test_the_general_layers_name_no_task_paper_or_algorithm(layer):
    names = re.compile(
        r"teacher|student|classif|pseudo.label|zhang|(?<!-)paper|theorem|certif|randomized|weighted|gaussians|tensor\b",
        re.IGNORECASE,
    )
    files = [path for path in (PACKAGE / layer).rglob("*") if path.suffix in (".py", ".html", ".css")]
    naming = {path.name: names.findall(path.read_text(encoding="utf-8")) for path in files}
    assert {name: words for name, words in naming.items() if words and name != "tasks.py"} == {}
