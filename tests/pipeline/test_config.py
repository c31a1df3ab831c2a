import json

import pytest

from selftrain.core.errors import UserError
from selftrain.pipeline.config.locations import PROJECT, studies
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import Site


@pytest.fixture
def planned(tmp_path):
    def plan(content, overrides=None):
        path = tmp_path / "mine.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return make_plan(load_config([path], overrides), tmp_path / "results", Site(1, 0, 16e9))

    return plan


def experiment(settings, name="a"):
    defaults = [text for text in ("M: 100", "N: 100", "trials: 2") if text.split()[0] not in settings]
    return f"experiments:\n  {name}: {{{', '.join(filter(None, [*defaults, settings]))}}}\n"


@pytest.mark.parametrize(
    "spellings",
    [
        ["tol: 1e-4", "tol: 1.0e-4", "tol: 0.0001", "tol: '1e-4'", ""],
        ["M: [1e3]", "M: 1000", "M: 1000.0", "M: 1_000"],
        ["M: 010", "M: 10"],
        ["lam: 0.50", "lambda: .5", "λ: [0.5]", "lam: proportional"],
        ["delta_tilde: 2", "δ̃: 2.0"],
        ["beta: -0.0", "beta: 0"],
        ["M: [10, 20]", "M: [20, 10]"],
        ["relabel: no", "relabel: False"],
        ["title: x", "title: y, init_radius: 0.1"],
    ],
)
def test_spellings_name_the_same_cells(planned, spellings):
    assert len({tuple(planned(experiment(text)).sweeps[0].keys) for text in spellings}) == 1


def test_close_values_are_two_cells(planned):
    assert len(set(planned(experiment("lam: [0.1234561, 0.1234562]")).sweeps[0].keys)) == 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("M: [100, 1e2]", ["a.M", "100 twice"]),
        ("M: []", ["a.M = []"]),
        ("M: -1", ["a.M = -1"]),
        ("M: 10.5", ["a.M = 10.5", "whole"]),
        ("M: true", ["a.M = true"]),
        ("M: [[10]]", ["a.M = [10]"]),
        ("M: 5", ["a.M = 5", "steps = 10"]),
        ("N: 5", ["a.N = 5", "steps = 10"]),
        ("lam: 1.5", ["a.lam = 1.5", "paper"]),
        ("lam: 0", ["a.lam = 0"]),
        ("lam: [0.5, paper]", ["a.lam", "numbers and rules"]),
        ("lam: 0.5, lambda: 0.5", ["lambda", "twice"]),
        ("eta: .nan", ["a.eta = .nan"]),
        ("eta: 1e999", ["a.eta", "finite"]),
        ("trials: 0", ["a.trials = 0"]),
        ("trials: [1, 2]", ["a.trials = [1, 2]"]),
        ("history: [true]", ["a.history"]),
        ("d: 3, d: 4", ["line 2", 'duplicate key "d"']),
        ("lamda: 0.5", ["a.lamda", "Did you mean lam?"]),
        ("m: 3", ["Did you mean M?"]),
        ("task: regression", ["a.task = regression"]),
        ("signed: true, activation: sigmoid", ["a.signed"]),
        ("labels: binary", ["a.labels = binary"]),
        ("labels: binary, activation: sigmoid, noise: 1", ["a.noise = 1"]),
        ("d: 4, K: 5", ["K = 5", "d = 4"]),
        ("N: 51", ["N = 51"]),
        ("M: 2e9", ["M = 2000000000", "memory"]),
        ("trials: 50000001", ["50,000,001 units"]),
    ],
)
def test_a_mistake_is_refused_by_file_key_and_value(planned, settings, words):
    with pytest.raises(UserError) as refusal:
        planned(experiment(settings))
    for word in ("mine.yaml", *words):
        assert word in str(refusal.value)


@pytest.mark.parametrize("name", ["../x", "store", "Logs", "a/b", "_a", '"a\\n"'])
def test_a_bad_experiment_name_is_refused(planned, name):
    with pytest.raises(UserError, match="not a valid name"):
        planned(experiment("", name))


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12)
)
LONG = list(range(10, 1010))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "should hold a mapping"),
        ("seed: 1", "at least one name"),
        ("seed: -1", "seed = -1"),
        ("sed: 1", "Did you mean seed"),
        ("experiments: {a: {M: 1}}", "a.N is required"),
        ("experiments: {a: 3}", "mapping of settings"),
        ("experiments: {a: {}, A: {}}", "differ only in case"),
        ("a: [1\nb: 2", "line 2: not valid YAML"),
        ("a: 1\n---\nb: 2", "single document"),
        ("a: &a [*a]", "alias"),
        ("a: !!python/name:os.getcwd", "tag"),
        ("title: é".encode("cp1252"), "UTF-8"),
        (BOMB, "aliases expand"),
        ("[" * 100_000, "nest"),
        ("#" * 1_000_001, "1 MB"),
        (f"experiments: {{a: {{M: {LONG}, N: {LONG}, d: {LONG}}}}}", "50 million"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_file_is_refused(planned, content, message):
    with pytest.raises(UserError, match=message):
        planned(content)


def test_encodings_json_and_merge_keys_read_alike(planned):
    text = experiment("title: é😀")
    document = {"experiments": {"a": {"M": 100, "N": 100, "trials": 2, "title": "é😀"}}}
    forms = [
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        text.replace("\n", "\r\n"),
        json.dumps(document, indent="\t"),
        "experiments:\n  b: &b {M: 100, N: 60, trials: 2}\n  a: {<<: *b, N: 100, title: é😀}",
    ]
    for form in forms:
        assert planned(form).sweeps[-1].config() == planned(text).sweeps[0].config()


def test_overrides_from_the_command_line_arrive_as_strings(planned):
    changed = planned(experiment(""), {"experiments": {"a": {"M": ["1e3"], "relabel": "false"}}})
    assert changed.sweeps[0].keys == planned(experiment("M: 1000, relabel: false")).sweeps[0].keys


def test_a_weak_tensor_start_is_a_warning(planned):
    assert "N = 100 is less than 2·d·K" in planned(experiment("")).warnings()[0]


def test_the_demo_study_is_the_top_level_config():
    assert studies()["demo"].read_text() == (PROJECT / "config.yaml").read_text()


def test_the_manual_lists_every_setting():
    from selftrain.core.experiment import COMMON
    from selftrain.pipeline.config.tasks import built_in

    manual = (PROJECT / "docs/reference/config.md").read_text()
    names = {*COMMON, *(name for task in built_in().values() for name in task.settings.model_fields)}
    assert [name for name in names if f"`{name}`" not in manual] == []
