"""A key always stands for the same numbers. After an edit to a stage, `make keys` renews the record."""

import json
from typing import Literal, get_args, get_origin

import pytest
import stage_numbers

from selftrain.pipeline.config.tasks import built_in
from selftrain.pipeline.plan.source import KEPT_KEYS, Source
from selftrain.semi_supervised import algorithms
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.neural import options
from selftrain.tasks.teacher_student.settings import INPUTS

NAMED = {"model": (*names.CLASSICAL, *names.NEURAL), "algorithm": algorithms.names(), "inputs": INPUTS}
OWN = ("model", "algorithm", "inputs")  # the settings that take a user's code
SPELLINGS = ("decimal", "minus_one")  # of a file, which enters a key as it was read: one value will do


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return stage_numbers.config_in(tmp_path_factory.mktemp("record"))


@pytest.fixture(scope="module")
def sweeps(config):
    return stage_numbers.sweeps_of(config)


def literals(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [value for part in get_args(annotation) for value in literals(part)]


def missing(experiments):
    """The settings, values and options that no experiment of the record has."""
    lacking = []
    for task in {experiment.task for experiment in experiments if experiment.task.name in built_in()}:
        cells = [cell for experiment in experiments if experiment.task is task for cell in experiment.cells()]
        for name, field in task.settings.model_fields.items():
            values = [getattr(cell, name) for cell in cells]
            wanted = [] if name in SPELLINGS else [*literals(field.annotation), *NAMED.get(name, ())]
            lacking += [f"{name} = {value}" for value in wanted if value not in values]
            if all(value == field.default for value in values):
                lacking.append(name)
            if name in OWN and not any(":" in value for value in values):
                lacking.append(f"{name} = module:function")
    given = {key for experiment in experiments for key in getattr(experiment.base, "model_options", ())}
    known = {key for defaults in (options.TRAINING, *options.NETWORKS.values()) for key in defaults}
    return lacking + [f"model_options.{key}" for key in known - given]


def test_the_record_has_every_task_setting_model_and_algorithm(config):
    assert set(built_in()) <= {experiment.task.name for experiment in config.experiments}
    assert missing(config.experiments) == [], "Add these to every_setting.yaml, and run `make keys`."


@pytest.mark.parametrize(
    ("experiment", "gap"),
    [("decay", "weight_decay"), ("models", "model = svm"), ("graph", "algorithm = graph"), ("days", "time")],
)
def test_a_gap_in_the_record_is_named(config, experiment, gap):
    assert gap in missing([other for other in config.experiments if other.name != experiment])


def test_the_kept_keys_and_the_record_know_todays_code(sweeps):
    source = Source()
    digests = {reference: entry["digest"] for reference, entry in json.loads(source.files[KEPT_KEYS]).items()}
    used = set().union(*stage_numbers.code_of(sweeps).values())
    assert digests == {reference: source.closure_digest(reference) for reference in used}, "Run `make keys`."
    assert stage_numbers.unit_keys(sweeps) == stage_numbers.recorded()[0], "Run `make keys`."


def test_every_unit_gives_its_recorded_numbers(sweeps):
    numbers, record = stage_numbers.computed(sweeps), stage_numbers.recorded()[1]
    assert numbers.keys() == record.keys(), "Run `make keys`."
    assert stage_numbers.differing(numbers, record) == []


@pytest.mark.parametrize(
    ("model", "change", "stages"),
    [("svm", {"C": 2.5}, ["train"]), ("logistic", {"C": 0.9}, ["initialize", "train"])],
)
def test_a_small_change_to_a_model_costs_its_stages_their_keys(sweeps, monkeypatch, model, change, stages):
    reference, defaults = names.CLASSICAL[model]
    monkeypatch.setitem(names.CLASSICAL, model, (reference, defaults | change))
    numbers = stage_numbers.computed(sweeps, only=f"models,model={model}")
    changed = stage_numbers.differing(numbers, stage_numbers.recorded()[1])
    table = json.loads(Source().files[KEPT_KEYS])
    edited = dict.fromkeys(table, "edited")
    renewed = stage_numbers.renewed_keys(table, edited, stage_numbers.code_of(sweeps), changed)
    rekeyed = {
        reference.partition(":")[2] for reference, entry in renewed.items() if entry["key"] == "edited"
    }
    assert rekeyed - {"Weighted"} == set(stages)
