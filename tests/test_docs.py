"""What the docs show is the interface, so their examples are run."""

import re
import shlex
import sys
from pathlib import Path

import in_process
import joblib
import numpy as np
import pandas as pd
import pytest
import torch
import typer.main
import yaml
from exporting import export
from project import ROOT, TINY, Project
from samples import FAST, task, write_pets

from selftrain.cli.main import app

pytestmark = pytest.mark.usefixtures("alike_pools", "blank_figures", "one_fold", "rough_shares")

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}


def blocks(language):
    return [
        (page, code)
        for page, text in PAGES.items()
        for code in re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    ]


def example(words):
    """The one block of Python that has these words."""
    (code,) = (code for _, code in blocks("python") if words in code)
    return code


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def a_demo(folder):
    demo = TINY | {"M": [0, 400], "N": [200], "lam": [0.5], "init": ["tensor"], "max_iterations": 2}
    in_process.run(folder, {"demo": demo})
    return {}


def a_model(folder):
    write_pets(folder).to_csv("new.csv", index=False)
    export(folder)
    return {"joblib": joblib, "pandas": pd}


def a_network(folder):
    np.savez("data.npz", x=np.random.default_rng(0).normal(size=(40, 3)), y=np.arange(40) % 2)
    export(folder, "data.npz", ".", N=20, model="mlp", model_options=FAST)
    return {"torch": torch, "x": torch.zeros(5, 3)}


def some_rows(folder):
    x = np.random.default_rng(0).normal(size=(2, 200, 8))
    return {"x": x, "y": np.maximum(x[:, :, :5], 0).mean(axis=2)}


# Words that tell a script from the others, what it takes for granted, and what is true after it.
SCRIPTS = [
    ("selftrain.run(", None, "both.sizes['noise'] == 2"),
    ("rows_to_label(X, y, 6)", None, "(y >= 0).sum() == 18"),
    ("SelfTrainer().fit(X, few)", None, "(few == -1).sum() == len(y) - 50"),
    ("selftrain.self_train(", None, "selftrain.relative_error(result.weights, teacher).max() < 0.5"),
    ("Regime(", None, "assess(regime).theorems['Theorem 2'].applies"),
    ("import tensor_init", some_rows, "start.weights.shape == (2, 8, 5)"),
    ("selftrain.paired_gain(", a_demo, "'gain' in selftrain.paired_gain('results/demo/cube.nc')"),
    ("xr.open_dataset(", a_demo, "cube.error.dims[-5:] == ('M', 'N', 'lam', 'delta_tilde', 'trial')"),
    ("joblib.load(", a_model, "set(labels) == {'cat', 'dog'}"),
    ("torch.export.load(", a_network, "logits.shape == (5, 2)"),
]
# Words that tell a module from the others, an experiment that uses it, and a result that it gives.
MODULES = [
    ("def trial(", {"task": "mine:trial", "N": [10, 100], "trials": 2}, "risk"),
    ("def forest(", task(model="mine:forest", model_options={"trees": 3}, max_iterations=1), "accuracy"),
    ("def confident(", task(algorithm="mine:confident", algorithm_options={"least": 0.8}), "accuracy"),
    ("class Mine:", task(algorithm="mine:Mine", model_options=FAST, trials=1), "accuracy"),
    ("def student_t(", TINY | {"inputs": "mine:student_t"}, "error"),
]
OUTLINE, SNAKEFILE = "class Study:", "selftrain.SNAKEFILE"


def test_every_block_of_python_is_run_here():
    words = [OUTLINE, SNAKEFILE, *(case[0] for case in SCRIPTS + MODULES)]
    assert sorted(map(example, words)) == sorted(code for _, code in blocks("python"))


@pytest.mark.parametrize(("words", "prepare", "claim"), SCRIPTS, ids=[case[0] for case in SCRIPTS])
def test_a_script_runs(tmp_path, words, prepare, claim):
    names = prepare(tmp_path) if prepare else {}
    exec(example(words), names)
    assert eval(claim, names)


@pytest.mark.parametrize(("words", "settings", "result"), MODULES, ids=[case[0] for case in MODULES])
def test_a_module_gives_results(tmp_path, words, settings, result):
    write_pets(tmp_path)
    Path("mine.py").write_text(example(words))
    assert in_process.cube(tmp_path, settings)[result].notnull().all()


def test_the_outline_of_a_class_has_three_stages(tmp_path):
    Path("mine.py").write_text(example(OUTLINE))
    settings = {"task": "mine:Study", "N": [1, 2], "M": [1, 2, 3], "trials": 1}
    assert list(in_process.plan(tmp_path, {"a": settings}).totals.values()) == [1, 2, 6]


def test_the_snakefile_adds_its_rule(tmp_path):
    Path("mine.py").write_text(example("def trial("))
    Path("Snakefile").write_text(example(SNAKEFILE))
    project = Project(tmp_path).write({"mine": MODULES[0][1]}).finish(in_process.TO_REPORT)
    project.call("snakemake", "--cores", 2)
    assert pd.read_csv("worst.csv").risk.tolist() == pytest.approx(
        project.cube("mine").risk.max("trial").values
    )


@pytest.mark.parametrize("config", [code for _, code in blocks("yaml") if "experiments" in code])
def test_a_config_is_planned(tmp_path, config):
    Path("mine.py").write_text(example("class Mine:" if "mine:Mine" in config else "def trial("))
    Path("config.yaml").write_text(config)
    assert yaml.safe_load(config)["experiments"] and in_process.pending(tmp_path)["train"] > 0


def commands():
    lines = [line for _, code in blocks("sh") for line in re.split("\n|&&", code)]
    return [words[1:] for line in lines if (words := shlex.split(line, comments=True))[:1] == ["selftrain"]]


@pytest.mark.parametrize("words", commands(), ids=" ".join)
def test_a_command_has_its_options(tmp_path, words):
    if words[0] == "bounds":  # which needs no file
        assert in_process.command(tmp_path, *words)
    else:
        command = typer.main.get_command(app).commands[words[0]]
        assert command.make_context(words[0], words[1:]).params


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", PAGES[page]):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                link
            )
